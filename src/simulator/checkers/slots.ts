// A pool's maximum, which holds for each owner apart: we keep to it, and we do not fill it with instances of no use.
import { DAY_MS, MINUTE_MS } from '../../runtime/clock.js';
import { environmentOf, holdsSlot, lastStartOf, ownerOf, type Invocation, type TrueInstance } from '../world/truth.js';
import { hasHadTable, type Simulation } from './simulation.js';

/** How long after a failure of the table a new instance can still be unknown both to it and to EC2's listings. */
const UNRECORDED_MS = 2 * MINUTE_MS;
/** What a removal may take beyond the times that the user has set. */
const REMOVAL_SLACK_MS = 10 * MINUTE_MS;
/** How long an idle runner is watched where GitHub cannot be asked for every running job. */
const UNSCANNED_WATCH_MS = 30 * MINUTE_MS;
/** GitHub's limit on a job of a self-hosted runner. */
const LONGEST_JOB_MS = 5 * DAY_MS;
/** GitHub lists a running job's run as `waiting`, `queued` or `in_progress`, with a request for each. */
const REQUESTS_PER_REPOSITORY = 3;

export class Slots {
  readonly #simulation: Simulation;
  readonly #holders = new Map<string, Set<TrueInstance>>();
  /** When a fault, or the user's cap on terminations, last held up each pool's removals. */
  readonly #heldUpAt = new Map<string | undefined, number>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  holders(environment: string, owner: string): Set<TrueInstance> {
    const key = `${environment} ${owner}`;
    if (!this.#holders.has(key)) this.#holders.set(key, new Set());
    return this.#holders.get(key)!;
  }

  /** Checks that the launch has left the owner within the pool's maximum. */
  taken(instance: TrueInstance, by: Invocation): void {
    const { world, classes, findings } = this.#simulation;
    const { pool, owner } = classes.ofInstance(instance)!;
    const holders = this.holders(pool.environment, owner).add(instance);
    if (holders.size <= pool.maximumCount) return;
    const live = [...holders].filter((one) => world.ec2.running.has(one) && holdsSlot(one));
    const excess = live.length - pool.maximumCount;
    if (excess <= 0) return;

    const hasTable = hasHadTable(this.#simulation, by.startedAt - UNRECORDED_MS);
    if (!hasTable && live.filter((one) => isUnseenBy(by, one)).length >= excess)
      return findings.excuse('over-maximum', 'unseen-without-table');
    const detail = `${by.handler} took ${pool.environment} ${owner} to ${live.length} instances, of ${pool.maximumCount} allowed`;
    findings.violate('over-maximum', detail);
  }

  freed(instance: TrueInstance): void {
    this.holders(environmentOf(instance), ownerOf(instance)).delete(instance);
    const { removal } = this.#simulation.configuration;
    if (removal.isCapped && instance.endedBy === 'scaleDownHandler') this.removalsHeldUp(environmentOf(instance));
  }

  removalsHeldUp(environment: string | undefined): void {
    this.#heldUpAt.set(environment, this.#simulation.world.clock.now());
  }

  /**
   * Whether the instance does no work, and has had all the time that the user's settings give it. An idle runner may be
   * kept for as long as nobody needs its slot, so its time counts from `wantedSince`.
   */
  isLeaked(instance: TrueInstance, wantedSince: number): boolean {
    const { runner, jobs, hungAt, onlineAt = lastStartOf(instance) } = instance;
    if (runner?.job) return false;
    const { removal } = this.#simulation.configuration;
    const uselessSince = Math.max(
      jobs.at(-1)?.endedAt ?? onlineAt,
      runner?.online ? wantedSince : -Infinity,
      this.#heldUpAt.get(environmentOf(instance)) ?? -Infinity,
    );
    const allowedMs =
      Math.max(removal.bootTimeMs, removal.minimumRunningTimeMs) +
      (this.#isTooLargeToScan(instance) ? Math.max(removal.windowMs, UNSCANNED_WATCH_MS) : removal.windowMs) +
      (hungAt === undefined ? 0 : removal.hungGraceMs) +
      (this.mayHideJob(instance) ? LONGEST_JOB_MS : 0) +
      3 * removal.sweepEveryMs +
      REMOVAL_SLACK_MS;
    return this.#simulation.world.clock.now() - uselessSince > allowedMs;
  }

  /** It says that it is busy, no event has named its job, and GitHub cannot be asked for every running job. */
  mayHideJob(instance: TrueInstance): boolean {
    const saysBusy = instance.hungAt !== undefined || !!instance.refusesInBadFaith;
    const isJobKnown = instance.jobs.some(({ acceptedAt }) => acceptedAt.in_progress !== undefined);
    return saysBusy && !isJobKnown && this.#isTooLargeToScan(instance);
  }

  #isTooLargeToScan(instance: TrueInstance): boolean {
    const { world, configuration } = this.#simulation;
    const repositories = world.github.repositories.countOf(ownerOf(instance));
    return repositories * REQUESTS_PER_REPOSITORY >= configuration.removal.scanMaxRequests;
  }
}

/** Whether another invocation launched it so lately that EC2 did not show it when this one began. */
export const isUnseenBy = (by: Invocation, { launchedBy, standby, visibleAt }: TrueInstance): boolean =>
  launchedBy !== by && (standby?.shownClaimedAt ?? visibleAt) >= by.startedAt;
