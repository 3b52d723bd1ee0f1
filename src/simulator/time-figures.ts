// Where the time went: how long jobs waited, and what the instances did with their hours.
import { HOUR_MS, SECOND_MS } from '../runtime/clock.js';
import { stoppedMs, type TrueInstance } from './world/truth.js';

export interface WaitSeconds {
  p50: number;
  p90: number;
  p99: number;
  max: number;
}

export interface HoursByPhase {
  booting: number;
  working: number;
  /** This includes the time that an instance takes to shut down after its job. */
  idle: number;
  hung: number;
}

export const toHours = (ms: number): number => Math.round((ms / HOUR_MS) * 100) / 100;

/** Uses the nearest rank, so each percentile is a wait that some job had. With no waits, all are zero. */
export function waitPercentiles(waitsMs: number[]): WaitSeconds {
  const sorted = waitsMs.toSorted((a, b) => a - b);
  const percentile = (share: number) => Math.round((sorted[Math.ceil(share * sorted.length) - 1] ?? 0) / SECOND_MS);
  return { p50: percentile(0.5), p90: percentile(0.9), p99: percentile(0.99), max: percentile(1) };
}

export function hoursByPhase(instances: TrueInstance[], endAt: number): HoursByPhase {
  let [lifeMs, bootingMs, workingMs, hungMs] = [0, 0, 0, 0];
  for (const instance of instances) {
    const { launchedAt, endedAt = endAt, onlineAt = endedAt, hungAt = endedAt, jobs } = instance;
    const unbilledMs = stoppedMs(instance, endAt);
    lifeMs += endedAt - launchedAt - unbilledMs;
    bootingMs += onlineAt - launchedAt - unbilledMs;
    hungMs += endedAt - hungAt;
    for (const job of jobs) workingMs += (job.endedAt ?? endedAt) - job.startedAt!;
  }
  return {
    booting: toHours(bootingMs),
    working: toHours(workingMs),
    idle: toHours(lifeMs - bootingMs - workingMs - hungMs),
    hung: toHours(hungMs),
  };
}
