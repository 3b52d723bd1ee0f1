import { MINUTE_MS } from '../../runtime/clock.js';
import type { Random } from '../random.js';
import type { VirtualClock } from '../virtual-clock.js';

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
  // This leaves a runner online and idle, but it never takes a job.
  'wedgedRunner',
  // This keeps an instance up after its job, with an agent that refuses every request to retire.
  'badFaith',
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
  // This returns a standby to `stopped` just after EC2 has accepted its start.
  'standbyReverts',
  // This takes the tags off a terminated instance while EC2 still lists it.
  'vanishingTags',
  // This delivers a scheduled event twice.
  'overlap',
  // This gives an invocation a new container although a warm one is free.
  'coldStart',
] as const;

/** These strike only where there is a scale set. */
export const SET_FAULTS = [
  // This drops one item from a set's messages.
  'lostNews',
  // This tells of a job's end while it runs, and takes it out of the counts.
  'earlyCompletion',
  'expiredSession',
  'vanishedSet',
] as const;

export type Fault = (typeof FAULTS)[number] | (typeof SET_FAULTS)[number];

/** These can cost a job its only dispatch or its only runner. */
export const LOSSES: Fault[] = [
  'lostWebhook',
  'lostMessage',
  'failedBoot',
  'spotReclaim',
  'wedgedRunner',
  'standbyReverts',
  'serverError',
  'lostReply',
  'rateLimit',
  'crash',
];

/** Faults that last for a while, and strike every time that they can. */
export const INCIDENT_KINDS = [
  // GitHub gives no job to any runner.
  'noAssignments',
  // Every boot fails, as with a broken image.
  'brokenBoots',
  // EC2 ends every instance within seconds of its launch, as when it cannot use the disk's key.
  'endedAtLaunch',
  'noCapacity',
  // Lambda takes nothing from the queues.
  'unreadQueues',
  // The service works, but others in the account have used up its rate.
  'throttledSsm',
  'throttledTable',
  'throttledTableWrites',
  // A scale set counts jobs that do not exist, or none at all.
  'stuckCount',
  'zeroCount',
] as const;

export type IncidentKind = (typeof INCIDENT_KINDS)[number];

export interface Incident {
  kind: IncidentKind;
  fromMs: number;
  toMs: number;
  /** Limits `brokenBoots` or `noCapacity` to the runners that have this label. For `brokenBoots` it can be an owner. */
  label?: string;
}

export interface FaultPlan {
  /** How likely each fault is, each time that it could strike. */
  rates?: Partial<Record<Fault, number>>;
  /** Times count from the start of the run. An outage can last beyond `untilMs`. */
  outages?: { service: Service; fromMs: number; toMs: number }[];
  incidents?: Incident[];
  /** When the faults of `rates` stop, from the start of the run. */
  untilMs?: number;
  longestStaleFlagMs?: number;
}

/** Decides when a fault strikes, and remembers those that did. */
export class Faults {
  readonly plan: FaultPlan;
  readonly struck: Partial<Record<Fault | IncidentKind | 'outage', number>> = {};
  /** The plan's rates. Every call asks for several, and a map is the quickest to say that there is none. */
  readonly rates: Map<string, number>;
  readonly #clock: VirtualClock;
  readonly #random: Random;
  readonly #startAt: number;

  constructor(plan: FaultPlan, clock: VirtualClock, random: Random) {
    this.plan = plan;
    this.rates = new Map(Object.entries(plan.rates ?? {}));
    this.#clock = clock;
    this.#random = random;
    this.#startAt = clock.now();
  }

  /** When the last planned fault or outage ends. Faults that have no end are left out. */
  get endAt(): number {
    const { untilMs = 0, outages = [], incidents = [] } = this.plan;
    return this.#startAt + Math.max(untilMs, ...[...outages, ...incidents].map(({ toMs }) => toMs));
  }

  strikes(fault: Fault, random = this.#random): boolean {
    const rate = this.rates.get(fault);
    if (!rate) return false;
    const now = this.#clock.now();
    if (now - this.#startAt >= (this.plan.untilMs ?? Infinity) || !random.chance(rate)) return false;
    this.count(fault);
    return true;
  }

  /** The incident of this kind that is going on now, for a runner with these labels. */
  incident(kind: IncidentKind, labels: string[] = []): Incident | undefined {
    const elapsed = this.#clock.now() - this.#startAt;
    return this.plan.incidents?.find(
      (one) =>
        one.kind === kind && one.fromMs <= elapsed && elapsed < one.toMs && (!one.label || labels.includes(one.label)),
    );
  }

  incidentStrikes(kind: IncidentKind, labels?: string[]): boolean {
    if (!this.incident(kind, labels)) return false;
    this.count(kind);
    return true;
  }

  /** Calls back as each incident of this kind ends. */
  afterEach(kind: IncidentKind, action: () => void): void {
    for (const one of this.plan.incidents ?? [])
      if (one.kind === kind) this.#clock.after(this.#startAt + one.toMs - this.#clock.now(), action);
  }

  isDown(service: Service): boolean {
    const elapsed = this.#clock.now() - this.#startAt;
    return !!this.plan.outages?.some((one) => one.service === service && one.fromMs <= elapsed && elapsed < one.toMs);
  }

  count(fault: keyof Faults['struck']): void {
    this.struck[fault] = (this.struck[fault] ?? 0) + 1;
  }
}
