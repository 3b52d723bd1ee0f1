import { stringify } from 'csv-stringify/sync';
import { printable } from '../terminal.js';
import { PHASES } from './phases.js';
import type { CostReport, JobRow, Row } from './report.js';

const WAITS = ['p50', 'p90', 'p99', 'max'] as const;
const FIRST_COLUMNS = ['group', 'pool', 'repository', 'workflow', 'jobs', 'dollars', 'unpriced_hours'];
/** Only the group `job` has these. */
const USAGE_COLUMNS = {
  cpu_mean_percent: 'cpuMeanPercent',
  cpu_peak_percent: 'cpuPeakPercent',
  memory_peak_percent: 'memoryPeakPercent',
  memory_peak_mb: 'memoryPeakMb',
  disk_peak_percent: 'diskPeakPercent',
  oom_kills: 'oomKills',
  advice: 'advice',
  saving_dollars: 'savingDollars',
} as const;
const HEADER = [
  ...FIRST_COLUMNS,
  ...PHASES.map((phase) => `${phase}_hours`),
  ...WAITS.map((rank) => `wait_${rank}_seconds`),
  'standby_hours',
  'standby_dollars',
  'organisation',
  'job',
  ...Object.keys(USAGE_COLUMNS),
];

/** Spreadsheets can trim a cell before they look for a formula, so a space must not hide one from the escaping. */
const textCell = (name: string | null | undefined) => (name ? printable(name).trim() : null);

/** A figure that is not known is an empty cell. */
export function renderCsv({ total, pools, organisations, repositories, workflows, usage }: CostReport): string {
  const groups: Record<string, (Row & Partial<JobRow>)[]> = {
    total: [total],
    pool: pools,
    organisation: organisations,
    repository: repositories,
    workflow: workflows,
    job: usage,
  };
  const records = Object.entries(groups).flatMap(([group, rows]) =>
    rows.map((row) => [
      group,
      ...[row.pool, row.repository, row.workflow].map(textCell),
      row.jobs,
      row.dollars,
      row.unpricedHours,
      ...PHASES.map((phase) => row.hours[phase]),
      ...WAITS.map((rank) => row.waitSeconds?.[rank]),
      row.standbyHours,
      row.standbyDollars,
      ...[row.organisation, row.job].map(textCell),
      ...Object.values(USAGE_COLUMNS).map((field) => row[field]),
    ]),
  );
  return stringify([HEADER, ...records], { escape_formulas: true, quoted_match: /[^\w./-]/ });
}
