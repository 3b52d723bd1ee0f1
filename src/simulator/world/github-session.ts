import QuickLRU from 'quick-lru';
import { HOUR_MS, MINUTE_MS, SECOND_MS, type Clock } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { failed, Failure } from '../../runtime/failure.js';
import { slidingWindow, type SlidingWindow } from '../../runtime/pacer.js';
import { HOURLY_QUOTA, pointsOf, usesHourlyQuota, type Installation } from './github-limits.js';
import type { Connection } from './network.js';
import type { Observer } from './truth.js';

const TOKEN_LIFETIME_MS = HOUR_MS;
// These three are the real adapter's.
const CACHED_ANSWERS = 2000;
const MAX_IN_FLIGHT = 50;
const PACING_PERIOD_MS = MINUTE_MS + SECOND_MS;

export interface SessionParts {
  clock: Clock;
  observer: Observer;
  connection: Connection;
  pointsPerMinute: number;
}

/**
 * One container's requests to one installation. It stands in for the GitHub adapter: it paces itself, waits out a
 * limit, remembers the quota that it last saw, and sends the ETags that it got with its current token.
 */
export class GitHubSession {
  readonly #parts: SessionParts;
  readonly #installation: Installation;
  readonly #windows = new Map<string, SlidingWindow>();
  readonly #blockedUntil = new Map<string, number>();
  readonly #answers = new QuickLRU<string, unknown>({ maxSize: CACHED_ANSWERS });
  readonly #waitingToSend: (() => void)[] = [];
  #inFlight = 0;
  #tokenExpiresAt = -Infinity;
  #quota = { remaining: 0, resetAt: -Infinity };

  constructor(parts: SessionParts, installation: Installation) {
    this.#parts = parts;
    this.#installation = installation;
  }

  get remainingQuota(): number | undefined {
    return this.#quota.resetAt > this.#parts.clock.now() ? this.#quota.remaining : undefined;
  }

  /** It is free of the hourly quota if this token was last given the same answer for `resource`. */
  get<T>(call: string, resource: string, deadline: Deadline, read: () => T): Promise<T> {
    return this.#request(call, deadline, read, (answer) => this.#isNotModified(`${call} ${resource}`, answer));
  }

  write<T>(call: string, deadline: Deadline, effect: () => T): Promise<T> {
    return this.#request(call, deadline, effect);
  }

  /** How long it will be until such a call could be sent. */
  waitMs(call: string): number {
    return Math.max(this.#retryAfterMs(call), this.#window(call).waitMs());
  }

  async #request<T>(call: string, deadline: Deadline, effect: () => T, isFree?: (answer: T) => boolean): Promise<T> {
    const { clock, connection } = this.#parts;
    try {
      const retryAfterMs = this.#retryAfterMs(call);
      if (retryAfterMs > 0) throw new Failure('rate-limited', `${call}: still rate limited`, { retryAfterMs });
      await this.#window(call).pace(call, deadline);
    } catch (error) {
      throw failed(error) ? connection.noteUnanswered(call, error) : error;
    }

    if (this.#inFlight < MAX_IN_FLIGHT) this.#inFlight += 1;
    else await new Promise<void>((resolve) => this.#waitingToSend.push(resolve));
    try {
      return await connection.call('github', call, deadline, () => this.#answer(call, effect, isFree));
    } catch (error) {
      if (failed(error) && error.retryAfterMs) this.#blockedUntil.set(call, clock.now() + error.retryAfterMs);
      throw error;
    } finally {
      const next = this.#waitingToSend.shift();
      if (next) next();
      else this.#inFlight -= 1;
    }
  }

  #answer<T>(call: string, effect: () => T, isFree: ((answer: T) => boolean) | undefined): T {
    const { observer } = this.#parts;
    const installation = this.#installation;
    if (!usesHourlyQuota(call)) {
      installation.admit(call);
      return effect();
    }

    const hour = installation.currentHour;
    this.#quota = { remaining: HOURLY_QUOTA - hour.charged, resetAt: hour.resetAt };
    installation.admit(call);
    let free = false;
    try {
      const answer = effect();
      free = isFree?.(answer) ?? false;
      return answer;
    } finally {
      // An error such as a 404 is charged too.
      if (free) installation.notModified += 1;
      else {
        hour.charged += 1;
        this.#quota.remaining -= 1;
        observer.charged?.(hour);
      }
    }
  }

  #isNotModified(key: string, answer: unknown): boolean {
    const now = this.#parts.clock.now();
    if (now >= this.#tokenExpiresAt) {
      this.#tokenExpiresAt = now + TOKEN_LIFETIME_MS;
      this.#answers.clear();
    }
    if (isSame(this.#answers.get(key), answer)) return true;
    this.#answers.set(key, answer);
    return false;
  }

  #retryAfterMs(call: string): number {
    const quotaIsSpent = this.remainingQuota === 0 && usesHourlyQuota(call);
    const until = quotaIsSpent ? this.#quota.resetAt : (this.#blockedUntil.get(call) ?? -Infinity);
    return until - this.#parts.clock.now();
  }

  #window(call: string): SlidingWindow {
    const { clock, pointsPerMinute } = this.#parts;
    if (!this.#windows.has(call))
      this.#windows.set(call, slidingWindow(clock, Math.floor(pointsPerMinute / pointsOf(call)), PACING_PERIOD_MS));
    return this.#windows.get(call)!;
  }
}

/** Compares two answers of one endpoint, which have the same fields. `isDeepStrictEqual` would slow a run down. */
function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => isSame(item, b[index]));
  if (!a || !b || typeof a !== 'object') return false;
  for (const key in a) if (!isSame(a[key as keyof object], b[key as keyof object])) return false;
  return true;
}
