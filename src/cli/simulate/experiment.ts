import type { Environment } from '../../settings/parse.js';
import { simulate, type Scenario, type SimulationResult } from '../../simulator/index.js';
import type { Terminal } from '../terminal.js';

export interface Comparison {
  name: string;
  values: string[];
}

export interface Conditions {
  seed: number;
  settings: Record<string, string>;
  compare: Comparison | undefined;
  trace: boolean;
}

export interface Run {
  /** Of the compared setting. */
  value: string | undefined;
  label: string;
  result: SimulationResult;
}

/** One scenario, run on one seed for each value of a setting. */
export interface Experiment {
  name: string;
  scenario: Scenario;
  seed: number;
  settings: Environment;
  compared: string | undefined;
  runs: Run[];
}

export async function runExperiment(
  name: string,
  scenario: Scenario,
  { seed, settings, compare, trace }: Conditions,
  terminal: Terminal,
): Promise<Experiment> {
  // Whoever sets the protection themselves wants that one run.
  const comparison = compare ?? (scenario.compare && scenario.compare.name in settings ? undefined : scenario.compare);
  const runs: Run[] = [];
  for (const value of comparison?.values ?? [undefined]) {
    const protection = compare ? '' : ` (protection ${runs.length === 0 ? 'off' : 'on'})`;
    const label = comparison ? `${comparison.name}=${value}${protection}` : name;
    const result = await simulate(scenario, {
      seed,
      trace,
      settings: comparison ? { ...settings, [comparison.name]: value } : settings,
      onProgress: (done) => terminal.progress(`Simulating ${label}: ${Math.floor(done * 100)}%`),
    });
    runs.push({ value, label, result });
  }
  return { name, scenario, seed, settings, compared: comparison?.name, runs };
}
