// Promise 1. No job is killed, unless it started so late that no reading of GitHub could have shown it.
import { SECOND_MS } from '../../runtime/clock.js';
import type { Invocation, Observer, TrueJob } from '../world/truth.js';
import type { Simulation } from './simulation.js';

export class KillChecker {
  readonly #simulation: Simulation;
  /** When each invocation last read each repository, run and job. */
  readonly #reads = new WeakMap<Invocation, Map<string, number>>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  readonly read: NonNullable<Observer['read']> = (kind, id, by) => {
    const reads = this.#reads.get(by) ?? new Map<string, number>();
    this.#reads.set(by, reads.set(`${kind} ${id}`, this.#simulation.world.clock.now()));
  };

  killing(job: TrueJob, by: Invocation): void {
    const { world, findings } = this.#simulation;
    const readAt = (what: string) => this.#reads.get(by)?.get(what) ?? -Infinity;
    const lastReadAt = Math.max(
      ...[`run ${job.runId}`, `job ${job.id}`, `repository ${job.spec.repository}`].map(readAt),
    );
    if (lastReadAt > -Infinity && lastReadAt <= job.startedAt!) return findings.excuse('job-killed', 'race');
    const ranSeconds = Math.round((world.clock.now() - job.startedAt!) / SECOND_MS);
    findings.violate('job-killed', `${by.handler} killed job ${job.id}, ${ranSeconds} s after its start`);
  }
}
