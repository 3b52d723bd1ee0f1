import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { Failure, isProgrammingError, messageOf, type FailureKind } from '../runtime/failure.js';
import type { GitHubResponse, ResponseHeaders } from './endpoint.js';

const MAX_MESSAGE_LENGTH = 200;
/** GitHub's documentation says to wait this long when a rate-limited response gives no time. */
const DEFAULT_RETRY_AFTER_MS = MINUTE_MS;

const KIND_OF_STATUS: Record<number, FailureKind> = {
  400: 'rejected',
  401: 'denied',
  403: 'denied',
  404: 'not-found',
  409: 'conflict',
  410: 'not-found',
  422: 'rejected',
  451: 'denied',
};

/** Returns the response that Octokit attached to an error. A network error has none. */
export const responseOf = (error: unknown): GitHubResponse | undefined =>
  (error as { response?: GitHubResponse }).response;

export const isQuotaExhausted = (headers: ResponseHeaders): boolean => String(headers['x-ratelimit-remaining']) === '0';

/** Turns an error from Octokit into a `Failure`. An error that shows a bug is thrown again. */
export function classify(route: string, error: unknown, now: number): Failure {
  if (isProgrammingError(error)) throw error;
  const response = responseOf(error);
  const detail = messageOf(error).slice(0, MAX_MESSAGE_LENGTH);
  if (!response) return new Failure('unavailable', `${route}: ${detail}`);

  const { status, headers } = response;
  const requestId = headers['x-github-request-id'];
  const message = `${route}: ${status} ${detail}${requestId ? ` (request ${requestId})` : ''}`;
  const code = String(status);
  const requestedWaitMs = Number(headers['retry-after']) * SECOND_MS;
  const asksToWait = requestedWaitMs >= 0;
  const exhausted = isQuotaExhausted(headers);

  // GitHub uses 403 both for a missing permission and for a rate limit.
  const isRateLimited = status === 429 || (status === 403 && (exhausted || asksToWait || /rate limit/i.test(detail)));
  if (!isRateLimited) {
    const kind = KIND_OF_STATUS[status] ?? 'unavailable';
    return new Failure(kind, message, { code, retryAfterMs: requestedWaitMs || undefined });
  }
  const untilResetMs = Number(headers['x-ratelimit-reset']) * SECOND_MS - now;
  const fallbackMs = exhausted && untilResetMs > 0 ? untilResetMs : DEFAULT_RETRY_AFTER_MS;
  return new Failure('rate-limited', message, { code, retryAfterMs: asksToWait ? requestedWaitMs : fallbackMs });
}
