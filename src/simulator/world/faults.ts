import { MINUTE_MS, type Clock } from '../../runtime/clock.js';
import type { Random } from '../random.js';

export type Service = 'github' | 'ec2' | 'ssm' | 'sqs';

export const FLAG_LAG_SECONDS: [least: number, most: number] = [25, 70];
export const DEFAULT_LONGEST_STALE_FLAG_MS = 15 * MINUTE_MS;

export const FAULTS = [
  // These strike a job as it starts.
  'flagLag',
  'staleFlag',
  'shownOffline',
  'hungRunner',
  // This leaves a runner out of a listing.
  'listingSlip',
  // These strike a webhook or a queue message.
  'lostWebhook',
  'lateWebhook',
  'duplicateWebhook',
  'lostMessage',
  'duplicateMessage',
  'lostAcknowledgement',
  // These strike a call to any service.
  'serverError',
  'lostReply',
  'rateLimit',
  'crash',
  // These strike a launch or a tag write.
  'ec2Lag',
  'capacityError',
  'failedBoot',
  'spotReclaim',
  // This runs an invocation beside another of the same handler.
  'overlap',
] as const;

export type Fault = (typeof FAULTS)[number];

export interface FaultPlan {
  /** How likely each fault is, each time that it could strike. */
  rates?: Partial<Record<Fault, number>>;
  outages?: { service: Service; fromMs: number; toMs: number }[];
  /** When the faults stop, from the start of the run. */
  untilMs?: number;
  longestStaleFlagMs?: number;
}

export class Faults {
  readonly plan: FaultPlan;
  readonly struck: Partial<Record<Fault | 'outage', number>> = {};
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #startAt: number;

  constructor(plan: FaultPlan, clock: Clock, random: Random) {
    this.plan = plan;
    this.#clock = clock;
    this.#random = random;
    this.#startAt = clock.now();
  }

  strikes(fault: Fault, random = this.#random): boolean {
    const active = this.#clock.now() - this.#startAt < (this.plan.untilMs ?? Infinity);
    return this.#count(fault, active && random.chance(this.plan.rates?.[fault] ?? 0));
  }

  isDown(service: Service): boolean {
    const elapsed = this.#clock.now() - this.#startAt;
    return this.#count(
      'outage',
      !!this.plan.outages?.some((one) => one.service === service && one.fromMs <= elapsed && elapsed < one.toMs),
    );
  }

  #count(fault: Fault | 'outage', struck: boolean): boolean {
    if (struck) this.struck[fault] = (this.struck[fault] ?? 0) + 1;
    return struck;
  }
}
