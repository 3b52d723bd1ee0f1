import { styled, type StyledText, type Terminal } from '../terminal.js';
import type { CostReport, Row } from './report.js';
import { columnsOf, describePeriod, tablesOf, usageTableOf, WHAT_IS_ESTIMATED } from './tables.js';

const MAX_ROWS = 15;

export function printText(report: CostReport, terminal: Terminal): void {
  const columns = columnsOf(report);
  const headings = (first: string) =>
    [first, ...columns.map(({ heading }) => heading)].map((text) => styled('bold', text));
  const cells = (name: string, row: Row) => [name, ...columns.map((column) => column.cell(row))];
  const lines: StyledText[][] = [headings(''), cells('Total', report.total)];
  for (const { heading, rows, rest } of tablesOf(report, MAX_ROWS)) {
    if (rows.length > 0) lines.push([], headings(heading), ...rows.map(({ name, row }) => cells(name, row)));
    if (rest) lines.push([styled('dim', rest)]);
  }

  terminal.print(styled('bold', report.deployment), `: ${describePeriod(report)}`);
  terminal.print();
  terminal.printTable(lines, { rightFrom: 1 });
  terminal.print();
  const usage = usageTableOf(report, MAX_ROWS);
  if (usage) {
    terminal.printTable([usage.headings.map((text) => styled('bold', text)), ...usage.rows], { rightFrom: 3 });
    if (usage.rest) terminal.print(styled('dim', usage.rest));
    terminal.print(styled('dim', usage.caveat));
    terminal.print();
  }
  for (const note of report.notes) terminal.print(note);
  terminal.print(styled('dim', WHAT_IS_ESTIMATED));
}
