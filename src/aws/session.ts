import { SSMClient } from '@aws-sdk/client-ssm';
import { Failure, messageOf } from '../runtime/failure.js';

export interface AwsSession {
  region: string;
  profile?: string;
}

/** Resolves the usual chain at once, so that a missing region or key is named as such, and not retried as an outage. */
export async function openSession(wanted: Partial<AwsSession>): Promise<AwsSession> {
  const { config } = new SSMClient(wanted);
  const region = await config.region().catch((error: unknown) => {
    throw new Failure('rejected', `no usable AWS region (${messageOf(error)}); pass --region or set AWS_REGION`);
  });
  await config.credentials().catch((error: unknown) => {
    const whose = wanted.profile ? ` for profile ${wanted.profile}` : '';
    throw new Failure('denied', `no AWS credentials${whose} (${messageOf(error)}); sign in, or pass --profile`);
  });
  return { region, profile: wanted.profile };
}
