import { accessSync, constants, existsSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { historyScenario, INCIDENTS, SCENARIOS, type Scenario } from '../../simulator/index.js';
import { simulatedEnvironment } from '../../simulator/settings.js';
import { EXIT, UsageError, withFile, type ExitCode } from '../exit.js';
import { checkValues, splitAssignment } from '../settings/assignments.js';
import { didYouMean, suggest } from '../suggest.js';
import { styled, type Terminal } from '../terminal.js';
import { runExperiment, type Comparison, type Conditions, type Experiment } from './experiment.js';
import { readHistory } from './history-file.js';
import { describeLeftOut } from './history.js';
import { experimentJson, incidentsJson } from './json-report.js';
import { renderPage } from './page/page.js';
import { printFigures, printHeading, printSummary, printTicks } from './text-report.js';

export interface SimulateOptions {
  list?: boolean;
  seed: number;
  set?: string[];
  compare?: string;
  jobs?: string[];
  label?: string[];
  html?: string;
  ticks?: boolean;
  json?: boolean;
}

export async function runSimulation(
  name: string | undefined,
  options: SimulateOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.list) return listScenarios(options, terminal);
  const { html, json, ticks = false } = options;
  const conditions = readConditions(options, terminal);
  if (html !== undefined) checkPagePath(html, options.jobs);
  const chosen = await chooseScenario(name, options, terminal);

  const experiments: Experiment[] = [];
  for (const [key, scenario] of chosen ? [chosen] : Object.entries(INCIDENTS)) {
    const showTicks = ticks || (!json && key in INCIDENTS);
    const trace = showTicks || html !== undefined;
    const experiment = await runExperiment(key, scenario, { ...conditions, trace }, terminal);
    experiments.push(experiment);
    if (json) continue;
    printHeading(experiment, terminal);
    if (showTicks) printTicks(experiment, ticks, terminal);
    if (chosen) printFigures(experiment, terminal);
  }

  if (json) terminal.printJson(chosen ? experimentJson(experiments[0]!, ticks) : incidentsJson(experiments, ticks));
  else if (!chosen) {
    printSummary(experiments, terminal);
    terminal.print();
    terminal.print(styled('dim', 'The handlers are the real ones; EC2, SQS, SSM and GitHub are simulated.'));
    terminal.print(styled('dim', 'Next: runnerctl simulate busy-day --html day.html'));
  }
  if (html !== undefined) {
    withFile('write', html, () => writeFileSync(html, renderPage(experiments)));
    terminal.printError(`Wrote ${html}`);
  }
  return EXIT.ok;
}

function listScenarios({ json }: SimulateOptions, terminal: Terminal): ExitCode {
  const scenarios = Object.entries(SCENARIOS).map(([name, { title, description }]) => ({ name, title, description }));
  if (json) terminal.printJson({ scenarios });
  else terminal.printTable(scenarios.map(({ name, title }) => [styled('bold', name), title]));
  return EXIT.ok;
}

function readConditions(options: SimulateOptions, terminal: Terminal): Omit<Conditions, 'trace'> {
  const given = (options.set ?? []).map((assignment) => splitAssignment('--set', assignment));
  const settings = Object.fromEntries(given);
  const compare = options.compare === undefined ? undefined : readComparison(options.compare);
  if (compare && compare.name in settings) throw new UsageError(`${compare.name} is in both --set and --compare`);

  const all = [...given, ...(compare?.values.map((value): [string, string] => [compare.name, value]) ?? [])];
  checkValues(all);
  for (const [name, value] of new Map(all)) {
    if (simulatedEnvironment({ [name]: value })[name] !== value) terminal.warn(`the simulator sets its own ${name}`);
  }
  return { seed: options.seed, settings, compare };
}

/** A comma inside brackets belongs to a JSON value. */
function readComparison(assignment: string): Comparison {
  const [name, list] = splitAssignment('--compare', assignment);
  const parts = [''];
  let depth = 0;
  for (const character of list) {
    depth += Number('[{'.includes(character)) - Number(']}'.includes(character));
    if (character === ',' && depth === 0) parts.push('');
    else parts[parts.length - 1] += character;
  }
  const values = parts.map((part) => part.trim()).filter(Boolean);
  if (values.length < 2)
    throw new UsageError('--compare needs two values or more', `For one, use --set ${name}=VALUE.`);
  return { name, values };
}

/** Before the run, so that a typing mistake does not cost it. */
function checkPagePath(html: string, jobFiles: string[] = []): void {
  withFile('write', html, () => accessSync(dirname(html), constants.W_OK));
  if (!existsSync(html)) return;
  const same = jobFiles.find((path) => existsSync(path) && realpathSync(path) === realpathSync(html));
  if (same) throw new UsageError(`--html would overwrite the jobs in ${same}`);
}

async function chooseScenario(
  name: string | undefined,
  { jobs: paths, label }: SimulateOptions,
  terminal: Terminal,
): Promise<[string, Scenario] | undefined> {
  if (paths) {
    if (name !== undefined) throw new UsageError(`--jobs takes the place of a scenario, so leave out "${name}"`);
    const { jobs, leftOut } = await readHistory(paths, label);
    if (Object.keys(leftOut).length > 0) terminal.printError(`Jobs left out: ${describeLeftOut(leftOut)}`);
    return ['history', historyScenario(jobs)];
  }
  if (label) throw new UsageError('--label picks among the jobs of --jobs FILE');
  if (name === undefined) return undefined;
  if (Object.hasOwn(SCENARIOS, name)) return [name, SCENARIOS[name]!];
  const names = Object.keys(SCENARIOS);
  throw new UsageError(
    `there is no scenario "${name}"`,
    ...didYouMean(suggest(name, names)),
    `The scenarios are ${names.join(', ')}.`,
  );
}
