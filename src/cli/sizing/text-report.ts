import { formatDollars } from '../format.js';
import { printAssumptions, wrap } from '../simulate/text-report.js';
import { styled, type Style, type Terminal } from '../terminal.js';
import { chartPoints, describePoint, formatWait, resultRows, waitHeading } from './figures.js';
import type { Sizing } from './sizing.js';
import {
  assumptionsOf,
  caveatsOf,
  CHART_NOTE,
  CHART_TITLE,
  describeParts,
  describeVerdict,
  terraformOf,
  titleOf,
  verdictOf,
} from './wording.js';

const LONGEST_BAR = 36;

export function printSizing(sizing: Sizing, terminal: Terminal): void {
  const printProse = (prose: string, style?: Style) => {
    for (const line of wrap(prose)) terminal.print(styled(style, line));
  };
  terminal.print(styled('bold', titleOf(sizing)), styled('dim', `  (seed ${sizing.conditions.seed})`));
  printProse(describeParts(sizing));
  terminal.print();
  printProse(describeVerdict(sizing), verdictOf(sizing) === 'met' ? 'green' : 'red');
  terminal.print();
  const [headings, ...rows] = resultRows(sizing);
  terminal.printTable([headings!.map((heading) => styled('bold', heading)), ...rows], { rightFrom: 1 });

  const terraform = terraformOf(sizing);
  if (terraform) for (const line of ['', ...terraform.split('\n')]) terminal.print(line);

  terminal.print();
  terminal.print(styled('bold', CHART_TITLE));
  printChart(sizing, terminal);
  printProse(CHART_NOTE, 'dim');
  printAssumptions(assumptionsOf(sizing), caveatsOf(sizing).flatMap(wrap), terminal);
}

function printChart(sizing: Sizing, terminal: Terminal): void {
  const points = chartPoints(sizing);
  const dearest = Math.max(...points.map(({ dollarsPerDay }) => dollarsPerDay)) || 1;
  const rows = points.map((point) => {
    const style = point.isChosen ? 'green' : point.source === 'estimated' ? 'dim' : undefined;
    const bar = (point.source === 'estimated' ? '-' : '#').repeat(
      Math.round((LONGEST_BAR * point.dollarsPerDay) / dearest),
    );
    return [formatWait(point.waitMs), formatDollars(point.dollarsPerDay), styled(style, bar), describePoint(point)];
  });
  terminal.printTable([[waitHeading(sizing), 'A day'], ...rows], { indent: '  ' });
}
