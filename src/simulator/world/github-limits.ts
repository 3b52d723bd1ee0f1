import { HOUR_MS, MINUTE_MS, type Clock } from '../../runtime/clock.js';
import { Failure } from '../../runtime/failure.js';

/** The smallest quota that GitHub gives an installation. */
export const HOURLY_QUOTA = 5000;
const MAX_IN_FLIGHT = 100;
/** GitHub counts a request as in flight for this long after it has arrived. */
const IN_FLIGHT_MS = 150;
const POINTS_PER_MINUTE = 900;
const WRITES = new Set(['DeleteRunner', 'RegisterJit', 'RegistrationToken']);
/** GitHub counts these against a quota of their own, which is too large to matter here. */
const REGISTRATIONS = new Set(['RegisterJit', 'RegistrationToken']);

/** What a call costs of its endpoint's points. */
export const pointsOf = (call: string): number => (WRITES.has(call) ? 5 : 1);
export const usesHourlyQuota = (call: string): boolean => !REGISTRATIONS.has(call);

/** One hour of an installation's quota. It begins with the first request after the last one has ended. */
export interface QuotaHour {
  readonly account: string;
  readonly resetAt: number;
  charged: number;
  /** Requests that were refused because the quota was spent. */
  refused: number;
}

/** GitHub's limits on the App's installation in one account. All containers share them. */
export class Installation {
  readonly hours: QuotaHour[] = [];
  /** Requests that were answered 304, and so were not charged. */
  notModified = 0;
  /** Requests that a secondary limit refused. */
  secondaryRefusals = 0;
  /** When each endpoint was called in the last minute, oldest first. */
  readonly #recentCalls = new Map<string, number[]>();
  /** When each request in flight arrived, oldest first. */
  readonly #inFlight: number[] = [];
  readonly #account: string;
  readonly #clock: Clock;
  readonly #scale: number;

  constructor(account: string, clock: Clock, scale: number) {
    this.#scale = scale;
    this.#account = account;
    this.#clock = clock;
  }

  get currentHour(): QuotaHour {
    const now = this.#clock.now();
    if (now >= (this.hours.at(-1)?.resetAt ?? -Infinity))
      this.hours.push({ account: this.#account, resetAt: now + HOUR_MS, charged: 0, refused: 0 });
    return this.hours.at(-1)!;
  }

  /** Throws if a limit refuses a request that arrives now. */
  admit(call: string): void {
    const now = this.#clock.now();
    const hour = this.currentHour;
    if (usesHourlyQuota(call) && hour.charged >= HOURLY_QUOTA) {
      hour.refused += 1;
      throw limited(`${call}: the hourly quota is spent`, hour.resetAt - now);
    }

    const recent = this.#recentCalls.get(call) ?? [];
    this.#recentCalls.set(call, recent);
    forgetUntil(recent, now - MINUTE_MS);
    forgetUntil(this.#inFlight, now - IN_FLIGHT_MS);
    if (
      this.#inFlight.length >= MAX_IN_FLIGHT * this.#scale ||
      (recent.length + 1) * pointsOf(call) > POINTS_PER_MINUTE * this.#scale
    ) {
      this.secondaryRefusals += 1;
      throw limited(`${call}: a secondary rate limit`, MINUTE_MS);
    }
    recent.push(now);
    this.#inFlight.push(now);
  }
}

function forgetUntil(times: number[], until: number): void {
  while (times.length > 0 && times[0]! <= until) times.shift();
}

const limited = (message: string, retryAfterMs: number) =>
  new Failure('rate-limited', message, { code: '403', retryAfterMs });
