// The table of results, which the terminal and the page both show.
import { SECOND_MS } from '../../runtime/clock.js';
import type { SimulationResult, WaitSeconds } from '../../simulator/index.js';
import { formatDuration, formatNumber, roundToCents } from '../format.js';
import type { Experiment } from './experiment.js';

export interface Cell {
  text: string;
  /** Set on the figures that should be zero. */
  verdict?: 'good' | 'bad';
}

export interface FigureTable {
  headings: string[];
  rows: { label: string; isPartOfRowAbove: boolean; cells: Cell[] }[];
}

interface Figure {
  label: string;
  of: (result: SimulationResult) => number;
  format?: (value: number) => string;
  isHarm?: boolean;
  /** The part of a harm that breaks no promise. */
  unavoidable?: (result: SimulationResult) => number;
  isPartOfRowAbove?: boolean;
  recorded?: number | undefined;
}

/** One figure for each of the three promises. */
export const HARMS: Figure[] = [
  { label: 'Jobs killed', of: (result) => result.jobsKilled, isHarm: true },
  { label: 'Jobs stranded', of: (result) => result.jobsStranded, isHarm: true },
  {
    label: 'Needless boots',
    of: (result) => result.needlessBoots,
    isHarm: true,
    unavoidable: (result) => result.unavoidableBoots,
  },
];

const WAITS: [keyof WaitSeconds, string][] = [
  ['p50', 'Wait, median'],
  ['p90', 'Wait, 90th percentile'],
  ['p99', 'Wait, 99th percentile'],
  ['max', 'Wait, longest'],
];

export const costInDollars = ({ instanceHours }: SimulationResult, { price }: Experiment): number =>
  roundToCents(instanceHours * price.dollarsPerHour);

const twoDecimals = (value: number) =>
  value.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

function figuresOf(experiment: Experiment): Figure[] {
  const anyHung = experiment.runs.some(({ result }) => result.hoursByPhase.hung > 0);
  const phases = ['booting', 'working', 'idle', ...(anyHung ? (['hung'] as const) : [])] as const;
  return [
    ...HARMS,
    { label: 'Jobs', of: (result) => result.jobs },
    { label: 'Boots', of: (result) => result.boots },
    ...WAITS.map(([percentile, label]): Figure => ({
      label,
      of: (result) => result.waitSeconds[percentile],
      format: (seconds) => formatDuration(seconds * SECOND_MS),
      recorded: experiment.recordedWaitSeconds?.[percentile],
    })),
    { label: 'Instance-hours', of: (result) => result.instanceHours, format: twoDecimals },
    ...phases.map((phase): Figure => ({
      label: phase,
      of: (result) => result.hoursByPhase[phase],
      format: twoDecimals,
      isPartOfRowAbove: true,
    })),
    { label: 'Cost', of: (result) => costInDollars(result, experiment), format: (cost) => `$${twoDecimals(cost)}` },
    { label: 'GitHub API calls', of: (result) => result.apiCalls.github },
    { label: 'AWS API calls', of: (result) => result.apiCalls.aws },
  ];
}

export function cellOf({ of, format = formatNumber, isHarm, unavoidable }: Figure, result: SimulationResult): Cell {
  const [count, excused = 0] = [of(result), unavoidable?.(result)];
  const text = `${format(count)}${excused > 0 ? ` (${excused === count ? 'all' : format(excused)} unavoidable)` : ''}`;
  return isHarm ? { text, verdict: count > excused ? 'bad' : 'good' } : { text };
}

function differenceOf({ of, format = formatNumber }: Figure, from: SimulationResult, to: SimulationResult): Cell {
  const change = of(to) - of(from);
  return { text: change === 0 ? '0' : `${change > 0 ? '+' : '-'}${format(Math.abs(change))}` };
}

/** A column for each run, then each later run's difference from the first, then what was recorded. */
export function figureTable(experiment: Experiment): FigureTable {
  const { compare, runs, recordedWaitSeconds } = experiment;
  const [first, later] = [runs[0]!, runs.slice(1)];
  return {
    headings: [
      compare?.name ?? '',
      ...runs.map(({ value }) => value ?? 'Simulated'),
      ...later.map(({ value }) => (later.length === 1 ? 'Difference' : `${value} vs ${first.value}`)),
      ...(recordedWaitSeconds ? ['Recorded'] : []),
    ],
    rows: figuresOf(experiment).map((figure) => {
      const { label, isPartOfRowAbove = false, format = formatNumber, recorded } = figure;
      const cells = [
        ...runs.map(({ result }) => cellOf(figure, result)),
        ...later.map(({ result }) => differenceOf(figure, first.result, result)),
        ...(recordedWaitSeconds ? [{ text: recorded === undefined ? '' : format(recorded) }] : []),
      ];
      return { label, isPartOfRowAbove, cells };
    }),
  };
}
