// What scale-up and the warm pool read before they count demand. Neither cost grows with the fleet or the backlog, because
// a container reuses long listings.
import { slotsTaken, openClaims, type SlotCount } from '../demand/slots.js';
import type { PoolView } from '../demand/view.js';
import { isUnclaimedStandby, type Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { ownerFor, ownerKey, type Owner } from '../fleet/owner.js';
import { UNREAD } from '../fleet/reading.js';
import { inEnvironment } from '../fleet/tags.js';
import { isHeld, runKey, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { Reused } from '../runtime/reused.js';
import { countSlots, listLiveInstances, readPoolRecords, type PoolRecords } from './slots.js';
import { addTagEvidence, namedJob, readWaitingJobs, TAGS_ALONE, type Source } from './sources.js';

/** Instances are reused for less time than jobs, because a slot that comes free goes unnoticed until they are listed again. */
const REUSE_INSTANCES = { fromItems: 100, msPerItem: 20, atMostMs: 10 * SECOND_MS };
const REUSE_JOBS = { fromItems: 25, msPerItem: 200, atMostMs: 7 * MINUTE_MS };
/** A list of jobs is out of date once this share of its length has started. */
const TURNED_OVER_SHARE = 1 / 3;

export type PoolTerms = Pick<PoolView, 'environment' | 'scope' | 'bootTimeMs' | 'ephemeral'>;

export interface ObservedPool extends PoolRecords {
  view: PoolView;
  /** By owner key. */
  counts: Map<string, SlotCount>;
  /** Set if EC2 could not be listed. The view and the counts then have no instance. */
  failure?: Failure;
}

export const freeSlots = ({ counts, slots }: ObservedPool, owner: Owner, maximum: number): number =>
  maximum - slotsTaken(counts.get(ownerKey(owner))!, slots.get(ownerKey(owner))!);

export class PoolObserver {
  readonly #services: LedgerServices<'instances'>;
  readonly #terms: PoolTerms;
  readonly #source: Reused<Source>;
  readonly #live: Reused<{ instances: Instance[]; counts: ObservedPool['counts'] }>;
  readonly #others: Reused<Instance[]>;
  #lastView: PoolView | undefined;

  constructor(services: LedgerServices<'instances'>, { environment, scope, bootTimeMs, ephemeral }: PoolTerms) {
    this.#services = services;
    this.#terms = { environment, scope, bootTimeMs, ephemeral };
    this.#source = new Reused(services.clock, REUSE_JOBS);
    this.#live = new Reused(services.clock, REUSE_INSTANCES);
    this.#others = new Reused(services.clock, REUSE_INSTANCES);
  }

  /** `inHand` gives the records of the jobs that the caller has dispatches for, which are newer than the source's. */
  async observe(
    owners: Owner[],
    inHand: Promise<JobRecord[]> | JobRecord[],
    deadline: Deadline,
  ): Promise<ObservedPool> {
    const keys = [...new Set(owners.map(ownerKey))];
    const known = this.#reusedSource();
    // Instances that are older than the list of jobs would show runners as free whose jobs have started since.
    const mayReuse = known !== undefined || !this.#services.ledger.isShared;
    const [source, fleet, ownJobs] = await Promise.all([
      known ?? this.#readSource(deadline),
      this.#readFleet(keys, mayReuse, deadline),
      inHand,
    ]);
    const { instances, ...rest } = fleet;
    const view = viewOf(this.#terms, { source, instances, ...rest }, ownJobs, this.#services.clock.now());
    view.knowsEveryJob &&= this.#services.ledger.isShared;
    this.#lastView = view;
    const heldRuns = [...view.jobs.values()].filter(isHeld).map(runKey);
    view.heldRuns = await this.#services.ledger.readMany('held-run', heldRuns, deadline);
    return { view, ...rest };
  }

  /**
   * For a scale set, whose jobs are in no ledger. Its launches name no job, so only a fresh listing keeps one from
   * being repeated.
   */
  async observeFleet(owner: Owner, deadline: Deadline): Promise<ObservedPool> {
    const { instances, ...rest } = await this.#readFleet([ownerKey(owner)], false, deadline);
    const now = this.#services.clock.now();
    return {
      ...rest,
      view: viewOf(this.#terms, { source: { jobs: [], completeAt: now }, instances, ...rest }, [], now),
    };
  }

  /** The instances that have stopped or ended, as far as EC2 still shows them. */
  async listOthers(deadline: Deadline): Promise<Instance[] | Failure> {
    const known = this.#others.value;
    if (known) return known;
    const tags = inEnvironment(this.#terms.environment);
    const listed = await attempt(
      this.#services.instances.describe({ states: ['stopped', 'shutting-down', 'terminated'], tags }, deadline),
    );
    return failed(listed) ? listed : this.#others.keep(listed, listed.length);
  }

  /** The last list of jobs, with the starts and ends that have been found since, unless it is out of date. */
  #reusedSource(): Source | undefined {
    const [source, view] = [this.#source.value, this.#lastView];
    if (!source || !view) return source;
    if (hasTurnedOver(source, view, this.#services.clock.now())) return undefined;
    source.jobs = source.jobs.map((listed) => {
      const latest = view.jobs.get(listed.id);
      return latest && !needsRunner(latest) ? latest : listed;
    });
    return source;
  }

  async #readSource(deadline: Deadline): Promise<Source> {
    const { ledger, clock } = this.#services;
    const completeAt = clock.now();
    const all = ledger.isShared ? await readWaitingJobs(this.#services, deadline) : [];
    // This is asked again, because the table may have gone out of reach during the read.
    if (!ledger.isShared) return TAGS_ALONE;
    const jobs = all.filter(({ environment }) => environment === this.#terms.environment);
    return this.#source.keep({ jobs, completeAt }, all.length);
  }

  async #readFleet(owners: string[], mayReuse: boolean, deadline: Deadline) {
    const { environment } = this.#terms;
    const records = await readPoolRecords(this.#services, environment, owners, deadline);
    const known = mayReuse ? this.#live.value : undefined;
    if (known && owners.every((owner) => known.counts.has(owner))) return { ...records, ...known };

    const listed = await attempt(listLiveInstances(this.#services, environment, records.slots, deadline));
    const instances = failed(listed) ? [] : listed;
    const counts = countSlots(records.slots, instances, this.#services.clock.now());
    if (failed(listed)) return { ...records, instances, counts, failure: listed };
    return Object.assign(records, this.#live.keep({ instances, counts }, instances.length));
  }
}

/** An old list counts jobs that have gone, which costs boots. So only a slow backlog's is reused for more than a minute. */
function hasTurnedOver({ jobs, completeAt = 0 }: Source, { fleet }: PoolView, now: number): boolean {
  if (now - completeAt < MINUTE_MS) return false;
  const starts = [...fleet.values()].filter(({ instance }) => (instance.startedJobs[0]?.startedAt ?? 0) > completeAt);
  return starts.length >= jobs.length * TURNED_OVER_SHARE;
}

/** Puts together what has been read of the owners in `slots`. It asks GitHub nothing, so every runner is unread. */
export function viewOf(
  terms: PoolTerms,
  read: Pick<ObservedPool, 'slots' | 'counts'> & { source: Source; instances: Instance[] },
  inHand: JobRecord[],
  now: number,
): PoolView {
  const { slots, counts, source } = read;
  const jobs = new Map<number, JobRecord>();
  for (const job of source.jobs) if (slots.has(ownerKey(ownerFor(job.repository, terms.scope)))) jobs.set(job.id, job);
  for (const job of inHand) jobs.set(job.id, job);

  // An instance that has ended may have lost its tags.
  const instances = read.instances.filter(
    (one) => !isUnclaimedStandby(one) && (!one.owner || slots.has(ownerKey(one.owner))),
  );
  for (const instance of instances) {
    const isNewer = instance.launchedAt >= (source.completeAt ?? Infinity) - SECOND_MS;
    if (isNewer && instance.launchedFor && !jobs.has(instance.launchedFor.id))
      jobs.set(instance.launchedFor.id, namedJob(instance));
  }
  addTagEvidence(jobs, instances, now);

  return {
    knowsEveryJob: source.completeAt !== undefined,
    jobs,
    fleet: new Map(instances.map((instance) => [instance.id, { instance, reading: UNREAD }])),
    instanceRecords: new Map(),
    claims: new Map([...slots].map(([owner, record]) => [owner, openClaims(record, counts.get(owner)!, now)])),
    heldRuns: new Map(),
    ...terms,
  };
}
