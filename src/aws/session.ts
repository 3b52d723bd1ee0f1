import { SSMClient } from '@aws-sdk/client-ssm';
import { Failure, messageOf } from '../runtime/failure.js';

export interface AwsSession {
  region: string;
  profile?: string;
}

/** Resolves the region and credentials now, so that a missing one gets a clear error and is not retried as an outage. */
export async function openSession(requested: Partial<AwsSession>): Promise<AwsSession> {
  const { config } = new SSMClient(requested);
  const region = await config.region().catch((error: unknown) => {
    throw new Failure('rejected', `no usable AWS region (${messageOf(error)}); pass --region or set AWS_REGION`);
  });
  await config.credentials().catch((error: unknown) => {
    const whose = requested.profile ? ` for profile ${requested.profile}` : '';
    throw new Failure('denied', `no AWS credentials${whose} (${messageOf(error)}); sign in, or pass --profile`);
  });
  return { region, profile: requested.profile };
}
