import type { Environment } from '../../settings/parse.js';
import {
  simulate,
  withAssumptions,
  type AdjustableAssumptions,
  type Scenario,
  type SimulationResult,
  type WaitSeconds,
} from '../../simulator/index.js';
import type { Terminal } from '../terminal.js';

export interface Comparison {
  name: string;
  values: string[];
}

/** What is simulated: a built-in scenario, or a team's own jobs. */
export interface Subject {
  name: string;
  scenario: Scenario;
  /** How long the team's jobs really waited, if their files say. */
  recordedWaitSeconds?: WaitSeconds;
}

/** What the user chose on the command line. */
export interface Conditions {
  seed: number;
  settings: Environment;
  compare: Comparison | undefined;
  assumptions: Partial<AdjustableAssumptions>;
  price: { dollarsPerHour: number; assumed: boolean };
  /** For each of the chosen settings that cannot affect a simulation, the reason. */
  notModelled: Record<string, string>;
}

export interface Run {
  /** The value of the compared setting. */
  value: string | undefined;
  label: string;
  result: SimulationResult;
}

/** One scenario, run with one seed for each value of the compared setting. */
export interface Experiment extends Subject, Conditions {
  runs: Run[];
}

export async function runExperiment(
  subject: Subject,
  conditions: Conditions,
  trace: boolean,
  terminal: Terminal,
): Promise<Experiment> {
  const { seed, settings } = conditions;
  const scenario = withAssumptions(subject.scenario, conditions.assumptions);
  // An incident compares its protection off and on, unless the user has set that protection.
  const ownComparison = scenario.compare && !(scenario.compare.name in settings) ? scenario.compare : undefined;
  const compare = conditions.compare ?? ownComparison;
  const runs: Run[] = [];
  for (const value of compare?.values ?? [undefined]) {
    const protection = conditions.compare ? '' : ` (protection ${runs.length === 0 ? 'off' : 'on'})`;
    const label = compare ? `${compare.name}=${value}${protection}` : subject.name;
    const result = await simulate(scenario, {
      seed,
      trace,
      settings: compare ? { ...settings, [compare.name]: value } : settings,
      onProgress: (done) => terminal.progress(`Simulating ${label}: ${Math.floor(done * 100)}%`),
    });
    runs.push({ value, label, result });
  }
  return { ...subject, ...conditions, compare, runs };
}
