import type { LogFields, Logger, Runtime } from './runtime.js';

export interface CensusForm<Category extends string> {
  /** What is counted, as the log line calls it. */
  noun: string;
  metricPrefix: string;
  categories: readonly Category[];
}

export type Census<Category extends string> = Record<Category | 'evaluated', number>;

const camelCase = (text: string) =>
  text.includes('-') ? text.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()) : text;

/** Logs counts that add up to the number of outcomes. */
export function logCensus<Category extends string>(
  log: Logger,
  form: CensusForm<Category>,
  outcomes: readonly Category[],
  dryRun?: boolean,
): Census<Category> {
  const census = { evaluated: outcomes.length } as Census<Category>;
  for (const category of form.categories) census[category] = 0;
  for (const category of outcomes) census[category] += 1;

  const fields: LogFields = { evaluated: outcomes.length, dryRun };
  for (const category of form.categories) fields[camelCase(category)] = census[category];
  const counts = form.categories.map((category) => `${category}=${census[category]}`).join(' ');
  const message = `evaluated ${outcomes.length} ${form.noun}: ${counts}`;
  if (log.census) log.census(message, fields);
  else log.info(message, fields);
  return census;
}

/** Logs the census, and publishes it with the handler's other counts if metrics are on. */
export function reportCensus<Category extends string>(
  { log, metrics }: Pick<Runtime, 'log' | 'metrics'>,
  settings: { environment: string; metrics: boolean; dryRun: boolean },
  form: CensusForm<Category>,
  outcomes: readonly Category[],
  otherMetrics: Record<string, number> = {},
): Census<Category> {
  const census = logCensus(log, form, outcomes, settings.dryRun);
  if (settings.metrics) {
    const named = Object.entries(census).map(([name, count]) => [camelCase(`${form.metricPrefix}-${name}`), count]);
    metrics.publish({ ...Object.fromEntries(named), ...otherMetrics }, { Environment: settings.environment });
  }
  return census;
}
