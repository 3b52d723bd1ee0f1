// GitHub gives any job to any runner that fits, so the checkers count by class, and never ask whose runner is whose.
import { environmentOf, hasLabels, ownerOf, type TrueInstance, type TrueJob } from '../world/truth.js';
import { type DeployedPool } from './simulation.js';

/** The runners of one pool and one owner that have the same dynamic labels, and the jobs that ask for them. */
export interface RunnerClass {
  readonly name: string;
  readonly pool: DeployedPool;
  readonly owner: string;
  readonly dynamicLabels: string[];
  /** The jobs that GitHub shows as queued, oldest first. That includes those that it holds back. */
  readonly queued: Set<TrueJob>;
}

export class Classes {
  readonly all = new Map<string, RunnerClass>();
  readonly #ofJob = new Map<TrueJob, RunnerClass>();
  readonly #ofInstance = new Map<TrueInstance, RunnerClass>();
  readonly #pools: DeployedPool[];

  constructor(pools: DeployedPool[]) {
    this.#pools = pools;
  }

  /** Undefined for a job that is not ours to run. A job belongs to the first pool that has all its labels. */
  ofJob(job: TrueJob): RunnerClass | undefined {
    if (job.spec.servedBy) return undefined;
    if (!this.#ofJob.has(job)) {
      const { repository } = job.spec;
      const fixed = job.labels.filter((label) => !isDynamic(label));
      const pool = this.#pools.find(({ labels }) => hasLabels(labels, fixed)) ?? this.#pools[0]!;
      this.#ofJob.set(job, this.of(pool, pool.ownerFor(repository), job.labels));
    }
    return this.#ofJob.get(job);
  }

  /** Undefined for an instance that is not ours. One that has no token yet has no dynamic labels. */
  ofInstance(instance: TrueInstance): RunnerClass | undefined {
    const known = this.#ofInstance.get(instance);
    if (known) return known;
    const pool = this.#pools.find(({ environment }) => environment === environmentOf(instance));
    const own = pool && this.of(pool, ownerOf(instance), instance.token?.labels ?? []);
    if (own && instance.token) this.#ofInstance.set(instance, own);
    return own;
  }

  of(pool: DeployedPool, owner: string, labels: string[]): RunnerClass {
    const dynamicLabels = labels.filter(isDynamic).sort();
    const name = [pool.environment, owner, ...dynamicLabels].join(' ');
    if (!this.all.has(name)) this.all.set(name, { name, pool, owner, dynamicLabels, queued: new Set() });
    return this.all.get(name)!;
  }
}

const isDynamic = (label: string) => label.startsWith('ghr-');

/** GitHub shows it as queued, but would not give it to a runner now. */
export const isHeld = ({ spec, runnableAt }: TrueJob): boolean => !!spec.zombie || runnableAt === undefined;
