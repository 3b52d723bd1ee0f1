import { SSMClient } from '@aws-sdk/client-ssm';
import { MINUTE_MS, systemClock } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { Failure, messageOf } from '../runtime/failure.js';
import { awsCaller } from './call.js';

/** The account and region that a command works in. */
export interface AwsSession {
  region: string;
  profile?: string;
}

/** Resolves the region and credentials at once, so that a missing one is named as such and not retried as an outage. */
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

const clients = new WeakMap<AwsSession, Map<unknown, unknown>>();

/** Returns the session's one client for a service. Each new client would sign in again, and could ask for an MFA code. */
export function clientFor<Client>(
  session: AwsSession,
  Service: new (config: AwsSession & { maxAttempts: number }) => Client,
): Client {
  const known = clients.get(session) ?? new Map<unknown, unknown>();
  clients.set(session, known);
  if (!known.has(Service)) known.set(Service, new Service({ ...session, maxAttempts: 1 }));
  return known.get(Service) as Client;
}

/** Makes one request for the command line, with the handlers' retries. It throws only `Failure`. */
export const callAws = <T>(action: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>) =>
  awsCaller(systemClock)(action, new Deadline(systemClock, MINUTE_MS), send);

/** Collects the items of a listing that AWS gives in pages. */
export async function allPages<T>(
  readPage: (token: string | undefined) => Promise<[items: T[] | undefined, next: string | undefined]>,
): Promise<T[]> {
  const all: T[] = [];
  let token: string | undefined;
  do {
    const [items = [], next] = await readPage(token);
    all.push(...items);
    token = next;
  } while (token);
  return all;
}
