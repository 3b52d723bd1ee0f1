import pLimit from 'p-limit';
import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure, isProgrammingError, messageOf, type FailureKind } from '../runtime/failure.js';
import { slidingWindow, type SlidingWindow } from '../runtime/pacer.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';

/** Half of GitHub's limit, since the other handlers use the same installation. */
const MOST_IN_FLIGHT = 50;
const WRITE_POINTS = 5;
/** GitHub counts a request when it arrives, which is later than we send it. */
const POINTS_PERIOD_MS = MINUTE_MS + SECOND_MS;
/** Besides one route, a limit can hold back every route, or those that count against the hourly quota. */
const EVERY_ROUTE = '*';
const HOURLY_QUOTA = 'core';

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
  readonly #windows = new Map<string, SlidingWindow>();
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
    return this.#blockedForMs(EVERY_ROUTE) > 0 || this.#blockedForMs(HOURLY_QUOTA) > 0;
  }

  /** How long it will be until `count` requests to the route could all be sent. */
  waitMs(route: string, count: number): number {
    return Math.max(this.#retryAfterMs(route), this.#window(route).waitMs(count));
  }

  send<T extends object>(route: string, deadline: Deadline, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const repeatable = route.startsWith('GET') || /token(s?)$/.test(route);
    return retry(this.#clock, deadline, repeatable ? REPEATABLE : ONLY_IF_REFUSED, async () => {
      this.#refuseIfBlocked(route);
      await this.#window(route).pace(route, deadline);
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

  #window(route: string): SlidingWindow {
    const limit = Math.floor(this.#pointsPerMinute / (route.startsWith('GET') ? 1 : WRITE_POINTS));
    if (!this.#windows.has(route)) this.#windows.set(route, slidingWindow(this.#clock, limit, POINTS_PERIOD_MS));
    return this.#windows.get(route)!;
  }

  #blockedForMs(key: string): number {
    return (this.#blockedUntil.get(key) ?? 0) - this.#clock.now();
  }

  #retryAfterMs(route: string): number {
    const limits = isRegistration(route) ? [route, EVERY_ROUTE] : [route, EVERY_ROUTE, HOURLY_QUOTA];
    return Math.max(...limits.map((limit) => this.#blockedForMs(limit)));
  }

  #refuseIfBlocked(route: string): void {
    const retryAfterMs = this.#retryAfterMs(route);
    if (retryAfterMs <= 0) return;
    const message = `${route}: rate limited for another ${Math.ceil(retryAfterMs / SECOND_MS)} s`;
    throw new Failure('rate-limited', message, { retryAfterMs });
  }

  #classify(route: string, error: unknown): Failure {
    if (failed(error)) return error;
    if (isProgrammingError(error)) throw error;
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
    this.#blockedUntil.set(this.#scopeOfLimit(route, headers, exhausted), this.#clock.now() + retryAfterMs);
    return new Failure('rate-limited', message, { code, retryAfterMs });
  }

  #scopeOfLimit(route: string, headers: Headers, exhausted: boolean): string {
    if (!isCoreQuota(headers)) return route;
    if (exhausted) return isRegistration(route) ? route : HOURLY_QUOTA;
    // A secondary limit is mostly one endpoint's. When a second is refused too, it is the whole installation's.
    const others = [...this.#blockedUntil.keys()].filter((key) => key !== route && key !== HOURLY_QUOTA);
    return others.some((key) => this.#blockedForMs(key) > 0) ? EVERY_ROUTE : route;
  }
}

/** Registrations have a quota of their own, so runners can be launched when the hourly one is spent. */
const isRegistration = (route: string) => /(generate-jitconfig|registration-token)$/.test(route);

const isCoreQuota = (headers: Headers) => (headers['x-ratelimit-resource'] ?? 'core') === 'core';
