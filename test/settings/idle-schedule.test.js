import { expect, it, onTestFinished, vi } from 'vitest';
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
  // Ranges that wrap around. Each field is matched by itself, so the early hours are Monday's and not Saturday's.
  [
    '* * 21-5 * * 1-5',
    'UTC',
    ['03-02T00:00:00', '03-02T05:59:00', '03-02T21:00:00', '03-06T23:59:00'],
    ['03-02T06:00:00', '03-02T20:59:00', '03-07T02:00:00'],
  ],
  [
    '* 22-3/2 * * *',
    'UTC',
    ['03-02T22:00:00', '03-02T00:00:00', '03-02T02:00:00'],
    ['03-02T23:00:00', '03-02T03:00:00'],
  ],
  ['* * * * FRI-MON', 'UTC', ['03-06T12:00:00', '03-01T12:00:00', '03-02T12:00:00'], ['03-03T12:00:00']],
  ['* * * * sat-sun', 'UTC', ['02-28T12:00:00', '03-01T12:00:00'], ['03-02T12:00:00', '03-06T12:00:00']],
  ['* * * * 7-1', 'UTC', ['03-01T12:00:00', '03-02T12:00:00'], ['03-03T12:00:00', '03-07T12:00:00']],
  ['* * 28-2 NOV-FEB *', 'UTC', ['12-31T12:00:00', '02-01T12:00:00'], ['03-01T12:00:00', '01-03T12:00:00']],
  // Items that overlap.
  ['* 9-12,11-14 * * *', 'UTC', ['03-02T09:00:00', '03-02T14:00:00'], ['03-02T15:00:00']],
  ['* * 1,1-2,L JUL,7 *', 'UTC', ['07-02T12:00:00', '07-31T12:00:00'], ['07-03T12:00:00']],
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

it.each([
  ...['utc', 'GMT', 'gmt', 'Etc/UTC', 'UTC+0', '-00:00'].map((zone) => [zone, '09:00']),
  ...['UTC+1', 'utc+01', 'UTC+1:00', '+01:00', '+0100', '+01', 'Etc/GMT-1', 'CET'].map((zone) => [zone, '08:00']),
  ...['UTC-05:30', 'UTC-5:30', '-05:30', '-0530'].map((zone) => [zone, '14:30']),
  ['UTC-0:30', '09:30'],
  ['europe/amsterdam', '08:00'],
  ['US/Pacific', '17:00'],
  ['EST5EDT', '14:00'],
  // These three name the machine's own zone.
  ...['local', 'System', 'default'].map((zone) => [zone, '03:15']),
])('nine in the morning in %s is %s UTC', (timeZone, time) => {
  vi.stubEnv('TZ', 'Asia/Kathmandu');
  onTestFinished(() => vi.unstubAllEnvs());
  const period = periodOf({ cron: '0 9 * * *', timeZone });
  const start = Date.parse(`2026-03-02T${time}:00Z`);
  expect([start - 1, start, start + 60_000].map((now) => period.isActive(now))).toEqual([false, true, false]);
});

it('takes the nulls and strings that Terraform renders', () => {
  expect(periodOf({ cron: '* * * * *', timeZone: null, idleCount: '3', evictionStrategy: null })).toMatchObject({
    idleCount: 3,
    evictionStrategy: 'oldest_first',
  });
});

it.each([
  [{ cron: '* * * * *', timeZone: 'Europe/Amsterdan' }, 'Europe/Amsterdan'],
  [{ cron: '* * * * *', timeZone: 'UTC+one' }, 'in UTC+one: expected a time zone such as'],
  [{ cron: '* 25 * * *' }, 'cron "* 25 * * *"'],
  [{ cron: '* 25-3 * * *' }, 'cron "* 25-3 * * *"'],
  [{ cron: '* 1,,2 * * *' }, 'cron "* 1,,2 * * *"'],
  [{ cron: '* * * * * * *' }, 'cron "* * * * * * *"'],
  [{ cron: 'weekdays' }, 'cron "weekdays"'],
  [{ cron: ' ' }, 'expected a cron expression'],
  [{ cron: '* * * * *', evictionStrategy: 'oldest' }, 'one of oldest_first, newest_first'],
])('refuses %j', (fields, problem) => {
  expect(() => periodOf(fields)).toThrow(problem);
});
