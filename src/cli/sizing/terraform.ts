// A schedule as the Terraform module's `warm_pool`.
import { rulesOf, type Days, type Rule, type Schedule } from './schedule.js';

/** The fields for the day of the month, the month and the day of the week. */
const CRON_DAYS: Record<Days, string> = { all: '* * ?', weekdays: '? * MON-FRI', weekends: '? * SAT,SUN' };

export interface WarmPool {
  owner: string;
  schedules: { expression: string; size: number; standby: number; time_zone: string }[];
}

/** It fires every minute, as in the replay: a runner that a job has taken is replaced only at the next run. */
const expressionOf = ({ days, hours }: Rule) =>
  `cron(* ${hours.map((range) => range.join('-')).join(',')} ${CRON_DAYS[days]} *)`;

/** Sizes of 0 have a schedule too, because the pool would otherwise be kept until its leases lapse. */
export const toWarmPool = (schedule: Schedule, owner: string, timeZone: string): WarmPool => ({
  owner,
  schedules: rulesOf(schedule).map((rule) => ({
    expression: expressionOf(rule),
    size: rule.warm,
    standby: rule.standby,
    time_zone: timeZone,
  })),
});

/** The owner and the zone have been checked as names, so neither holds anything that Terraform would interpret. */
export function renderWarmPool({ owner, schedules }: WarmPool): string {
  const lines = schedules.map((schedule) => {
    const fields = Object.entries(schedule).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
    return `    { ${fields.join(', ')} },`;
  });
  return ['warm_pool = {', `  owner = "${owner}"`, '  schedules = [', ...lines, '  ]', '}'].join('\n');
}
