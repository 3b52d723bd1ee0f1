import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Random } from '../random.js';
import type { JobSpec } from '../world/truth.js';

export interface Workload {
  jobs: number;
  repositories: string[];
  /** When a workflow run is queued. */
  arrival(): number;
  largestMatrix: number;
  longestJobMs: number;
  /** The share of runs that are cancelled. */
  cancelled: number;
}

/** Workflow runs, a quarter of them matrix bursts, with many short jobs and a few long ones. */
export function generateJobs(random: Random, workload: Workload): JobSpec[] {
  const jobs: JobSpec[] = [];
  for (let run = 0; jobs.length < workload.jobs; run++) {
    const atMs = workload.arrival();
    const repository = random.pick(workload.repositories);
    const cancelAfterMs = random.chance(workload.cancelled) ? random.between(5 * SECOND_MS, 6 * MINUTE_MS) : undefined;
    const size = random.chance(0.25) ? random.between(2, workload.largestMatrix) : 1;
    for (let leg = 0; leg < size && jobs.length < workload.jobs; leg++) {
      const durationMs =
        30 * SECOND_MS + Math.floor(random.next() * random.next() * random.next() * workload.longestJobMs);
      jobs.push({ atMs: atMs + leg * 100, durationMs, repository, run, cancelAfterMs });
    }
  }
  return jobs.sort((a, b) => a.atMs - b.atMs);
}

export const repositoriesOf = (account: string, count: number, stem = 'repo'): string[] =>
  Array.from({ length: count }, (_, index) => `${account}/${stem}-${index + 1}`);
