// Adds up what the runs of one job used, and says whether another machine would suit it.
import { ranOutOfDisk, ranOutOfMemory, type Usage } from '../../fleet/usage.js';

/** One quiet run may only have found everything in its cache. */
const RUNS_TO_SHRINK = 3;
/** Every family of instance types has a size with half as many CPUs as this. */
const CPUS_TO_SHRINK = 4;
/** In percent of the present machine. On half of it, the memory's peak is then 80%. */
const FITS_HALF = { cpuMean: 30, cpuPeak: 70, memoryPeak: 40 };
const CPU_BOUND = 90;

export interface UsageSummary {
  /** The percentages are of each run's own machine, since a pool can have several types. */
  cpuMeanPercent: number;
  cpuPeakPercent: number;
  memoryPeakPercent: number;
  memoryPeakMb: number;
  diskPeakPercent: number;
  oomKills: number;
  runsOutOfMemory: number;
  runsOutOfDisk: number;
  advice: 'more-memory' | 'more-disk' | 'more-cpus' | 'half-the-size' | null;
}

export function summarise(runs: Usage[]): UsageSummary {
  const sum = (of: (run: Usage) => number) => runs.reduce((total, run) => total + of(run), 0);
  const most = (of: (run: Usage) => number) => Math.round(runs.reduce((peak, run) => Math.max(peak, of(run)), 0));
  const lengthOf = ({ from, to }: Usage) => Math.max(1, to - from);
  const figures = {
    cpuMeanPercent: Math.round(sum((run) => run.cpuMean * lengthOf(run)) / sum(lengthOf)),
    cpuPeakPercent: most((run) => run.cpuPeak),
    memoryPeakPercent: most((run) => (100 * run.memoryPeakMb) / run.memoryMb),
    memoryPeakMb: most((run) => run.memoryPeakMb),
    diskPeakPercent: most((run) => (100 * run.diskPeakMb) / run.diskMb),
    oomKills: sum((run) => run.oomKills),
    runsOutOfMemory: runs.filter(ranOutOfMemory).length,
    runsOutOfDisk: runs.filter(ranOutOfDisk).length,
  };
  return { ...figures, advice: adviceFor(figures, runs) };
}

function adviceFor(used: Omit<UsageSummary, 'advice'>, runs: Usage[]): UsageSummary['advice'] {
  if (used.runsOutOfMemory > 0) return 'more-memory';
  if (used.runsOutOfDisk > 0) return 'more-disk';
  if (used.cpuMeanPercent >= CPU_BOUND) return 'more-cpus';
  const fitsHalf =
    used.cpuMeanPercent <= FITS_HALF.cpuMean &&
    used.cpuPeakPercent <= FITS_HALF.cpuPeak &&
    used.memoryPeakPercent <= FITS_HALF.memoryPeak;
  const canShrink = runs.length >= RUNS_TO_SHRINK && runs.every(({ cpus }) => cpus >= CPUS_TO_SHRINK);
  return fitsHalf && canShrink ? 'half-the-size' : null;
}
