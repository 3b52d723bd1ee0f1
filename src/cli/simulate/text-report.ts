import type { SimulationResult } from '../../simulator/index.js';
import { formatNumber } from '../format.js';
import { styled, type Span, type Terminal } from '../terminal.js';
import type { Experiment } from './experiment.js';
import { FIGURES, HARMS, type Figure } from './figures.js';
import { tickLog } from './tick-log.js';

const PROSE_WIDTH = 100;
const MOST_VIOLATIONS = 5;

function cell(figure: Figure, result: SimulationResult): Span {
  return styled(figure.isHarm && (figure.isHarm(result) ? 'red' : 'green'), figure.text(result));
}

export function printHeading({ name, scenario, seed, settings }: Experiment, terminal: Terminal): void {
  terminal.print(styled('bold', scenario.title), styled('dim', `  (${name}, seed ${seed})`));
  for (const [line] of scenario.description.matchAll(new RegExp(`\\S.{0,${PROSE_WIDTH}}(?=\\s|$)`, 'g'))) {
    terminal.print(line);
  }
  for (const [setting, value] of Object.entries(settings)) terminal.print(`With ${setting}=${value}`);
  terminal.print();
}

export function printTicks({ runs }: Experiment, inFull: boolean, terminal: Terminal): void {
  for (const { label, result } of runs) {
    terminal.print('  ', styled('bold', label));
    terminal.printTable(tickLog(result.trace!, inFull), { indent: '    ' });
    const harms = HARMS.flatMap((figure) => [', ', `${figure.label.toLowerCase()}: `, cell(figure, result)]);
    terminal.print('    => ', ...harms.slice(1));
    terminal.print();
  }
}

export function printFigures({ compared, runs }: Experiment, terminal: Terminal): void {
  const heading = compared ? [[compared, ...runs.map(({ value }) => value!)].map((text) => styled('bold', text))] : [];
  const rows = FIGURES.map((figure) => [figure.label, ...runs.map(({ result }) => cell(figure, result))]);
  terminal.printTable([...heading, ...rows], { rightFrom: 1 });

  for (const { label, result } of runs.filter((run) => run.result.violations.length > 0)) {
    terminal.print();
    terminal.print(styled('bold', `Broken promises in ${label}`));
    const shown = result.violations.slice(0, MOST_VIOLATIONS).map(({ checker, detail }) => [checker, detail]);
    terminal.printTable(shown, { indent: '  ' });
    const more = result.violations.length - shown.length;
    if (more > 0) terminal.print(`  and ${formatNumber(more)} more; --json lists them all`);
  }
}

/** One line an incident, with each figure from its first run to its last. */
export function printSummary(experiments: Experiment[], terminal: Terminal): void {
  const heading = ['Incident', 'Protection', ...HARMS.map(({ label }) => label)].map((text) => styled('bold', text));
  const rows = experiments.map(({ name, compared, runs }) => [
    name,
    compared ? `${compared}: ${runs.map(({ value }) => value).join(' -> ')}` : 'as set',
    ...HARMS.map((figure) => {
      const texts = runs.map(({ result }) => figure.text(result));
      const harmed = runs.map(({ result }) => figure.isHarm!(result));
      return styled(harmed.at(-1) ? 'red' : harmed.includes(true) ? 'green' : 'dim', texts.join(' -> '));
    }),
  ]);
  terminal.printTable([heading, ...rows], { rightFrom: 2 });
}
