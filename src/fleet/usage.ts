// What a job used of its machine. The job can write these figures itself, so they are only shown, and decide nothing.
import { SECOND_MS } from '../runtime/clock.js';

/** Stored data. The figures are those of the whole machine, while the runner's worker ran. */
export interface Usage {
  from: number;
  to: number;
  cpus: number;
  /** These two are percentages of all the CPUs. The peak is the busiest ten seconds. */
  cpuMean: number;
  cpuPeak: number;
  memoryMb: number;
  memoryPeakMb: number;
  /** Of the root disk and the work folder's disk, the one that was fuller. */
  diskMb: number;
  diskPeakMb: number;
  oomKills: number;
}

/** A later release may add figures at the end. */
const ENTRY = /^\d{1,10}(,\d{1,9}){9,}$/;

/** Reads the tag that the instance's usage.sh writes. An entry that no machine could have measured is left out. */
export function parseUsage(text: string): Usage[] {
  return text.split(' ').flatMap((entry) => {
    if (!ENTRY.test(entry)) return [];
    const figures = entry.split(',').map(Number);
    const [start = 0, seconds = 0, cpus = 0, cpuMean = 0, cpuPeak = 0] = figures;
    const [memoryMb = 0, memoryPeakMb = 0, diskMb = 0, diskPeakMb = 0, oomKills = 0] = figures.slice(5);
    const hasSize = cpus > 0 && memoryMb > 0 && diskMb > 0;
    if (!hasSize || cpuMean > cpuPeak || cpuPeak > 100 || memoryPeakMb > memoryMb || diskPeakMb > diskMb) return [];
    const period = { from: start * SECOND_MS, to: (start + seconds) * SECOND_MS };
    return { ...period, cpus, cpuMean, cpuPeak, memoryMb, memoryPeakMb, diskMb, diskPeakMb, oomKills };
  });
}

/** The worker starts a moment after its job, and GitHub's clock is not the instance's. */
const EARLIEST_MS = 5 * SECOND_MS;
const LATEST_MS = 60 * SECOND_MS;

/** The instance does not know its jobs' ids, so a job's figures are those that began nearest to its start. */
export function usageOfJob(all: Usage[] = [], job: { startedAt?: number; completedAt?: number }): Usage | undefined {
  const { startedAt, completedAt = Infinity } = job;
  if (startedAt === undefined) return undefined;
  const latest = Math.min(startedAt + LATEST_MS, completedAt);
  return all
    .filter(({ from }) => from >= startedAt - EARLIEST_MS && from <= latest)
    .sort((a, b) => Math.abs(a.from - startedAt) - Math.abs(b.from - startedAt))[0];
}

// usage.sh reports at once when it sees either of these.
export const ranOutOfMemory = ({ oomKills, memoryPeakMb, memoryMb }: Usage): boolean =>
  oomKills > 0 || memoryPeakMb >= 0.95 * memoryMb;

export const ranOutOfDisk = ({ diskPeakMb, diskMb }: Usage): boolean => diskPeakMb >= 0.99 * diskMb;
