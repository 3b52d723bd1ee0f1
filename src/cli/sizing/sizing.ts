// Finds warm and standby sizes for a history: the model proposes, and the simulator checks.
import type { Scope } from '../../fleet/owner.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { parseSettings } from '../../settings/parse.js';
import { runnerScope, scaleUp } from '../../settings/variables.js';
import { assumptionsOf } from '../../simulator/assumptions.js';
import { historyScenario, withAssumptions, type Assumptions } from '../../simulator/index.js';
import { Random } from '../../simulator/random.js';
import { diskDollarsPerHour } from '../disk-cost.js';
import { counted } from '../format.js';
import type { Conditions } from '../simulate/experiment.js';
import type { History } from '../simulate/history.js';
import type { Terminal } from '../terminal.js';
import type { Goal } from './goal.js';
import { withOwner } from './owner.js';
import { daysOf, splitHistory, type Part, type Parts } from './parts.js';
import { propose, type Estimate } from './proposals.js';
import { QueueModel, type Prices } from './queue-model.js';
import type { Replayed } from './replay.js';
import { Replayer } from './replayer.js';
import { allDay, isEmpty, type Calendar, type Schedule } from './schedule.js';
import { choose, search } from './search.js';

export interface Run extends Replayed {
  schedule: Schedule;
  part: Part;
  dollars: number;
  /** The share of `dollars` that is for stopped standbys. */
  diskDollars: number;
}

export interface Sizing extends Parts {
  goal: Goal;
  conditions: Conditions;
  assumptions: Assumptions;
  calendar: Calendar;
  owner: string;
  scope: Scope;
  maximumCount: number;
  labelSets: History['labelSets'];
  /** The model's estimates for the earlier part. */
  curve: Estimate[];
  /** The replays of the earlier part, cheapest first. */
  trials: Run[];
  /** Missing if no trial met the target. */
  chosen?: { earlier: Run; later: Run };
  /** The later part with no pool. */
  baseline: Run;
}

export async function findSizes(
  { jobs: allJobs, labelSets }: History,
  goal: Goal,
  conditions: Conditions,
  terminal: Terminal,
): Promise<Sizing> {
  const { seed } = conditions;
  const scenario = withAssumptions(historyScenario(allJobs), conditions.assumptions);
  const assumptions = assumptionsOf(scenario.build(new Random(seed)));
  const { scope, maximumCount } = parseSettings(
    { ...scenario.settings, ...conditions.settings },
    { ...runnerScope, maximumCount: scaleUp.maximumCount },
  );
  const { owner, jobs } = withOwner(allJobs, scope);
  const { earlier, later } = splitHistory(jobs);
  const calendar = { timeZone: goal.timeZone, weekendsApart: daysOf(earlier) >= 7 };
  const prices = {
    instance: conditions.price.dollarsPerHour,
    standby: diskDollarsPerHour(goal.disk.gb, goal.disk.dollarsPerGbMonth),
  };

  const model = new QueueModel(earlier, calendar, {
    bootMs: toMs(assumptions.bootSeconds),
    standbyStartMs: toMs(goal.standbyStartSeconds),
    prices,
    seed,
  });
  const estimating = startStep(`Estimating pools for ${counted(earlier.jobs.length, 'job')}`, terminal);
  const proposals = propose(model, calendar, goal, maximumCount, estimating);

  const replayer = new Replayer();
  const settings = { ...conditions.settings, RUNNER_OWNER: owner };
  async function run(part: Part, schedules: Schedule[]): Promise<Run[]> {
    const step = `Replaying the ${part === earlier ? 'earlier' : 'later'} part with ${counted(schedules.length, 'setting')}`;
    const tasks = schedules.map((schedule) => ({ part, schedule, calendar, goal, seed, settings, assumptions }));
    const results = await replayer.run(tasks, startStep(step, terminal));
    return results.map((one, index) => ({ ...one, part, schedule: schedules[index]!, ...costOf(one, prices) }));
  }
  try {
    const measure = (estimates: Estimate[]) =>
      run(
        earlier,
        estimates.map(({ schedule }) => schedule),
      );
    const trials = await search(proposals, goal, measure, isSlowToReplay(earlier));
    const fitted = choose(trials, goal)?.measured;
    const noPool = allDay(calendar, { warm: 0, standby: 0 });
    const laterRuns = await run(later, fitted && !isEmpty(fitted.schedule) ? [fitted.schedule, noPool] : [noPool]);
    return {
      goal,
      conditions,
      assumptions,
      calendar,
      owner,
      scope,
      maximumCount,
      labelSets,
      earlier,
      later,
      curve: proposals.curve,
      trials: trials.map(({ measured }) => measured),
      chosen: fitted && { earlier: fitted, later: laterRuns[0]! },
      baseline: laterRuns.at(-1)!,
    };
  } finally {
    await replayer.close();
  }
}

/** Slow is more than about 20 seconds. A day's sweeps and refills take about as long as 300 jobs. */
const isSlowToReplay = (part: Part) => part.jobs.length + 300 * daysOf(part) > 5000;

const toMs = ([least, most]: [number, number]): [number, number] => [least * SECOND_MS, most * SECOND_MS];

function costOf({ result }: Replayed, prices: Prices) {
  const diskDollars = result.standbyHours * prices.standby;
  return { dollars: result.instanceHours * prices.instance + diskDollars, diskDollars };
}

/** The step gets a line of its own, so that a log shows progress too. */
function startStep(step: string, terminal: Terminal): (done: number) => void {
  terminal.printError(step);
  return (done) => terminal.progress(`  ${Math.floor(done * 100)}%`);
}
