// Runs one part of a history through the real handlers, with one schedule.
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Environment } from '../../settings/parse.js';
import {
  historyScenario,
  simulate,
  withAssumptions,
  type AdjustableAssumptions,
  type Scenario,
  type SimulationResult,
} from '../../simulator/index.js';
import type { Goal } from './goal.js';
import { dayOf, type Part } from './parts.js';
import { isEmpty, periodFinder, type Calendar, type Schedule } from './schedule.js';
import { judgeWaits, type Waits } from './waits.js';

/** With a boot, this is the time that the pool gets to fill before the first job. */
const HEAD_START_MS = 2 * MINUTE_MS;

/** Plain data, so that it can be sent to a worker. */
export interface ReplayTask {
  part: Part;
  schedule: Schedule;
  calendar: Calendar;
  goal: Goal;
  seed: number;
  settings: Environment;
  assumptions: AdjustableAssumptions;
}

export interface Replayed extends Waits {
  result: SimulationResult;
}

export async function replay(task: ReplayTask, onProgress: (done: number) => void): Promise<Replayed> {
  const { part, goal, seed, settings } = task;
  const waitsMs: number[] = [];
  const days: number[] = [];
  function onWait(queuedAt: number, waitMs: number): void {
    waitsMs.push(waitMs);
    days.push(dayOf(queuedAt, part));
  }
  const result = await simulate(scenarioOf(task), { seed, settings, onProgress, onWait });
  return { result, ...judgeWaits(waitsMs, days, goal) };
}

function scenarioOf({ part, schedule, calendar, goal, assumptions }: ReplayTask): Scenario {
  const scenario = withAssumptions(historyScenario(part.jobs), assumptions);
  const startAt = part.from - HEAD_START_MS - assumptions.bootSeconds[1] * SECOND_MS;
  const periodAt = periodFinder(calendar);
  function warmPoolAt(now: number) {
    const { warm, standby } = schedule[periodAt(now)]!;
    return { poolSize: warm, standbySize: standby };
  }
  return {
    ...scenario,
    build(random) {
      const setup = scenario.build(random);
      return {
        ...setup,
        startAt,
        jobs: setup.jobs.map((job) => ({ ...job, atMs: job.atMs + setup.startAt - startAt })),
        standbyStartMs: [goal.standbyStartSeconds[0] * SECOND_MS, goal.standbyStartSeconds[1] * SECOND_MS],
        warmPoolAt: isEmpty(schedule) ? undefined : warmPoolAt,
        warmPoolUntilMs: part.to - startAt,
      };
    },
  };
}
