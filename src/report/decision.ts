import type { LogFields } from '../runtime/runtime.js';

/** What a handler decided about one instance, dispatch, job or token, in the form that every handler shares. */
export interface Decision<Reason extends string = string> {
  /** A stable code. */
  reason: Reason;
  /** What the census counts it as. A decision on the side, such as a removed registration, has none. */
  category?: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  /** The log line. */
  message: string;
  instanceId?: string;
  /** As `owner/repository#id`. */
  job?: string;
  error?: string;
  /** The other fields of the log line, such as the evidence. */
  details?: LogFields;
}

/** What a use case returns. `Detailed` is its own form of a decision, which holds all that it knew. */
export interface Report<Detailed, Result = undefined> {
  decisions: Detailed[];
  /** Counts that are published beside the census. */
  metrics?: Record<string, number>;
  /** Metrics with dimensions and a switch of their own, which the use case has already heeded. */
  otherMetrics?: { counts: Record<string, number>; dimensions: Record<string, string> }[];
  /** Decisions that the census does not count. */
  sideDecisions?: Decision[];
  /** Why the handler could not do its job. The invocation then fails, after it has reported. */
  failure?: string;
  /** What the invocation returns. Without one, it returns the census. */
  result?: Result;
}

export interface CensusFormat {
  /** What is counted, as the log line calls it. */
  noun: string;
  metricPrefix: string;
  categories: readonly string[];
}

/** How one handler's decisions are reported. */
export interface ReportFormat<Detailed, Reason extends string = string> {
  /** A handler that takes one event at a time has none. */
  census?: CensusFormat;
  /** With `applied` false, the decision was not carried out, and is worded as what would have happened. */
  describe(decision: Detailed, applied: boolean): Decision<Reason>;
}

/** `evaluated`, and counts by category that add up to it. */
export type CensusCounts = Record<string, number>;
