import { MINUTE_MS } from '../../runtime/clock.js';
import { attempt, failed } from '../../runtime/failure.js';
import { schedulesOf } from '../deployment/triggers.js';
import { checkEach, only, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import { intervalOf } from './schedule-interval.js';
import { checkWindow } from './window.js';

const { ok, warn, fail, unasked } = findingsOf('schedule');

const RIGHTS =
  'events:ListRuleNamesByTarget, DescribeRule and ListTargetsByRule, and scheduler:ListSchedules and GetSchedule';

const WITHOUT_A_SCHEDULE = {
  scaleDownHandler: 'idle instances are never removed',
  reconcileHandler: 'a job whose webhook was lost stays queued',
  scaleSetHandler: "a scale set's jobs get no runners",
  adjustPool: 'the warm pool is not filled',
  runnerReleaseHandler: "the runner's release goes out of date",
  archiveHandler: 'reports reach back only 35 days',
  removedPoolsHandler: 'the instances of a removed pool run on',
  bakeHandler: "the pool's image goes out of date",
  ssmHousekeeper: 'unused tokens stay in SSM',
};

/** Checks that each scheduled function is invoked, and scale-down's window against its schedule. */
export function checkSchedules(
  { handlers, session, isQuick }: Examination,
  sweepMinutes: number | undefined,
): Promise<Finding[]> {
  const scheduled = only(handlers, ...(Object.keys(WITHOUT_A_SCHEDULE) as (keyof typeof WITHOUT_A_SCHEDULE)[]));
  return checkEach(scheduled, async (handler) => {
    const isSweep = handler.name === 'scaleDownHandler';
    if (isSweep && sweepMinutes !== undefined) return checkWindow(handler.settings, sweepMinutes * MINUTE_MS);

    const schedules = await attempt(schedulesOf(handler, session));
    const active = !schedules || failed(schedules) ? [] : schedules.filter(({ enabled }) => enabled);
    const intervals = active.flatMap(({ expression }) => intervalOf(expression) ?? []);
    const findings =
      isSweep && !isQuick
        ? checkWindow(handler.settings, intervals.length > 0 ? Math.min(...intervals) : undefined)
        : [];

    if (!schedules) return findings;
    if (failed(schedules)) return [unasked('the schedule', schedules, RIGHTS), ...findings];
    if (active.length > 0) return [ok(`runs at ${active.map(({ expression }) => expression).join(', ')}`), ...findings];
    const consequence = WITHOUT_A_SCHEDULE[handler.name];
    const [disabled] = schedules;
    const finding = disabled
      ? (isSweep || handler.name === 'scaleSetHandler' ? fail : warn)(
          `the schedule ${disabled.name} is disabled, so ${consequence}`,
          'Enable it in EventBridge.',
        )
      : warn(
          `no schedule was found; without one, ${consequence}`,
          'Apply the Terraform module again, unless something else invokes the function.',
        );
    return [finding, ...findings];
  });
}
