import type { Tick } from '../../simulator/index.js';
import { clockTime, formatNumber } from '../format.js';
import { styled, type StyledText, type Terminal } from '../terminal.js';
import type { Experiment } from './experiment.js';
import { cellOf, figureTable, HARMS, type Cell } from './figures.js';
import { tickLog, type Detail } from './tick-log.js';
import { describeAssumptions, describeCaveats, type Assumption } from './wording.js';

const PROSE_WIDTH = 110;
const MAX_VIOLATIONS_SHOWN = 5;

const bold = (text: string) => styled('bold', text);
const coloured = ({ text, verdict }: Cell): StyledText =>
  styled(verdict && (verdict === 'bad' ? 'red' : 'green'), text);

export const wrap = (prose: string): string[] => prose.match(new RegExp(`\\S.{0,${PROSE_WIDTH}}(?=\\s|$)`, 'g')) ?? [];

export function printHeading({ name, scenario, seed, settings }: Experiment, terminal: Terminal): void {
  terminal.print(bold(scenario.title), styled('dim', `  (${name}, seed ${seed})`));
  for (const line of wrap(scenario.description)) terminal.print(line);
  for (const [setting, value] of Object.entries(settings)) terminal.print(`With ${setting}=${value}`);
  terminal.print();
}

export function printTicks({ runs }: Experiment, detail: Detail, terminal: Terminal): void {
  const ticksByRun = runs.map(({ result }) => result.trace!.ticks);
  const turningPoint = firstDifference(ticksByRun);
  for (const { label, result } of runs) {
    terminal.print('  ', bold(label));
    terminal.printTable(tickLog(result.trace!, detail), { indent: '    ' });
    const tick = result.trace!.ticks[turningPoint];
    if (tick) {
      terminal.print(styled('dim', `    The census of ${clockTime(tick.at)}, as the handler logs it:`));
      terminal.print('      ', styled('cyan', tick.census));
    }
    const harms = HARMS.flatMap((harm) => [', ', `${harm.label.toLowerCase()}: `, coloured(cellOf(harm, result))]);
    terminal.print('    => ', ...harms.slice(1));
    terminal.print();
  }
}

/** The index of the first tick at which the runs decided differently. If they never did, it is the first tick's. */
function firstDifference([first = [], ...others]: Tick[][]): number {
  const index = first.findIndex(({ census }, at) => others.some((ticks) => ticks[at]?.census !== census));
  return Math.max(0, index);
}

export function printFigures(experiment: Experiment, terminal: Terminal): void {
  const { headings, rows } = figureTable(experiment);
  const body = rows.map(({ label, isPartOfRowAbove, cells }) => [
    isPartOfRowAbove ? `  ${label}` : label,
    ...cells.map(coloured),
  ]);
  terminal.printTable([headings.map(bold), ...body], { rightFrom: 1 });

  const { runs, price } = experiment;
  printAssumptions(describeAssumptions(runs[0]!.result.assumptions, price), describeCaveats(experiment), terminal);
  printViolations(experiment, terminal);
}

export function printAssumptions(assumptions: Assumption[], caveats: string[], terminal: Terminal): void {
  terminal.print();
  terminal.print(bold('Assumptions'));
  terminal.printTable(
    assumptions.map(({ text, flag = '' }) => [text, styled('dim', flag)]),
    { indent: '  ' },
  );
  if (caveats.length > 0) terminal.print();
  for (const caveat of caveats) terminal.print(styled('yellow', caveat));
}

function printViolations({ runs }: Experiment, terminal: Terminal): void {
  for (const { label, result } of runs.filter((run) => run.result.violations.length > 0)) {
    terminal.print();
    terminal.print(bold(`Promises broken in the simulation of ${label}`));
    const shown = result.violations.slice(0, MAX_VIOLATIONS_SHOWN).map(({ checker, detail }) => [checker, detail]);
    terminal.printTable(shown, { indent: '  ' });
    const more = result.violations.length - shown.length;
    if (more > 0) terminal.print(`  and ${formatNumber(more)} more; --json lists them all`);
  }
}

/** One line for each incident, with each figure from its first run to its last. */
export function printSummary(experiments: Experiment[], terminal: Terminal): void {
  const headings = ['Incident', 'Protection', ...HARMS.map(({ label }) => label)];
  const rows = experiments.map(({ name, compare, runs }) => [
    name,
    compare ? `${compare.name}: ${compare.values.join(' -> ')}` : 'as set',
    ...HARMS.map((harm) => {
      const cells = runs.map(({ result }) => cellOf(harm, result));
      const harmed = cells.map(({ verdict }) => verdict === 'bad');
      const style = harmed.at(-1) ? 'red' : harmed.includes(true) ? 'green' : 'dim';
      return styled(style, cells.map(({ text }) => text).join(' -> '));
    }),
  ]);
  terminal.printTable([headings.map(bold), ...rows], { rightFrom: 2 });
}
