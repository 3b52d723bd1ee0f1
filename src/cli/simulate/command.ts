import { existsSync, realpathSync } from 'node:fs';
import { historyScenario, INCIDENTS, SCENARIOS, waitPercentiles } from '../../simulator/index.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { checkWritable, writePage } from '../page/file.js';
import { checkNoGoal, readGoal, type GoalOptions } from '../sizing/goal.js';
import { sizingJson } from '../sizing/json-report.js';
import { renderSizingPage } from '../sizing/page.js';
import { findSizes } from '../sizing/sizing.js';
import { printSizing } from '../sizing/text-report.js';
import { describeLabelSets } from '../sizing/wording.js';
import { didYouMean, suggest } from '../suggest.js';
import { styled, type Terminal } from '../terminal.js';
import { readConditions, type ConditionOptions } from './conditions.js';
import { runExperiment, type Conditions, type Experiment, type Subject } from './experiment.js';
import { readHistory } from './history-file.js';
import { describeLeftOut, type History } from './history.js';
import { HOW_TO_SAVE } from './job-record.js';
import { experimentJson, incidentsJson } from './json-report.js';
import { renderPage } from './page/page.js';
import { printFigures, printHeading, printSummary, printTicks } from './text-report.js';
import { WHAT_IS_REAL } from './wording.js';

export interface SimulateOptions extends ConditionOptions, GoalOptions {
  list?: boolean;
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
  const conditions = readConditions(options);
  for (const [setting, reason] of Object.entries(conditions.notModelled)) {
    terminal.warn(`${setting} is not modelled: ${reason}`);
  }
  if (html !== undefined) checkPagePath(html, options.jobs);
  const { targetWait } = options;
  if (targetWait !== undefined) return sizePool(name, { ...options, targetWait }, conditions, terminal);
  checkNoGoal(options);
  const chosen = await chooseSubject(name, options, terminal);
  const subjects = chosen ? [chosen] : Object.entries(INCIDENTS).map(([key, scenario]) => ({ name: key, scenario }));

  const experiments: Experiment[] = [];
  for (const subject of subjects) {
    const trace = ticks || html !== undefined || subject.name in INCIDENTS;
    experiments.push(await runExperiment(subject, conditions, trace, terminal));
  }

  if (json) terminal.printJson(chosen ? experimentJson(experiments[0]!, ticks) : incidentsJson(experiments, ticks));
  else if (chosen) printExperiment(experiments[0]!, ticks, terminal);
  else printIncidents(experiments, ticks, terminal);
  if (html !== undefined) writePage(html, renderPage(experiments), terminal);
  return EXIT.ok;
}

async function sizePool(
  name: string | undefined,
  options: SimulateOptions & { targetWait: string },
  conditions: Conditions,
  terminal: Terminal,
): Promise<ExitCode> {
  const goal = readGoal(options);
  if ('ENABLE_STANDBY' in conditions.settings) {
    throw new UsageError('--target-wait sets ENABLE_STANDBY itself', 'To do without standbys, use --no-standby.');
  }
  const history = await readJobs(name, options, terminal);
  if (!history) throw new UsageError('--target-wait needs your own jobs, in --jobs FILE', HOW_TO_SAVE);
  // It is among the result's caveats too, but this spares a wait for the wrong answer.
  const mixedLabels = describeLabelSets(history.labelSets);
  if (mixedLabels) terminal.warn(mixedLabels);
  const sizing = await findSizes(history, goal, conditions, terminal);
  if (options.json) terminal.printJson(sizingJson(sizing));
  else printSizing(sizing, terminal);
  if (options.html !== undefined) writePage(options.html, renderSizingPage(sizing), terminal);
  return EXIT.ok;
}

function printExperiment(experiment: Experiment, allTicks: boolean, terminal: Terminal): void {
  printHeading(experiment, terminal);
  if (allTicks || experiment.name in INCIDENTS) printTicks(experiment, allTicks ? 'full' : 'brief', terminal);
  printFigures(experiment, terminal);
}

/** The table of all the incidents, and then the story of the first. With `allTicks`, the story of each. */
function printIncidents(experiments: Experiment[], allTicks: boolean, terminal: Terminal): void {
  printSummary(experiments, terminal);
  terminal.print(styled('dim', WHAT_IS_REAL));
  terminal.print();
  for (const experiment of allTicks ? experiments : experiments.slice(0, 1)) {
    printHeading(experiment, terminal);
    printTicks(experiment, allTicks ? 'full' : 'scale-down', terminal);
  }
  terminal.print(styled('dim', 'Another incident:  npx runnerctl simulate stuck-flag'));
  terminal.print(styled('dim', 'A day, as a page:  npx runnerctl simulate busy-day --html day.html'));
}

function listScenarios({ json }: SimulateOptions, terminal: Terminal): ExitCode {
  const scenarios = Object.entries(SCENARIOS).map(([name, { title, description }]) => ({ name, title, description }));
  if (json) terminal.printJson({ scenarios });
  else terminal.printTable(scenarios.map(({ name, title }) => [styled('bold', name), title]));
  return EXIT.ok;
}

function checkPagePath(html: string, jobFiles: string[] = []): void {
  checkWritable(html);
  if (!existsSync(html)) return;
  const same = jobFiles.find((path) => existsSync(path) && realpathSync(path) === realpathSync(html));
  if (same) throw new UsageError(`--html would overwrite the jobs in ${same}`);
}

async function readJobs(
  name: string | undefined,
  { jobs: paths, label }: SimulateOptions,
  terminal: Terminal,
): Promise<History | undefined> {
  if (!paths) return undefined;
  if (name !== undefined) throw new UsageError(`--jobs takes the place of a scenario, so leave out "${name}"`);
  const history = await readHistory(paths, label);
  if (Object.keys(history.leftOut).length > 0)
    terminal.printError(`Jobs left out: ${describeLeftOut(history.leftOut)}`);
  return history;
}

async function chooseSubject(
  name: string | undefined,
  options: SimulateOptions,
  terminal: Terminal,
): Promise<Subject | undefined> {
  const jobs = (await readJobs(name, options, terminal))?.jobs;
  if (jobs) {
    const waitsMs = jobs.flatMap(({ waitMs }) => waitMs ?? []);
    const recordedWaitSeconds = waitsMs.length > 0 ? waitPercentiles(waitsMs) : undefined;
    return { name: 'history', scenario: historyScenario(jobs), recordedWaitSeconds };
  }
  if (options.label) throw new UsageError('--label picks among the jobs of --jobs FILE');
  if (name === undefined) return undefined;
  if (Object.hasOwn(SCENARIOS, name)) return { name, scenario: SCENARIOS[name]! };
  const names = Object.keys(SCENARIOS);
  throw new UsageError(
    `there is no scenario "${name}"`,
    ...didYouMean(suggest(name, names)),
    `The scenarios are ${names.join(', ')}.`,
  );
}
