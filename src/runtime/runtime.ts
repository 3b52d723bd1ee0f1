import type { Clock } from './clock.js';

export type LogFields = Record<string, unknown>;

/** A Powertools logger fits, and so does `console`. */
export interface Logger {
  debug(message: string, fields: LogFields): void;
  info(message: string, fields: LogFields): void;
  warn(message: string, fields: LogFields): void;
  error(message: string, fields: LogFields): void;
  /** Writes the census whatever the log level is. A logger without this method gets the census through `info`. */
  census?(message: string, fields: LogFields): void;
}

export interface Metrics {
  /** Publishes values that share their dimensions. Each is a count, unless its name ends in `Seconds`. */
  publish(counts: Record<string, number>, dimensions: Record<string, string>): void;
}

/** All that a use case needs besides its ports. */
export interface Runtime {
  clock: Clock;
  /** In [0, 1). */
  random: () => number;
  log: Logger;
  metrics: Metrics;
  /** The X-Ray root id of the current invocation, when tracing. */
  traceId?: () => string | undefined;
}

const ignore = () => {};

export const SILENT_LOGGER = { debug: ignore, info: ignore, warn: ignore, error: ignore } satisfies Logger;
export const NO_METRICS: Metrics = { publish: ignore };
