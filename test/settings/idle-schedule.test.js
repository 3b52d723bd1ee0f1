import { expect, it } from 'vitest';
import { parseSettings } from '../../src/settings/parse.js';
import { scaleDown } from '../../src/settings/variables.js';

const periodOf = (fields) =>
  parseSettings(
    { SCALE_DOWN_CONFIG: JSON.stringify([{ idleCount: 2, ...fields }]) },
    { periods: scaleDown.idleSchedule },
  ).periods[0];

// 2 March 2026 is a Monday. All times are UTC.
it.each([
  ['* 9-17 * * 1-5', 'UTC', ['03-02T09:00:00', '03-02T17:59:59.900'], ['03-02T08:59:59', '03-01T12:00:00']],
  ['30 9 * * *', 'UTC', ['03-02T09:30:00', '03-02T09:30:41.250'], ['03-02T09:31:00']],
  ['* * 9-17 * * *', 'UTC', ['03-02T08:59:56', '03-02T12:00:30.500'], ['03-02T08:59:50', '03-02T18:00:00']],
  ['0 * * * * *', 'UTC', ['03-02T12:00:57'], ['03-02T12:00:30']],
  ['0/5 * * * *', 'UTC', ['03-02T12:00:30', '03-02T12:55:30'], ['03-02T12:04:30']],
  ['* * L * *', 'UTC', ['02-28T12:00:00', '03-31T23:59:00'], ['03-28T12:00:00']],
  ['* * * * 5L', 'UTC', ['03-27T12:00:00'], ['03-20T12:00:00']],
  ['* * * * 1#2', 'UTC', ['03-09T12:00:00'], ['03-02T12:00:00', '03-16T12:00:00']],
  ['* * * * mar MON-fri', 'UTC', ['03-06T12:00:00'], ['03-07T12:00:00', '04-06T12:00:00']],
  ['* * * * 7', 'UTC', ['03-01T12:00:00'], ['03-02T12:00:00']],
  ['* * * * 6-7', 'UTC', ['02-28T12:00:00', '03-01T12:00:00'], ['03-02T12:00:00']],
  ['* * 15 * 1', 'UTC', ['03-15T12:00:00', '03-02T12:00:00'], ['03-03T12:00:00']],
  ['* * * ? * 0', 'UTC', ['03-01T12:00:00'], ['03-02T12:00:00']],
  [' *  9 * * * ', 'UTC', ['03-02T09:10:10'], ['03-02T10:00:00']],
  ['@daily', 'UTC', ['03-02T00:00:40'], ['03-02T00:01:00']],
  ['* 9 * * *', 'Europe/Amsterdam', ['03-02T08:30:00', '07-01T07:30:00'], ['03-02T09:30:00', '07-01T08:30:00']],
  ['* 0 * * 1', 'Pacific/Auckland', ['03-01T11:00:00'], ['03-02T00:30:00']],
  ['* 9 * * *', 'Asia/Kolkata', ['03-02T03:30:00'], ['03-02T03:29:00']],
  // The hour that happens twice, then the one that does not happen.
  ['* * 2 * * *', 'Europe/Amsterdam', ['10-25T00:30:00', '10-25T01:30:00'], ['10-25T02:30:00']],
  ['* 2 * * *', 'Europe/Amsterdam', ['03-28T01:30:00'], ['03-29T00:30:00', '03-29T01:30:00']],
])('%j in %s is active at %j', (cron, timeZone, active, inactive) => {
  const period = periodOf({ cron, timeZone });
  expect([...active, ...inactive].filter((time) => period.isActive(Date.parse(`2026-${time}Z`)))).toEqual(active);
});

it('takes the nulls and strings that Terraform renders', () => {
  expect(periodOf({ cron: '* * * * *', timeZone: null, idleCount: '3', evictionStrategy: null })).toMatchObject({
    idleCount: 3,
    evictionStrategy: 'oldest_first',
  });
});

it.each([
  [{ cron: '* * * * *', timeZone: 'Europe/Amsterdan' }, 'Europe/Amsterdan'],
  [{ cron: '* 25 * * *' }, 'cron "* 25 * * *"'],
  [{ cron: '* * * * * * *' }, 'cron "* * * * * * *"'],
  [{ cron: 'weekdays' }, 'cron "weekdays"'],
  [{ cron: ' ' }, 'expected a cron expression'],
  [{ cron: '* * * * *', evictionStrategy: 'oldest' }, 'one of oldest_first, newest_first'],
])('refuses %j', (fields, problem) => {
  expect(() => periodOf(fields)).toThrow(problem);
});
