import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure, isProgrammingError, messageOf, type FailureKind } from '../runtime/failure.js';
import type { Pacer } from '../runtime/pacer.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';

const KIND_OF_ERROR_CODE: [RegExp, FailureKind][] = [
  [/Throttl|^RequestLimitExceeded$|^TooManyUpdates$|^TooManyRequests|^ProvisionedThroughput/, 'rate-limited'],
  [/Unauthorized|AccessDenied|AuthFailure|ExpiredToken|Credentials|UnrecognizedClient|InvalidClientTokenId/, 'denied'],
  [/NotFound|DoesNotExist|NonExistent/, 'not-found'],
  [/AlreadyExists/, 'conflict'],
  // EC2 sends these with a 5xx, but asking again at once does not help.
  [/^Insufficient/, 'rejected'],
];

/** Turns an error from the SDK into a `Failure`. An error that shows a bug is thrown again. */
export function classify(action: string, error: unknown): Failure {
  if (failed(error)) return error;
  const { name: code = 'Error', $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  // A TypeError that has a status is not a bug: the SDK failed to parse a response, such as a proxy's error page.
  const status = $metadata?.httpStatusCode ?? 0;
  if (status === 0 && isProgrammingError(error)) throw error;
  const byStatus =
    status === 401 || status === 403 ? 'denied' : status >= 400 && status < 500 ? 'rejected' : 'unavailable';
  const kind = KIND_OF_ERROR_CODE.find(([pattern]) => pattern.test(code))?.[1] ?? byStatus;
  return new Failure(kind, `${action}: ${code}: ${messageOf(error)}`, { code });
}

const DEFAULT_RETRIES: RetryPolicy = { attempts: 5, when: isTransient };
/** SSM writes are retried for longer, because the whole account shares their quota and an instance is useless without its token. */
const PACED_RETRIES: RetryPolicy = {
  attempts: 15,
  when: (failure, tries) =>
    failure.kind === 'rate-limited' || (tries < DEFAULT_RETRIES.attempts && isTransient(failure)),
};

/** A mocked client resolves to undefined for a command that has no mock. That is read as an empty response. */
export const orEmpty = <T>(output: T | undefined): T => output ?? ({} as T);

export type AwsCall = <T>(
  action: string,
  deadline: Deadline,
  send: (options: { abortSignal: AbortSignal }) => Promise<T>,
  pace?: Pacer,
) => Promise<T>;

/** Retries are made here and not in the SDK, so that no pause outlasts the deadline and every attempt is paced. */
export const awsCaller =
  (clock: Clock): AwsCall =>
  (action, deadline, send, pace) =>
    retry(clock, deadline, pace ? PACED_RETRIES : DEFAULT_RETRIES, async () => {
      await pace?.(action, deadline);
      const output = await withTimeout(action, deadline, (abortSignal) => send({ abortSignal })).catch(
        (error: unknown) => {
          throw classify(action, error);
        },
      );
      return orEmpty(output);
    });
