import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure, isProgrammingError, messageOf, type FailureKind } from '../runtime/failure.js';
import type { Pacer } from '../runtime/pacer.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';

const KINDS: [RegExp, FailureKind][] = [
  [/Throttl|^RequestLimitExceeded$|^TooManyUpdates$|^TooManyRequests/, 'rate-limited'],
  [/Unauthorized|AccessDenied|AuthFailure|ExpiredToken|Credentials|UnrecognizedClient|InvalidClientTokenId/, 'denied'],
  [/NotFound|DoesNotExist|NonExistent/, 'not-found'],
  [/AlreadyExists/, 'conflict'],
  // EC2 sends these with a 5xx, but asking again at once does not help.
  [/^Insufficient/, 'rejected'],
];

/** Throws the error again if it is a bug. */
export function classify(action: string, error: unknown): Failure {
  if (failed(error)) return error;
  const { name: code = 'Error', $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  // The SDK adds a status to whatever goes wrong while it reads an answer, such as a proxy's page.
  const status = $metadata?.httpStatusCode ?? 0;
  if (status === 0 && isProgrammingError(error)) throw error;
  const byStatus =
    status === 401 || status === 403 ? 'denied' : status >= 400 && status < 500 ? 'rejected' : 'unavailable';
  const kind = KINDS.find(([pattern]) => pattern.test(code))?.[1] ?? byStatus;
  return new Failure(kind, `${action}: ${code}: ${messageOf(error)}`, { code });
}

const USUAL: RetryPolicy = { attempts: 5, when: isTransient };
/** Its quota is the whole account's, and giving up on a token costs an instance. */
const PACED: RetryPolicy = {
  attempts: 15,
  when: (failure, tries) => failure.kind === 'rate-limited' || (tries < USUAL.attempts && isTransient(failure)),
};

export type AwsCall = <T>(
  action: string,
  deadline: Deadline,
  send: (options: { abortSignal: AbortSignal }) => Promise<T>,
  pace?: Pacer,
) => Promise<T>;

/** Retries here, and not in the SDK, so that no pause outlasts the deadline and every attempt is paced. */
export const awsCaller =
  (clock: Clock): AwsCall =>
  (action, deadline, send, pace) =>
    retry(clock, deadline, pace ? PACED : USUAL, async () => {
      await pace?.(action, deadline);
      return withTimeout(action, deadline, (abortSignal) => send({ abortSignal })).catch((error: unknown) => {
        throw classify(action, error);
      });
    });
