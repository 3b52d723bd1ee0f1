// The table and the chart's points, which the terminal, the page and the JSON share.
import { SECOND_MS } from '../../runtime/clock.js';
import { formatDollars, formatDuration, formatNumber } from '../format.js';
import { HARMS } from '../simulate/figures.js';
import { daysOf } from './parts.js';
import { isEmpty } from './schedule.js';
import type { Run, Sizing } from './sizing.js';
import type { Waits } from './waits.js';

export interface Point extends Waits {
  dollarsPerDay: number;
  source: 'estimated' | 'replayed';
  hasPool: boolean;
  isChosen: boolean;
}

/** Rounded up, so that a wait that misses the target never reads as the target. */
export const toSeconds = (waitMs: number): number => Math.ceil(waitMs / SECOND_MS);
export const formatWait = (waitMs: number): string =>
  waitMs === Infinity ? 'never' : formatDuration(toSeconds(waitMs) * SECOND_MS);
/** Rounded down, for the same reason. */
export const formatShare = (share: number): string => `${formatNumber(Math.floor(share * 1000 + 1e-9) / 10)}%`;

export const dollarsPerDay = ({ dollars, part }: Run): number => dollars / daysOf(part);
export const waitHeading = ({ goal }: Sizing): string => `Wait, p${goal.percentile}`;

/** Cost against wait on the earlier part, longest wait first. */
export function chartPoints({ curve, trials, chosen, earlier }: Sizing): Point[] {
  const all = [...curve, ...trials].map((one): Point => {
    const { waitMs, onTime, onTimeAtLeast, dollars, schedule } = one;
    return {
      waitMs,
      onTime,
      onTimeAtLeast,
      dollarsPerDay: dollars / daysOf(earlier),
      source: 'result' in one ? 'replayed' : 'estimated',
      hasPool: !isEmpty(schedule),
      isChosen: one === chosen?.earlier,
    };
  });
  return all
    .filter(({ waitMs }) => waitMs < Infinity)
    .sort((a, b) => toSeconds(b.waitMs) - toSeconds(a.waitMs) || a.dollarsPerDay - b.dollarsPerDay);
}

export const describePoint = ({ source, hasPool, isChosen }: Point): string =>
  [source, !hasPool && 'no pool', isChosen && 'chosen'].filter(Boolean).join(', ');

/** A row of headings, and then a row for each figure. Every figure is from a replay. */
export function resultRows(sizing: Sizing): string[][] {
  const { goal, chosen, baseline } = sizing;
  const columns: [string, Run][] = [['Later, no pool', baseline]];
  if (chosen && chosen.later !== baseline) columns.push(['Later, this pool', chosen.later]);
  if (chosen) columns.push([chosen.later === baseline ? 'Earlier, no pool' : 'Earlier, this pool', chosen.earlier]);
  const figures: [string, (run: Run) => string][] = [
    [waitHeading(sizing), ({ waitMs }) => formatWait(waitMs)],
    [`Started within ${formatWait(goal.waitMs)}`, ({ onTime }) => formatShare(onTime)],
    ['Cost a day', (run) => formatDollars(dollarsPerDay(run))],
    ["Of that, standbys' disks", ({ diskDollars, part }) => formatDollars(diskDollars / daysOf(part))],
    ['Jobs', ({ result }) => formatNumber(result.jobs)],
    ...HARMS.map(({ label, of }): [string, (run: Run) => string] => [label, ({ result }) => formatNumber(of(result))]),
  ];
  return [
    ['', ...columns.map(([heading]) => heading)],
    ...figures.map(([label, show]) => [label, ...columns.map(([, run]) => show(run))]),
  ];
}
