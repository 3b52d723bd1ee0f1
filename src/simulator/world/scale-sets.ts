// GitHub's scale-set service. A set's job reaches a runner only once it has been assigned, within the capacity that the
// listener last stated.
import type { SetMessage, SetNews } from '../../fleet/scale-set.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';
import type { GitHub } from './github.js';
import { fits, type TrueJob } from './truth.js';

const ITEMS_IN_A_MESSAGE = 50;
/** An assignment that no runner takes is cancelled and made again, but the last one stands. */
const ASSIGNMENT = { lastsMs: 5 * MINUTE_MS, atMost: 3 };
/** How many jobs a count that is stuck high adds. */
export const PHANTOM_JOBS = 3;

interface Assignment {
  key: string;
  at: number;
  /** It has been offered, and waits to be acquired. */
  isOffer: boolean;
}

export interface TrueSet {
  id: number;
  name: string;
  owner: string;
  capacity: number;
  assignments: Map<TrueJob, Assignment>;
  news: SetNews[];
  /** It comes again until it is acknowledged, with the count that it had at first. */
  message?: SetMessage;
  session?: { seenAt: number };
  /** Ends the poll that is waiting, if one is. */
  wake?: () => void;
}

export class ScaleSets {
  readonly sets = new Map<number, TrueSet>();
  /** The names that only a set answers to. A job that asks for one waits, even while its set does not exist. */
  readonly names = new Set<string>();
  /** As on GitHub Enterprise Server. */
  mustAcquire = false;
  /** The instances whose runners were in a set when it vanished. */
  readonly lostInstanceIds = new Set<string | undefined>();
  readonly #unassigned = new Set<TrueJob>();
  readonly #timesAssigned = new Map<TrueJob, number>();
  readonly #context: Context;
  readonly #github: GitHub;

  constructor(context: Context, github: GitHub) {
    this.#context = context;
    this.#github = github;
  }

  create(owner: string, name: string): TrueSet {
    const set = { id: this.#context.nextId(), owner, name, capacity: 0, assignments: new Map(), news: [] };
    this.sets.set(set.id, set);
    return set;
  }

  /** Its jobs that have not started go back to GitHub, and its runners get no more. */
  vanish(set: TrueSet): void {
    this.sets.delete(set.id);
    for (const job of set.assignments.keys()) if (job.status === 'queued') this.#takeBack(set, job);
    for (const runner of this.#github.runners.ofOwner(set.owner).filter(({ scaleSetId }) => scaleSetId === set.id)) {
      runner.wedged = true;
      this.lostInstanceIds.add(runner.instanceId);
    }
  }

  /** Says whether the job is a set's, and if so, assigns it when there is room. */
  takes(job: TrueJob): boolean {
    if (job.labels.length !== 1 || !this.names.has(job.labels[0]!)) return false;
    this.#unassigned.add(job);
    this.assign();
    return true;
  }

  assign(): void {
    for (const set of this.sets.values()) {
      for (const job of this.#unassigned) {
        if (set.assignments.size >= set.capacity) break;
        if (job.status !== 'queued') this.#unassigned.delete(job);
        else if (fits(set.owner, [set.name], job)) this.#offer(set, job);
      }
    }
  }

  acquire(set: TrueSet, jobIds: number[]): void {
    for (const [job, { isOffer }] of set.assignments) if (isOffer && jobIds.includes(job.id)) this.#assignTo(set, job);
  }

  /** The job has started or ended. */
  changed(job: TrueJob): void {
    const { clock, faults, random } = this.#context;
    const set = [...this.sets.values()].find(({ assignments }) => assignments.has(job));
    if (!set || job.status === 'queued') return;
    if (job.status === 'completed') return this.#complete(set, job);
    this.#tell(set, job, 'started');
    if (faults.strikes('earlyCompletion'))
      clock.after(random.between(0, job.spec.durationMs), () => this.#complete(set, job));
  }

  /** The jobs that are assigned and have not started, as the service reports them. */
  countOf({ assignments }: TrueSet): number {
    const { faults } = this.#context;
    if (faults.incidentStrikes('zeroCount')) return 0;
    const waiting = [...assignments].filter(([job, { isOffer }]) => job.status === 'queued' && !isOffer).length;
    return waiting + (faults.incidentStrikes('stuckCount') ? PHANTOM_JOBS : 0);
  }

  nextMessage(set: TrueSet): SetMessage | undefined {
    if (!set.message && set.news.length > 0) {
      const news = set.news.splice(0, ITEMS_IN_A_MESSAGE);
      const hasMore = news.length === ITEMS_IN_A_MESSAGE;
      set.message = { id: this.#context.nextId(), count: this.countOf(set), news, hasMore };
    }
    return set.message;
  }

  #offer(set: TrueSet, job: TrueJob): void {
    this.#unassigned.delete(job);
    if (!this.mustAcquire) return this.#assignTo(set, job);
    set.assignments.set(job, { key: '', at: this.#context.clock.now(), isOffer: true });
    set.news.push({ type: 'available', requestId: job.id });
    set.wake?.();
  }

  #assignTo(set: TrueSet, job: TrueJob): void {
    const { clock } = this.#context;
    const times = (this.#timesAssigned.get(job) ?? 0) + 1;
    const assignment = { key: `${job.id}-${times}`, at: clock.now(), isOffer: false };
    this.#timesAssigned.set(job, times);
    set.assignments.set(job, assignment);
    this.#tell(set, job, 'assigned');
    this.#github.handOut(job);
    if (times >= ASSIGNMENT.atMost) return;
    clock.after(ASSIGNMENT.lastsMs, () => {
      if (job.status !== 'queued' || set.assignments.get(job) !== assignment) return;
      this.#tell(set, job, 'completed');
      this.#takeBack(set, job);
      this.assign();
    });
  }

  /** The job keeps its place in the line, which is in the order of age. */
  #takeBack(set: TrueSet, job: TrueJob): void {
    set.assignments.delete(job);
    job.offeredAt = Infinity;
    const inOrder = [job, ...this.#unassigned].sort((a, b) => a.id - b.id);
    this.#unassigned.clear();
    for (const one of inOrder) this.#unassigned.add(one);
  }

  #complete(set: TrueSet, job: TrueJob): void {
    if (!set.assignments.has(job)) return;
    this.#tell(set, job, 'completed');
    set.assignments.delete(job);
    this.assign();
  }

  #tell(set: TrueSet, job: TrueJob, type: 'assigned' | 'started' | 'completed'): void {
    const { key, at: assignedAt } = set.assignments.get(job)!;
    const isLost = this.#context.faults.strikes('lostNews');
    if (type === 'assigned') job.isUnnamed = isLost;
    if (isLost) return;
    const named = { key, assignedAt, repository: job.spec.repository, runId: job.runId };
    set.news.push(type === 'assigned' ? { type, job: named } : { type, job: named, runnerName: job.runnerName });
    set.wake?.();
  }
}
