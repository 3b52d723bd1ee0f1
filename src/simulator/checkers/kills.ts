import { SECOND_MS } from '../../runtime/clock.js';
import type { Invocation, Observer, TrueJob } from '../world/truth.js';
import type { Simulation } from './simulation.js';

/** Promise 1. Every kill is a violation, except for the race that no reading of GitHub could have prevented. */
export class KillChecker {
  readonly #simulation: Simulation;
  /** When each sweep last read each repository, run, job and instance. */
  readonly #reads = new WeakMap<Invocation, Map<string, number>>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  readonly read: NonNullable<Observer['read']> = (kind, id, by) => {
    if (by.handler !== 'scaleDownHandler' && by.handler !== 'instanceEventHandler') return;
    const reads = this.#reads.get(by) ?? new Map<string, number>();
    this.#reads.set(by, reads.set(`${kind} ${id}`, this.#simulation.world.clock.now()));
  };

  killing(job: TrueJob, by: Invocation): void {
    const { world, findings } = this.#simulation;
    const cause = this.#cause(job, by);
    if (cause) return findings.excuse('job-killed', cause);
    const ranSeconds = Math.round((world.clock.now() - job.startedAt!) / SECOND_MS);
    findings.violate('job-killed', `${by.handler} killed job ${job.id}, ${ranSeconds} s after its start`);
  }

  #cause(job: TrueJob, by: Invocation): 'race' | undefined {
    const readAt = (what: string) => this.#reads.get(by)?.get(what) ?? -Infinity;
    const jobReadAt = Math.max(readAt(`run ${job.runId}`), readAt(`job ${job.id}`));
    const lastReadAt = Math.max(jobReadAt, readAt(`repository ${job.spec.repository}`));
    return lastReadAt > -Infinity && lastReadAt <= job.startedAt! ? 'race' : undefined;
  }
}
