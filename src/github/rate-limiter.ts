import pLimit from 'p-limit';
import { SECOND_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import { POINTS_PER_WRITE, POINTS_PERIOD_MS, slidingWindow, type SlidingWindow } from '../runtime/pacer.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';
import type { ResponseHeaders } from './endpoint.js';
import { classify, isQuotaExhausted, responseOf } from './errors.js';

/** This is half of GitHub's limit, because the other handlers use the same installation. */
const MAX_CONCURRENT_REQUESTS = 50;

// A block applies to one route, or to one of these two groups of routes.
const ALL_ROUTES = '*';
const HOURLY_QUOTA_ROUTES = 'core';

const RETRY_TRANSIENT: RetryPolicy = { attempts: 3, when: isTransient };
/** A write that failed for any other reason may have taken effect, so it is not repeated. */
const RETRY_RATE_LIMITED: RetryPolicy = { attempts: 2, when: ({ kind }) => kind === 'rate-limited' };

/** Paces and retries the requests that share one set of GitHub's rate limits, such as those of one installation. */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #pointsPerMinute: number;
  readonly #limitConcurrency = pLimit(MAX_CONCURRENT_REQUESTS);
  readonly #windowsByRoute = new Map<string, SlidingWindow>();
  readonly #blockedUntil = new Map<string, number>();
  #quota: { remaining: number; resetAt: number } | undefined;

  constructor(clock: Clock, pointsPerMinute: number) {
    this.#clock = clock;
    this.#pointsPerMinute = pointsPerMinute;
  }

  /** The requests left in the hourly quota, or undefined if no response has said so since it was last reset. */
  get remainingQuota(): number | undefined {
    return this.#quota && this.#quota.resetAt > this.#clock.now() ? this.#quota.remaining : undefined;
  }

  /** Whether GitHub is refusing more than a single route. */
  get isBlocked(): boolean {
    return this.#blockedForMs(ALL_ROUTES) > 0 || this.#blockedForMs(HOURLY_QUOTA_ROUTES) > 0;
  }

  /** Returns how long it will be until a request to the route could be sent. */
  waitMs(route: string): number {
    return Math.max(this.#retryAfterMs(route), this.#windowFor(route).waitMs());
  }

  /** Runs `request` when the limits allow it. Unless there is a bug, it rejects only with a `Failure`. */
  send<T extends object>(route: string, deadline: Deadline, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return retry(this.#clock, deadline, isSafeToRepeat(route) ? RETRY_TRANSIENT : RETRY_RATE_LIMITED, async () => {
      this.#throwIfBlocked(route);
      await this.#windowFor(route).pace(route, deadline);
      try {
        const response = await withTimeout(route, deadline, (signal) =>
          this.#limitConcurrency(() => {
            // The request may have timed out, or the route been blocked, while it waited for its turn.
            signal.throwIfAborted();
            this.#throwIfBlocked(route);
            return request(signal);
          }),
        );
        if ('headers' in response) this.#recordQuota(response.headers as ResponseHeaders);
        return response;
      } catch (error) {
        throw failed(error) ? error : this.#recordError(route, error);
      }
    });
  }

  #recordQuota(headers: ResponseHeaders): void {
    const remaining = Number(headers['x-ratelimit-remaining']);
    if (Number.isNaN(remaining) || !describesHourlyQuota(headers)) return;
    this.#quota = { remaining, resetAt: Number(headers['x-ratelimit-reset']) * SECOND_MS || Infinity };
  }

  /** Records what an error says about the limits, and returns it as a `Failure`. */
  #recordError(route: string, error: unknown): Failure {
    const now = this.#clock.now();
    const failure = classify(route, error, now);
    const headers = responseOf(error)?.headers ?? {};
    this.#recordQuota(headers);
    if (failure.kind === 'rate-limited') {
      this.#blockedUntil.set(this.#routesToBlock(route, headers), now + failure.retryAfterMs!);
    }
    return failure;
  }

  #routesToBlock(route: string, headers: ResponseHeaders): string {
    if (!describesHourlyQuota(headers)) return route;
    if (isQuotaExhausted(headers)) return isRegistration(route) ? route : HOURLY_QUOTA_ROUTES;
    // A secondary limit usually applies to one route. If another is blocked too, we assume that it applies to all.
    const others = [...this.#blockedUntil.keys()].filter((key) => key !== route && key !== HOURLY_QUOTA_ROUTES);
    return others.some((key) => this.#blockedForMs(key) > 0) ? ALL_ROUTES : route;
  }

  #windowFor(route: string): SlidingWindow {
    if (!this.#windowsByRoute.has(route)) {
      const maxRequests = Math.floor(this.#pointsPerMinute / (route.startsWith('GET') ? 1 : POINTS_PER_WRITE));
      this.#windowsByRoute.set(route, slidingWindow(this.#clock, maxRequests, POINTS_PERIOD_MS));
    }
    return this.#windowsByRoute.get(route)!;
  }

  #blockedForMs(routes: string): number {
    return (this.#blockedUntil.get(routes) ?? 0) - this.#clock.now();
  }

  #retryAfterMs(route: string): number {
    const blocks = isRegistration(route) ? [route, ALL_ROUTES] : [route, ALL_ROUTES, HOURLY_QUOTA_ROUTES];
    return Math.max(...blocks.map((routes) => this.#blockedForMs(routes)));
  }

  #throwIfBlocked(route: string): void {
    const retryAfterMs = this.#retryAfterMs(route);
    if (retryAfterMs <= 0) return;
    const message = `${route}: rate limited for another ${Math.ceil(retryAfterMs / SECOND_MS)} s`;
    throw new Failure('rate-limited', message, { retryAfterMs });
  }
}

/** Asking twice for a token does no harm, although it is a POST. */
const isSafeToRepeat = (route: string) => route.startsWith('GET') || /tokens?$/.test(route);

/** Registrations have a quota of their own, so runners can still be launched when the hourly quota is used up. */
const isRegistration = (route: string) => /(generate-jitconfig|registration-token)$/.test(route);

const describesHourlyQuota = (headers: ResponseHeaders) => (headers['x-ratelimit-resource'] ?? 'core') === 'core';
