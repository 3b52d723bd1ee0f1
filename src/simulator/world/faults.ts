import { MINUTE_MS, type Clock } from '../../runtime/clock.js';
import type { Random } from '../random.js';

export const SERVICES = ['github', 'ec2', 'ssm', 'sqs', 'dynamodb'] as const;
export type Service = (typeof SERVICES)[number];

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
  // This takes the tags off a terminated instance while EC2 still lists it.
  'vanishingTags',
  // This delivers a scheduled event twice.
  'overlap',
  // This gives an invocation a new container although a warm one is free.
  'coldStart',
] as const;

export type Fault = (typeof FAULTS)[number];

/** These can cost a job its only dispatch or its only runner. */
export const LOSSES: Fault[] = [
  'lostWebhook',
  'lostMessage',
  'failedBoot',
  'spotReclaim',
  'serverError',
  'lostReply',
  'rateLimit',
  'crash',
];

export interface FaultPlan {
  /** How likely each fault is, each time that it could strike. */
  rates?: Partial<Record<Fault, number>>;
  /** Times count from the start of the run. An outage can last beyond `untilMs`. */
  outages?: { service: Service; fromMs: number; toMs: number }[];
  /** When the faults of `rates` stop, from the start of the run. */
  untilMs?: number;
  longestStaleFlagMs?: number;
}

/** Decides when a fault strikes, and remembers those that did. */
export class Faults {
  readonly plan: FaultPlan;
  readonly struck: Partial<Record<Fault | 'outage', number>> = {};
  readonly lastStruckAt: Partial<Record<Fault, number>> = {};
  /** The faults that have struck each job's webhooks and messages, by job id. */
  readonly byJob = new Map<number, Fault[]>();
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #startAt: number;

  constructor(plan: FaultPlan, clock: Clock, random: Random) {
    this.plan = plan;
    this.#clock = clock;
    this.#random = random;
    this.#startAt = clock.now();
  }

  /** When the last planned fault or outage ends. Faults that have no end are left out. */
  get endAt(): number {
    const { untilMs = 0, outages = [] } = this.plan;
    return this.#startAt + Math.max(untilMs, ...outages.map(({ toMs }) => toMs));
  }

  strikes(fault: Fault, random = this.#random): boolean {
    const rate = this.plan.rates?.[fault];
    if (!rate) return false;
    const now = this.#clock.now();
    if (now - this.#startAt >= (this.plan.untilMs ?? Infinity) || !random.chance(rate)) return false;
    this.count(fault);
    this.lastStruckAt[fault] = now;
    return true;
  }

  strikesJob(fault: Fault, jobId: number): boolean {
    if (!this.strikes(fault)) return false;
    this.byJob.set(jobId, [...(this.byJob.get(jobId) ?? []), fault]);
    return true;
  }

  isDown(service: Service): boolean {
    const elapsed = this.#clock.now() - this.#startAt;
    return !!this.plan.outages?.some((one) => one.service === service && one.fromMs <= elapsed && elapsed < one.toMs);
  }

  count(fault: Fault | 'outage'): void {
    this.struck[fault] = (this.struck[fault] ?? 0) + 1;
  }
}
