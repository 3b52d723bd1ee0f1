import { stringify } from 'csv-stringify/sync';
import { printable } from '../terminal.js';
import { PHASES } from './phases.js';
import type { CostReport, Row } from './report.js';

const WAITS = ['p50', 'p90', 'p99', 'max'] as const;
const FIRST_COLUMNS = ['group', 'pool', 'repository', 'workflow', 'jobs', 'dollars', 'unpriced_hours'];
const HEADER = [
  ...FIRST_COLUMNS,
  ...PHASES.map((phase) => `${phase}_hours`),
  ...WAITS.map((rank) => `wait_${rank}_seconds`),
  'standby_hours',
  'standby_dollars',
];

/** A figure that is not known is an empty cell. */
export function renderCsv({ total, pools, repositories, workflows }: CostReport): string {
  const groups: Record<string, Row[]> = { total: [total], pool: pools, repository: repositories, workflow: workflows };
  const records = Object.entries(groups).flatMap(([group, rows]) =>
    rows.map((row) => [
      group,
      // Spreadsheets can trim a cell before they look for a formula, so a space must not hide one from the escaping.
      ...[row.pool, row.repository, row.workflow].map((name) => (name ? printable(name).trim() : null)),
      row.jobs,
      row.dollars,
      row.unpricedHours,
      ...PHASES.map((phase) => row.hours[phase]),
      ...WAITS.map((rank) => row.waitSeconds?.[rank]),
      row.standbyHours,
      row.standbyDollars,
    ]),
  );
  return stringify([HEADER, ...records], { escape_formulas: true, quoted_match: /[^\w./-]/ });
}
