import pLimit from 'p-limit';
import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure, messageOf, type FailureKind } from '../runtime/failure.js';
import { slidingWindow, type Pacer } from '../runtime/pacer.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';

/** Half of GitHub's limit, since the other handlers use the same installation. */
const MOST_IN_FLIGHT = 50;
const WRITE_POINTS = 5;
/** GitHub counts a request when it arrives, which is later than we send it. */
const POINTS_PERIOD_MS = MINUTE_MS + SECOND_MS;
const EVERY_ROUTE = '*';

const REPEATABLE: RetryPolicy = { attempts: 3, when: isTransient };
/** A write that failed in any other way may have happened. */
const ONLY_IF_REFUSED: RetryPolicy = { attempts: 2, when: ({ kind }) => kind === 'rate-limited' };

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

type Headers = Record<string, string | number | undefined>;

/** The requests that share GitHub's limits: those of one installation, or of an App itself. */
export class Lane {
  readonly #clock: Clock;
  readonly #pointsPerMinute: number;
  readonly #inFlight = pLimit(MOST_IN_FLIGHT);
  readonly #pacers = new Map<string, Pacer>();
  readonly #blockedUntil = new Map<string, number>();
  #quota: { remaining: number; resetAt: number } | undefined;

  constructor(clock: Clock, pointsPerMinute: number) {
    this.#clock = clock;
    this.#pointsPerMinute = pointsPerMinute;
  }

  get remainingQuota(): number | undefined {
    return this.#quota && this.#quota.resetAt > this.#clock.now() ? this.#quota.remaining : undefined;
  }

  get isBlocked(): boolean {
    return this.#blockedForMs(EVERY_ROUTE) > 0;
  }

  send<T extends object>(route: string, deadline: Deadline, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const repeatable = route.startsWith('GET') || /token(s?)$/.test(route);
    return retry(this.#clock, deadline, repeatable ? REPEATABLE : ONLY_IF_REFUSED, async () => {
      this.#refuseIfBlocked(route);
      await this.#pacer(route)(route, deadline);
      try {
        const answer = await withTimeout(route, deadline, (signal) =>
          this.#inFlight(() => {
            signal.throwIfAborted();
            this.#refuseIfBlocked(route);
            return request(signal);
          }),
        );
        if ('headers' in answer) this.#noteQuota(answer.headers as Headers);
        return answer;
      } catch (error) {
        throw this.#classify(route, error);
      }
    });
  }

  #noteQuota(headers: Headers): void {
    const remaining = Number(headers['x-ratelimit-remaining']);
    if (Number.isNaN(remaining) || !isCoreQuota(headers)) return;
    this.#quota = { remaining, resetAt: Number(headers['x-ratelimit-reset']) * SECOND_MS || Infinity };
  }

  #pacer(route: string): Pacer {
    const limit = Math.floor(this.#pointsPerMinute / (route.startsWith('GET') ? 1 : WRITE_POINTS));
    if (!this.#pacers.has(route)) this.#pacers.set(route, slidingWindow(this.#clock, limit, POINTS_PERIOD_MS));
    return this.#pacers.get(route)!;
  }

  #blockedForMs(key: string): number {
    return (this.#blockedUntil.get(key) ?? 0) - this.#clock.now();
  }

  #refuseIfBlocked(route: string): void {
    const retryAfterMs = Math.max(this.#blockedForMs(EVERY_ROUTE), this.#blockedForMs(route));
    if (retryAfterMs <= 0) return;
    const message = `${route}: rate limited for another ${Math.ceil(retryAfterMs / SECOND_MS)} s`;
    throw new Failure('rate-limited', message, { retryAfterMs });
  }

  #classify(route: string, error: unknown): Failure {
    if (failed(error)) return error;
    const { response } = error as { response?: { status: number; headers: Headers } };
    const said = messageOf(error).slice(0, 200);
    if (!response) return new Failure('unavailable', `${route}: ${said}`);

    const { status, headers } = response;
    this.#noteQuota(headers);
    const requestId = headers['x-github-request-id'];
    const message = `${route}: ${status} ${said}${requestId ? ` (request ${requestId})` : ''}`;
    const code = String(status);
    const exhausted = String(headers['x-ratelimit-remaining']) === '0';
    const askedMs = Number(headers['retry-after']) * SECOND_MS;
    const limited = status === 429 || (status === 403 && (exhausted || askedMs >= 0 || /rate limit/i.test(said)));
    if (!limited) {
      return new Failure(KIND_OF_STATUS[status] ?? 'unavailable', message, {
        code,
        retryAfterMs: askedMs || undefined,
      });
    }

    const untilResetMs = exhausted ? Number(headers['x-ratelimit-reset']) * SECOND_MS - this.#clock.now() : NaN;
    const retryAfterMs = askedMs >= 0 ? askedMs : untilResetMs > 0 ? untilResetMs : MINUTE_MS;
    // A secondary limit is mostly one endpoint's. When a second is refused too, it is the whole installation's.
    const another = [...this.#blockedUntil.keys()].some((key) => key !== route && this.#blockedForMs(key) > 0);
    const everyRoute = isCoreQuota(headers) && (exhausted || another);
    this.#blockedUntil.set(everyRoute ? EVERY_ROUTE : route, this.#clock.now() + retryAfterMs);
    return new Failure('rate-limited', message, { code, retryAfterMs });
  }
}

/** Registrations have a quota of their own. */
const isCoreQuota = (headers: Headers) => (headers['x-ratelimit-resource'] ?? 'core') === 'core';
