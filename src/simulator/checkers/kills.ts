import { SECOND_MS } from '../../runtime/clock.js';
import { LONGEST_LAG_MS } from '../world/ec2.js';
import type { Invocation, Observer, TrueJob } from '../world/truth.js';
import { isBeyondScan, type Simulation } from './simulation.js';

const SCAN_CALLS = ['ListRepositories', 'ListRuns', 'ListJobs', 'GetJob'];

/** Promise 1. Every kill is a violation, except for the two kinds that no reading of GitHub could have prevented. */
export class KillChecker {
  readonly #simulation: Simulation;
  /** When each sweep last read each repository, run, job and instance. */
  readonly #reads = new WeakMap<Invocation, Map<string, number>>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  readonly read: NonNullable<Observer['read']> = (kind, id, by) => {
    if (by.handler !== 'scaleDownHandler') return;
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

  #cause(job: TrueJob, by: Invocation): 'race' | 'beyond-scan' | undefined {
    const readAt = (what: string) => this.#reads.get(by)?.get(what) ?? -Infinity;
    const jobReadAt = Math.max(readAt(`run ${job.runId}`), readAt(`job ${job.id}`));
    const lastReadAt = Math.max(jobReadAt, readAt(`repository ${job.spec.repository}`));
    if (lastReadAt > -Infinity && lastReadAt <= job.startedAt!) return 'race';

    // In an organisation that is too large to scan, the window decides alone unless the job's event has come.
    const { windowMs, jobCheck } = this.#simulation.configuration.scaleDownSettings;
    const tagsReadAt = readAt(`instance ${job.instance!.id}`);
    const eventCameTooLate =
      tagsReadAt > -Infinity && (job.acceptedAt.in_progress ?? Infinity) > tagsReadAt - LONGEST_LAG_MS;
    const scanWentAsPlanned = jobCheck !== false && !SCAN_CALLS.some((call) => by.unanswered?.has(call));
    const unseen = eventCameTooLate && scanWentAsPlanned && jobReadAt <= job.startedAt!;
    return unseen && windowMs > 0 && isBeyondScan(this.#simulation, job.instance!) ? 'beyond-scan' : undefined;
  }
}
