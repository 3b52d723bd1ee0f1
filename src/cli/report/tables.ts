// The tables and sentences that the terminal and the page share.
import { SECOND_MS } from '../../runtime/clock.js';
import { counted, formatDollars, formatDuration, formatGb, formatNumber } from '../format.js';
import { printableWithin } from '../terminal.js';
import { PHASES } from './phases.js';
import { minuteOf, type CostReport, type JobRow, type Row } from './report.js';

const LONGEST_NAME = 48;
const NOT_KNOWN = '-';

export const WHAT_IS_ESTIMATED =
  'Dollars are an estimate for the instances and stopped standbys alone, without other disks, traffic, tax or any discount that the rates lack.';

export interface Table {
  heading: string;
  rows: { name: string; row: Row }[];
  /** Says how many rows were left off, if any were. */
  rest: string | undefined;
}

export interface Column {
  heading: string;
  cell(row: Row): string;
}

export const formatHours = (hours: number): string =>
  hours > 0 && hours < 0.05
    ? '<0.1'
    : hours.toLocaleString('en-US', { minimumFractionDigits: 1, maximumFractionDigits: 1 });

export const formatWait = (seconds: number | undefined): string =>
  seconds === undefined ? NOT_KNOWN : formatDuration(seconds * SECOND_MS);

export function formatCost({ dollars, unpricedHours }: Row): string {
  if (dollars === null) return unpricedHours > 0 ? 'missing' : NOT_KNOWN;
  return `${formatDollars(dollars)}${unpricedHours > 0 ? ' + missing' : ''}`;
}

export const formatJobs = ({ jobs }: Row): string => (jobs === null ? NOT_KNOWN : formatNumber(jobs));

export const describePeriod = ({ from, to, instances }: CostReport): string =>
  `${minuteOf(from)} to ${minuteOf(to)} UTC, ${counted(instances, 'instance')}`;

export const phasesOf = ({ total }: CostReport) =>
  PHASES.filter((phase) => phase !== 'unknown' || total.hours.unknown > 0);

export function columnsOf(report: CostReport): Column[] {
  const unpriced: Column = { heading: 'Unpriced h', cell: (row) => formatHours(row.unpricedHours) };
  const standby: Column[] = [
    { heading: 'Standby h', cell: (row) => formatHours(row.standbyHours) },
    { heading: 'Standby disks', cell: (row) => formatDollars(row.standbyDollars) },
  ];
  return [
    { heading: 'Cost', cell: formatCost },
    ...(report.total.unpricedHours > 0 ? [unpriced] : []),
    { heading: 'Jobs', cell: formatJobs },
    ...phasesOf(report).map((phase) => ({
      heading: `${phase[0]!.toUpperCase()}${phase.slice(1)} h`,
      cell: ({ hours }: Row) =>
        phase === 'unknown' || report.ledger === 'read' ? formatHours(hours[phase]) : NOT_KNOWN,
    })),
    ...(report.total.standbyHours > 0 ? standby : []),
    ...(['p50', 'p90', 'p99'] as const).map((rank) => ({
      heading: `Wait ${rank}`,
      cell: (row: Row) => formatWait(row.waitSeconds?.[rank]),
    })),
  ];
}

const displayName = (name: string) => printableWithin(LONGEST_NAME, name);

const restOf = (rows: Row[], maxRows: number) =>
  rows.length > maxRows ? `and ${formatNumber(rows.length - maxRows)} more, in --csv and --json` : undefined;

export function tablesOf(report: CostReport, maxRows: number): Table[] {
  const table = (heading: string, rows: Row[], nameOf: (row: Row) => string): Table => ({
    heading,
    rows: rows.slice(0, maxRows).map((row) => ({ name: displayName(nameOf(row)), row })),
    rest: restOf(rows, maxRows),
  });
  const noJob = '(no known job)';
  return [
    table('Pool', report.pools, ({ pool }) => pool ?? '(unknown pool)'),
    table('Organisation', report.organisations, ({ organisation }) => organisation ?? '(unknown organisation)'),
    table('Repository', report.repositories, ({ repository }) => repository ?? noJob),
    table('Workflow', report.workflows, ({ repository, workflow }) =>
      repository ? `${repository}: ${workflow ?? '(unknown workflow)'}` : noJob,
    ),
  ];
}

function describeAdvice({ advice, runsOutOfMemory, runsOutOfDisk, savingDollars }: JobRow): string {
  switch (advice) {
    case 'more-memory':
      return `more memory: ${counted(runsOutOfMemory, 'run')} ran out`;
    case 'more-disk':
      return `more disk: ${counted(runsOutOfDisk, 'run')} ran out`;
    case 'more-cpus':
      return 'more CPUs may be faster';
    case 'half-the-size':
      return `half the size${savingDollars === null ? '' : ` saves ${formatDollars(savingDollars)}`}`;
    case null:
      return '';
  }
}

/** Undefined if no instance reported what its jobs used. */
export function usageTableOf({ usage }: CostReport, maxRows: number) {
  if (usage.length === 0) return undefined;
  return {
    headings: ['Job', 'Pool', 'Advice', 'Runs', 'Cost', 'CPU mean', 'CPU peak', 'Memory peak', 'Disk peak'],
    rows: usage
      .slice(0, maxRows)
      .map((row) => [
        displayName(`${row.repository}: ${row.workflow ?? '(unknown workflow)'} / ${row.job ?? '(unknown job)'}`),
        displayName(row.pool ?? '(unknown pool)'),
        describeAdvice(row),
        formatJobs(row),
        formatCost(row),
        `${row.cpuMeanPercent}%`,
        `${row.cpuPeakPercent}%`,
        `${formatGb(row.memoryPeakMb)}, ${row.memoryPeakPercent}%`,
        `${row.diskPeakPercent}%`,
      ]),
    rest: restOf(usage, maxRows),
    caveat: "Usage is as the jobs' own machines reported it. A saving assumes that the job takes no longer.",
  };
}
