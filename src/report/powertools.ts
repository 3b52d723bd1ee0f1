import { Logger, LogLevelThreshold } from '@aws-lambda-powertools/logger';
import { Metrics as Emf, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { LogFields, Metrics } from '../runtime/runtime.js';
import { billedSeries, type Series } from './series.js';

const LEVELS = {
  silly: 'DEBUG',
  // Not TRACE, at which Powertools prints a stack with every line.
  trace: 'DEBUG',
  debug: 'DEBUG',
  info: 'INFO',
  warn: 'WARN',
  error: 'ERROR',
  fatal: 'CRITICAL',
  critical: 'CRITICAL',
  silent: 'SILENT',
} as const;

class JsonLogger extends Logger {
  /** The census is what tells "found nothing" from "never ran", so only the level `silent` suppresses it. */
  census(message: string, fields: LogFields): void {
    if (this.level === LogLevelThreshold.SILENT) return;
    this.printLog(LogLevelThreshold.INFO, this.createAndPopulateLogItem(LogLevelThreshold.INFO, message, [fields]));
  }
}

export const jsonLogger = (settings: { logLevel: keyof typeof LEVELS; serviceName: string }): JsonLogger =>
  new JsonLogger({ logLevel: LEVELS[settings.logLevel], serviceName: settings.serviceName });

const unitOf = (name: string) => (name.endsWith('Seconds') ? MetricUnit.Seconds : MetricUnit.Count);

/** Embedded metric format on stdout, which needs no IAM right. */
export function emfMetrics(settings: {
  metricsNamespace: string;
  metricsDeployment: string | undefined;
  serviceName: string;
}): Metrics {
  function write({ values, dimensions: { service = settings.serviceName, ...dimensions } }: Series): void {
    const emf = new Emf({ namespace: settings.metricsNamespace, serviceName: service });
    for (const [name, value] of Object.entries(dimensions)) emf.addDimension(name, value);
    for (const [name, value] of Object.entries(values)) emf.addMetric(name, unitOf(name), value);
    emf.publishStoredMetrics();
  }
  return {
    publish: (values, dimensions) => billedSeries({ values, dimensions }, settings.metricsDeployment).forEach(write),
  };
}
