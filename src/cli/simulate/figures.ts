import { SECOND_MS } from '../../runtime/clock.js';
import type { Phase, SimulationResult } from '../../simulator/index.js';
import { formatDuration, formatNumber } from '../format.js';

export interface Figure {
  label: string;
  text(result: SimulationResult): string;
  /** Set on the figures that should be zero. */
  isHarm?(result: SimulationResult): boolean;
}

const count = (label: string, of: (result: SimulationResult) => number): Figure => ({
  label,
  text: (result) => formatNumber(of(result)),
});
const harm = (label: string, of: (result: SimulationResult) => number): Figure => ({
  ...count(label, of),
  isHarm: (result) => of(result) > 0,
});
const wait = (label: string, percentile: keyof SimulationResult['waitSeconds']): Figure => ({
  label,
  text: ({ waitSeconds }) => formatDuration(waitSeconds[percentile] * SECOND_MS),
});

export const HARMS = [
  harm('Jobs killed', (result) => result.jobsKilled),
  harm('Jobs stranded', (result) => result.jobsStranded),
  harm('Needless boots', (result) => result.needlessBoots),
];

/** The rows of a comparison, in the terminal and on the page. */
export const FIGURES = [
  ...HARMS,
  count('Jobs', (result) => result.jobs),
  count('Boots', (result) => result.boots),
  wait('Wait, median', 'p50'),
  wait('Wait, 90th percentile', 'p90'),
  wait('Wait, 99th percentile', 'p99'),
  wait('Wait, longest', 'max'),
  count('Instance-hours', (result) => result.instanceHours),
  count('GitHub API calls', (result) => result.apiCalls.github),
  count('AWS API calls', (result) => result.apiCalls.aws),
];

export const clockTime = (ms: number): string => new Date(ms).toISOString().slice(11, 19);

/** Simulated ids are a counter behind zeros. */
export const shortenIds = (text: string): string => text.replace(/\bi-0+(?=[\da-f]{3})/g, 'i-');

export function jobEnding({ job, from, to }: Phase & Required<Pick<Phase, 'job'>>): string {
  if (job.ending === 'killed') return `is KILLED, ${Math.floor(((to - from) / job.durationMs) * 100)}% done`;
  if (job.ending === 'lost') return 'is lost with its instance';
  return job.ending === 'success' ? 'succeeds' : job.ending ? `is ${job.ending}` : 'is still running';
}
