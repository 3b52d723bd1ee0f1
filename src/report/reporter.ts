// The one place where decisions become log lines, the census and metrics.
import { messageOf } from '../runtime/failure.js';
import type { LogFields, Logger, Runtime } from '../runtime/runtime.js';
import type { CommonSettings } from '../settings/handlers.js';
import type { CensusCounts, CensusFormat, Decision, Report, ReportFormat } from './decision.js';

/** An invocation's report, as it was written. */
export interface WrittenReport {
  decisions: Decision[];
  census?: { counts: CensusCounts; line: string };
  failure?: string;
}

export function writeReport<Detailed>(
  { log, metrics }: Pick<Runtime, 'log' | 'metrics'>,
  settings: Pick<CommonSettings, 'environment' | 'metrics' | 'dryRun'>,
  format: ReportFormat<Detailed>,
  report: Report<Detailed, unknown>,
): WrittenReport {
  const counted = report.decisions.map((decision) => format.describe(decision, !settings.dryRun));
  const decisions = [...(report.sideDecisions ?? []), ...counted];
  for (const { level, message, reason, instanceId, job, error, details } of decisions) {
    log[level](message, { instanceId, job, reason, ...details, error, dryRun: settings.dryRun || undefined });
  }
  const census = format.census && logCensus(log, format.census, counted, { dryRun: settings.dryRun });

  for (const other of report.otherMetrics ?? []) metrics.publish(other.counts, other.dimensions);
  if (settings.metrics) {
    const counts = { ...(census && censusMetrics(format.census!, census.counts)), ...report.metrics };
    if (Object.keys(counts).length > 0) metrics.publish(counts, { Environment: settings.environment });
  }

  if (report.failure) log.error(report.failure, {});
  return { decisions, census, failure: report.failure };
}

/** For an invocation that a bad setting or a bug has ended. It still owes its census. */
export function reportCrash(log: Logger, census: CensusFormat | undefined, error: unknown): void {
  if (census) logCensus(log, census, []);
  log.error(messageOf(error), { stack: error instanceof Error ? error.stack : undefined });
}

/** Every report needs the same few names, so each is worked out once. */
const camelCased = new Map<string, string>();

function camelCase(text: string): string {
  let name = camelCased.get(text);
  if (name === undefined) {
    name = text.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
    camelCased.set(text, name);
  }
  return name;
}

const censusMetrics = ({ metricPrefix }: CensusFormat, counts: CensusCounts) =>
  Object.fromEntries(Object.entries(counts).map(([name, count]) => [camelCase(`${metricPrefix}-${name}`), count]));

function logCensus(log: Logger, { noun, categories }: CensusFormat, decisions: Decision[], extra: LogFields = {}) {
  const counts: CensusCounts = { evaluated: decisions.length };
  for (const category of categories) counts[category] = 0;
  for (const { category } of decisions) counts[category!]! += 1;

  const fields: LogFields = { evaluated: decisions.length, ...extra };
  for (const category of categories) fields[camelCase(category)] = counts[category];
  const line = `evaluated ${decisions.length} ${noun}: ${categories.map((name) => `${name}=${counts[name]}`).join(' ')}`;
  if (log.census) log.census(line, fields);
  else log.info(line, fields);
  return { counts, line };
}
