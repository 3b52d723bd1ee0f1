// The sentences that the terminal and the page share.
import { slugOf } from '../../fleet/owner.js';
import { counted, formatDollars, formatNumber, formatTime } from '../format.js';
import { describeAssumptions, formatPrice, secondsRange, type Assumption } from '../simulate/wording.js';
import { dollarsPerDay, formatShare, formatWait } from './figures.js';
import { UNKNOWN_ACCOUNT } from './owner.js';
import { daysOf, type Part } from './parts.js';
import { isEmpty } from './schedule.js';
import type { Sizing } from './sizing.js';
import { renderWarmPool, toWarmPool, type WarmPool } from './terraform.js';
import { meetsTarget } from './waits.js';

const MOST_LABEL_SETS_NAMED = 3;

export const CHART_TITLE = 'Cost against wait, on the earlier part';
export const CHART_NOTE =
  'An estimate is from a small queue model, and has no margin for day-to-day variation. A replay runs the real handlers.';

export type Verdict = 'met' | 'missed-later' | 'out-of-reach';

export const verdictOf = ({ chosen, goal }: Sizing): Verdict =>
  !chosen ? 'out-of-reach' : meetsTarget(chosen.later, goal) ? 'met' : 'missed-later';

export const titleOf = ({ goal }: Sizing): string =>
  `Pool sizes that start ${goal.percentile}% of jobs within ${formatWait(goal.waitMs)}`;

const describePart = ({ jobs, from, to }: Part) =>
  `${counted(jobs.length, 'job')} from ${formatTime(from).slice(0, 10)} to ${formatTime(to).slice(0, 10)}`;

export const describeParts = ({ earlier, later }: Sizing): string =>
  `Fitted on the earlier part, ${describePart(earlier)}. Tried on the later part, ${describePart(later)}.`;

export function describeVerdict(sizing: Sizing): string {
  const { chosen, baseline, trials, goal } = sizing;
  if (!chosen) {
    const best = trials.reduce((a, b) => (b.waitMs < a.waitMs ? b : a));
    return (
      `No setting meets the target. The best that was replayed has a p${goal.percentile} wait of ` +
      `${formatWait(best.waitMs)} on the earlier part, for ${formatDollars(dollarsPerDay(best))} a day.`
    );
  }
  const { later } = chosen;
  const started = `${formatShare(later.onTime)} of its jobs start within ${formatWait(goal.waitMs)}`;
  if (verdictOf(sizing) === 'missed-later') {
    return (
      `The fit meets the target on the earlier part, but misses it on the later part: ${started}. ` +
      'For more room, ask for a higher --percentile, or fit on a longer history.'
    );
  }
  if (later === baseline) return `No pool is needed. The target is met on the later part without one: ${started}.`;
  return (
    `The target is met on the later part: ${started}, for ${formatDollars(dollarsPerDay(later))} a day ` +
    `against ${formatDollars(dollarsPerDay(baseline))} with no pool.`
  );
}

/** Undefined if no pool meets the target, or none is needed. */
export function warmPoolOf({ chosen, owner, calendar }: Sizing): WarmPool | undefined {
  const schedule = chosen?.earlier.schedule;
  return schedule && !isEmpty(schedule) ? toWarmPool(schedule, owner, calendar.timeZone) : undefined;
}

/** It names the two other fields that the result rests on, because the module's defaults for them differ. */
export function terraformOf(sizing: Sizing): string | undefined {
  const { scope, maximumCount } = sizing;
  const warmPool = warmPoolOf(sizing);
  const maximum = maximumCount === Infinity ? '-1 (no maximum)' : maximumCount;
  const where =
    scope.type === 'Enterprise' ? `enterprise = "${slugOf(scope)}"` : `organization_runners = ${scope.type === 'Org'}`;
  const comment = `# For a pool in runner_config with ${where} and maximum_count = ${maximum}.`;
  return warmPool && `${comment}\n${renderWarmPool(warmPool)}`;
}

export function assumptionsOf({ assumptions, conditions, goal }: Sizing): Assumption[] {
  const { standbyStartSeconds, disk } = goal;
  const ofStandbys = [
    { text: `A standby starts in ${secondsRange(standbyStartSeconds)}.`, flag: '--standby-start-seconds' },
    {
      text: `While it is stopped, it costs ${formatNumber(disk.gb)} GB at ${formatPrice(disk.dollarsPerGbMonth)} a month.`,
      flag: '--disk-gb, --disk-rate',
    },
    { text: 'While it runs, it costs what any instance does, although it is never spot.', flag: '--no-standby' },
  ];
  return [
    ...describeAssumptions(assumptions, conditions.price),
    ...(goal.allowsStandby ? ofStandbys : []),
    ...Object.entries(conditions.settings).map(([name, value]) => ({ text: `${name}=${value}`, flag: '--set' })),
  ];
}

export function caveatsOf(sizing: Sizing): string[] {
  const { labelSets, calendar, owner, maximumCount, chosen, baseline, earlier, conditions } = sizing;
  const violations = [...new Set([chosen?.earlier, chosen?.later, baseline])].flatMap(
    (run) => run?.result.violations ?? [],
  );
  const hasPool = warmPoolOf(sizing) !== undefined;
  return [
    describeLabelSets(labelSets),
    hasPool && owner.startsWith(UNKNOWN_ACCOUNT) && 'Your files do not say whose the jobs are, so fill in the owner.',
    !calendar.weekendsApart && 'The earlier part is shorter than a week, so weekends get the same sizes as weekdays.',
    daysOf(sizing.later) < 1 &&
      'The later part is shorter than a day, so its cost a day is scaled up from those hours.',
    maximumCount < Infinity &&
      'The estimates ignore the maximum, so a cheaper or a faster setting may have been missed.',
    earlier.jobs.every(({ waitMs }) => waitMs === undefined) &&
      'Your files do not say when jobs were queued, so each arrives at its start, which can spread a burst out.',
    violations.length > 0 && `The replays broke ${counted(violations.length, 'promise')}; --json lists them.`,
    ...Object.entries(conditions.notModelled).map(([setting, reason]) => `${setting} is not modelled: ${reason}.`),
  ].filter((caveat) => typeof caveat === 'string');
}

export function describeLabelSets(labelSets: Sizing['labelSets']): string | undefined {
  if (labelSets.size < 2) return undefined;
  const named = [...labelSets]
    .sort(([, a], [, b]) => b - a)
    .slice(0, MOST_LABEL_SETS_NAMED)
    .map(([labels, count]) => `${formatNumber(count)} for [${labels}]`);
  return (
    `The jobs ask for ${labelSets.size} sets of labels, such as ${named.join(', ')}. ` +
    "They are sized as one pool; pick one pool's jobs with --label."
  );
}
