// The finished report. It is the JSON output, and the other formats show the same figures.
import { HOUR_MS } from '../../runtime/clock.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { waitPercentiles, type WaitSeconds } from '../../simulator/time-figures.js';
import { ASSUMED_DISK_PRICE } from '../disk-cost.js';
import { counted, formatNumber } from '../format.js';
import { bakeNotes, type BakeCost } from './bakes.js';
import type { Gaps } from './history.js';
import { summarise, type UsageSummary } from './job-usage.js';
import { PHASES, type Phase } from './phases.js';
import type { Gathered } from './sources.js';
import type { Names, Sum, Tally } from './tally.js';

export interface Row extends Names {
  /** Those that started in the period. It is null without a ledger. */
  jobs: number | null;
  /** The cost of the hours that have a price, with `standbyDollars`. It is null if none has. */
  dollars: number | null;
  unpricedHours: number;
  hours: Record<Phase, number>;
  /** The hours for which standbys were stopped, which are not in `hours`, and what their disks cost in that time. */
  standbyHours: number;
  standbyDollars: number;
  waitSeconds: WaitSeconds | null;
}

export interface JobRow extends Row, UsageSummary {
  /** What these runs would have cost less on half the machine, had they taken no longer. It is null with other advice. */
  savingDollars: number | null;
}

export interface CostReport {
  deployment: string;
  from: string;
  to: string;
  ledger: Gathered['ledger'];
  instances: number;
  total: Row;
  pools: Row[];
  organisations: Row[];
  repositories: Row[];
  workflows: Row[];
  /** The runs that were measured, so these do not add up to the total. Jobs that have advice come first. */
  usage: JobRow[];
  /** It is not in the total. */
  baking: BakeCost[];
  missingPrices: { reason: string; hours: number }[];
  gaps: Gaps;
  /** The gaps and the missing prices, as sentences. */
  notes: string[];
  /** What could not be read. */
  problems: string[];
}

/** Each follows the count of its instances or jobs. */
const GAP_NOTES: Record<keyof Gaps, [noun: string, consequence: string]> = {
  instancesWithoutEnd: ['instance', 'with no recorded end: counted until the last sign of life, which is too little'],
  instancesWithoutRecord: ['instance', 'with no record in the ledger: time outside known jobs counts as unknown'],
  instancesWithUnknownJobs: [
    'instance',
    'that may have run unrecorded jobs: time outside known jobs counts as unknown',
  ],
  standbysWithoutDiskSize: ['standby', 'with no recorded disk size: the disk is not in the cost'],
  jobsWithoutEnd: ['job', "with no recorded end: the time until the next job or the instance's end counts as unknown"],
  jobsWithoutStart: ['job', 'with no recorded start: left out'],
  jobsWithoutWait: ['job', 'known only from an instance: no wait and no workflow'],
  jobsOnOtherRunners: ['job', 'on runners whose names hold no instance id: left out'],
  jobsStillQueued: ['job', 'still queued: not in the waits'],
};

const WITHOUT_LEDGER =
  'With no ledger to read, this comes from EC2, its tags and any logs that are still kept. Job counts, waits, ' +
  'workflows and the split of hours are unknown, and hours go to the repository that an instance was launched for.';

/** Six places keep a second, and a small instance's price for it, from rounding to zero. */
const rounded = (value: number) => Math.round(value * 1e6) / 1e6;
const toHours = (ms: number) => rounded(ms / HOUR_MS);

export const totalHours = ({ hours }: Row): number => PHASES.reduce((sum, phase) => sum + hours[phase], 0);

export const minuteOf = (isoTime: string): string => isoTime.slice(0, 16).replace('T', ' ');

export function createReport(
  deployment: string,
  sources: Omit<Gathered, 'histories'>,
  tally: Tally,
  baking: BakeCost[] = [],
): CostReport {
  const hasLedger = sources.ledger === 'read';
  const toRow = ({ names, jobs, dollars, pricedMs, unpricedMs, ms, standbyMs, standbyDollars, waitsMs }: Sum): Row => ({
    ...names,
    jobs: hasLedger ? jobs : null,
    dollars: pricedMs > 0 || standbyDollars > 0 ? rounded(dollars + standbyDollars) : null,
    unpricedHours: toHours(unpricedMs),
    hours: Object.fromEntries(PHASES.map((phase) => [phase, toHours(ms[phase])])) as Row['hours'],
    standbyHours: toHours(standbyMs),
    standbyDollars: rounded(standbyDollars),
    waitSeconds: waitsMs.length > 0 ? waitPercentiles(waitsMs) : null,
  });
  // Where prices are missing, dollars would rank a large unpriced row last, so hours decide.
  const size = (row: Row) => (tally.total.unpricedMs > 0 ? totalHours(row) : (row.dollars ?? 0));
  const rowsOf = (group: Map<string, Sum>) => [...group.values()].map(toRow).sort((a, b) => size(b) - size(a));
  function toJobRow(sum: Sum): JobRow {
    const used = summarise(sum.usage);
    // Within a family, the price goes with the size.
    const isSaving = used.advice === 'half-the-size' && sum.unpricedMs === 0;
    return { ...toRow(sum), ...used, savingDollars: isSaving ? rounded(sum.dollars / 2) : null };
  }
  const urgency = ({ advice }: JobRow) => (advice === null ? 0 : advice === 'half-the-size' ? 1 : 2);
  const missingPrices = [...tally.unpricedMs]
    .map(([reason, ms]) => ({ reason, hours: toHours(ms) }))
    .sort((a, b) => b.hours - a.hours);

  return {
    deployment,
    from: toIsoTime(tally.period.from),
    to: toIsoTime(tally.period.to),
    ledger: sources.ledger,
    instances: tally.instances,
    total: toRow(tally.total),
    pools: rowsOf(tally.pools),
    organisations: rowsOf(tally.organisations),
    repositories: rowsOf(tally.repositories),
    workflows: rowsOf(tally.workflows),
    usage: [...tally.measuredJobs.values()].map(toJobRow).sort((a, b) => urgency(b) - urgency(a) || size(b) - size(a)),
    baking,
    missingPrices,
    gaps: tally.gaps,
    notes: [
      ...coverageNotes(sources, tally),
      ...priceNotes(missingPrices),
      ...diskNotes(tally),
      ...bakeNotes(baking),
      ...gapNotes(tally.gaps, hasLedger),
    ],
    problems: sources.problems,
  };
}

function coverageNotes({ ledger, firstLaunchAt, wholeFrom }: Omit<Gathered, 'histories'>, { period }: Tally): string[] {
  if (ledger !== 'read') return [WITHOUT_LEDGER];
  if (wholeFrom > period.from) {
    return [
      `What ended before ${minuteOf(toIsoTime(wholeFrom))} may have expired unarchived, so the figures may be too low.`,
    ];
  }
  if (firstLaunchAt === undefined) return ['The ledger has no record of any instance.'];
  if (firstLaunchAt <= period.from) return [];
  return [`The ledger's first launch was at ${minuteOf(toIsoTime(firstLaunchAt))}. What ended before it is not known.`];
}

function priceNotes(missingPrices: CostReport['missingPrices']): string[] {
  const notes = missingPrices.map(
    ({ reason, hours }) => `No price for ${hours < 0.01 ? 'under 0.01' : formatNumber(hours)} h: ${reason}.`,
  );
  return notes.length > 0 ? [...notes, 'Give the missing prices with --hourly-rate.'] : [];
}

function diskNotes({ total, diskPrice }: Tally): string[] {
  if (total.standbyDollars === 0 || diskPrice !== undefined) return [];
  return [`AWS gave no price for the standbys' disks, so $${ASSUMED_DISK_PRICE} for a GB-month is assumed.`];
}

function gapNotes(gaps: Gaps, hasLedger: boolean): string[] {
  // Without a ledger, one note has said all the rest.
  const names = hasLedger ? (Object.keys(GAP_NOTES) as (keyof Gaps)[]) : (['instancesWithoutEnd'] as const);
  return names
    .filter((name) => gaps[name] > 0)
    .map((name) => `${counted(gaps[name], GAP_NOTES[name][0])} ${GAP_NOTES[name][1]}.`);
}
