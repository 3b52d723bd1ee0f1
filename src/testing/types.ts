// The public types of the test fleet. None of them refers to the simulator, which is free to change.
import type { QueueEvent } from '../fleet/dispatch.js';
import type { Logger } from '../runtime/runtime.js';
import type { Environment } from '../settings/parse.js';
import type { ControlPlane, HandlerDecision, InvocationContext } from '../wiring/control-plane.js';

export interface TestFleetOptions {
  /** Variables of the settings reference. None is required, and the names of AWS resources are ignored. */
  settings?: Environment;
  /** The clock's first reading. The default is noon UTC on 5 January 2026. */
  startAt?: Date | number;
  /** The default discards the handlers' log. */
  logger?: Logger;
}

/** The handlers that `createControlPlane` returns. Without a context, an invocation has a minute. */
export type TestHandlers = {
  [Name in keyof ControlPlane]: (
    event: Parameters<ControlPlane[Name]>[0],
    context?: InvocationContext,
  ) => ReturnType<ControlPlane[Name]>;
};

export interface TestClock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Moves time forward at once. Instances boot, jobs start and end, and webhooks arrive on the way. */
  advance(ms: number): Promise<void>;
}

export interface TestInstanceOptions {
  /** An organisation or `owner/repository`. The default is `acme` with organisation runners, and `acme/app` without. */
  owner?: string;
  /** How long ago it was launched. The default is an hour. */
  ageMs?: number;
  /** Tags in addition to those that mark it as part of the fleet. */
  tags?: Record<string, string>;
  /** Whether it has an idle, persistent runner. The default is true. */
  runner?: boolean;
}

/** Its properties always give the true state at the time that they are read. */
export interface TestInstance {
  readonly id: string;
  readonly state: 'running' | 'terminated';
  readonly runner: 'none' | 'idle' | 'busy';
  readonly tags: Readonly<Record<string, string>>;
}

export interface TestJobOptions {
  /** The default is `acme/app`. */
  repository?: string;
  /** The labels that it asks for in addition to `self-hosted`, `linux` and `x64`, which every runner has. */
  labels?: string[];
  /** The default is five minutes. */
  durationMs?: number;
  /** For this long after the job starts, GitHub wrongly reports its runner as not busy. The default is 0. */
  reportedIdleMs?: number;
}

/** Its properties always give the true state at the time that they are read. */
export interface TestJob {
  readonly id: number;
  /** A job is `killed` if its runner was removed while it ran, and `expired` after a day in the queue. */
  readonly status: 'queued' | 'in_progress' | 'success' | 'cancelled' | 'expired' | 'killed';
  /** The instance on which it started. */
  readonly instanceId: string | undefined;
  cancel(): void;
}

/** EC2, SSM, SQS and GitHub in memory, with the real handlers on top. */
export interface TestFleet {
  /** Each call moves the clock by the time that its requests would take. */
  readonly handlers: TestHandlers;
  readonly clock: TestClock;
  /** Every instance so far, including the terminated ones, in the order in which they were added or launched. */
  readonly instances: TestInstance[];
  /** Every decision of every handler so far. */
  readonly decisions: HandlerDecision[];
  addInstance(options?: TestInstanceOptions): TestInstance;
  /** Within ten seconds of the clock, its webhook has been handled, and an idle runner that fits has started it. */
  queueJob(options?: TestJobOptions): TestJob;
  /** Takes up to ten messages from the build queue, as an event for `scaleUpHandler`. Those that it fails come back. */
  receiveDispatches(): QueueEvent;
  /** Does the same for `jobRetryCheck` and its queue. */
  receiveRetries(): QueueEvent;
}
