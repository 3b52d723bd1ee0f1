import type { Experiment, Run } from './experiment.js';
import { costInDollars } from './figures.js';

/** The figures at the top level are those of the last run, which for an incident has its protection on. */
export function experimentJson(experiment: Experiment, withTicks: boolean) {
  const { name, seed, settings, compare, runs, price, notModelled, recordedWaitSeconds } = experiment;
  function figuresOf({ result }: Run) {
    const { trace, assumptions: _, ...figures } = result;
    return { ...figures, costDollars: costInDollars(result, experiment), ...(withTicks && { ticks: trace?.ticks }) };
  }
  const last = runs.at(-1)!;
  return {
    scenario: name,
    seed,
    settings: compare ? { ...settings, [compare.name]: last.value } : settings,
    notModelled,
    assumptions: { ...last.result.assumptions, hourlyRate: price.dollarsPerHour, hourlyRateIsAssumed: price.assumed },
    ...figuresOf(last),
    recordedWaitSeconds,
    ...(compare && { compared: compare.name, runs: runs.map((run) => ({ value: run.value, ...figuresOf(run) })) }),
  };
}

export function incidentsJson(experiments: Experiment[], withTicks: boolean) {
  const incidents = experiments.map((experiment) => experimentJson(experiment, withTicks));
  const total = (figure: 'jobsKilled' | 'jobsStranded' | 'needlessBoots' | 'unavoidableBoots') =>
    incidents.reduce((sum, incident) => sum + incident[figure], 0);
  return {
    jobsKilled: total('jobsKilled'),
    jobsStranded: total('jobsStranded'),
    needlessBoots: total('needlessBoots'),
    unavoidableBoots: total('unavoidableBoots'),
    incidents,
  };
}
