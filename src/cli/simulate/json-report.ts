import type { Experiment, Run } from './experiment.js';

function figuresOf({ result: { trace, ...figures } }: Run, withTicks: boolean) {
  return withTicks ? { ...figures, ticks: trace?.ticks } : figures;
}

/** The figures at the top level are those of the last run, which for an incident has its protection on. */
export function experimentJson({ name, seed, settings, compared, runs }: Experiment, withTicks: boolean) {
  return {
    scenario: name,
    seed,
    settings: compared ? { ...settings, [compared]: runs.at(-1)!.value } : settings,
    ...figuresOf(runs.at(-1)!, withTicks),
    ...(compared && { compared, runs: runs.map((run) => ({ value: run.value, ...figuresOf(run, withTicks) })) }),
  };
}

export function incidentsJson(experiments: Experiment[], withTicks: boolean) {
  const incidents = experiments.map((experiment) => experimentJson(experiment, withTicks));
  const total = (figure: 'jobsKilled' | 'jobsStranded' | 'needlessBoots') =>
    incidents.reduce((sum, incident) => sum + incident[figure], 0);
  return {
    jobsKilled: total('jobsKilled'),
    jobsStranded: total('jobsStranded'),
    needlessBoots: total('needlessBoots'),
    incidents,
  };
}
