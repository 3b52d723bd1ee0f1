import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { readGoal } from '../../src/cli/sizing/goal.js';
import { FEWEST_JOBS_FOR_A_WORKER } from '../../src/cli/sizing/replayer.js';
import { runnerctl, scratch } from './runnerctl.js';
import { bursts, saved } from './sizing-history.js';

const size = (jobs, flags, options) =>
  runnerctl(['simulate', '--jobs', scratch('jobs.jsonl', saved(jobs)), ...flags.split(' ')], options);
/** Two days, with two bursts of ten jobs in each morning. */
const MORNINGS = bursts({ days: 2, size: () => 10 }).map((job, index) =>
  // The second day starts a little later, so that all of it is in the later part.
  index < 20 ? job : { ...job, createdAt: job.createdAt + 60_000 },
);
const inUse = ({ schedules }) => schedules.filter((one) => one.size + one.standby > 0);

it('keeps runners warm only when the jobs come, in the zone that is asked for', async () => {
  const { json } = await size(MORNINGS, '--target-wait 10s --percentile 100 --time-zone America/New_York --json');
  const { verdict, warmPool, later, chart } = json();
  expect(verdict).toBe('met');
  expect(warmPool).toEqual({
    owner: 'octo',
    schedules: [
      { expression: 'cron(* 0-3,8-23 * * ? *)', size: 0, standby: 0, time_zone: 'America/New_York' },
      { expression: 'cron(* 4-7 * * ? *)', size: 10, standby: 0, time_zone: 'America/New_York' },
    ],
  });
  expect(later).toMatchObject({ jobs: 20, chosen: { shareOnTime: 1, violations: [] }, noPool: { shareOnTime: 0 } });
  expect(later.chosen.costDollars).toBeGreaterThan(later.noPool.costDollars);
  expect(chart.filter(({ isChosen }) => isChosen)).toMatchObject([{ source: 'replayed' }]);
});

it.each([
  ['', { size: 0, standby: 10 }],
  [' --no-standby', { size: 10, standby: 0 }],
  [' --standby-start-seconds 50', { size: 10, standby: 0 }],
  [' --disk-gb 2000', { size: 10, standby: 0 }],
])('takes standbys where they are fast enough and cheaper: "%s"', async (flags, sizes) => {
  const { json } = await size(MORNINGS, `--target-wait 40s --percentile 100 --boot-seconds 90 --json${flags}`);
  expect(json().verdict).toBe('met');
  expect(inUse(json().warmPool)).toMatchObject([sizes]);
});

it('adds the standbys’ disks to the cost', async () => {
  const { json } = await size(MORNINGS, '--target-wait 40s --hourly-rate 2 --disk-gb 100 --disk-rate 0.73 --json');
  const { instanceHours, standbyHours, diskDollars, costDollars } = json().earlier.chosen;
  // Nine standbys are kept from 09:30 to noon, long after the last job, and again from 08:00 to 09:30.
  expect(standbyHours).toBeGreaterThan(30);
  expect(diskDollars).toBeCloseTo(standbyHours * 0.1, 1);
  expect(costDollars).toBeCloseTo(instanceHours * 2 + diskDollars, 1);
});

it('fits on the earlier part alone, and says when that misses on the later one', async () => {
  const grown = [...MORNINGS, ...MORNINGS.slice(20)];
  const { stdout, code } = await size(grown, '--target-wait 10s --percentile 100');
  expect(code).toBe(0);
  expect(stdout).toContain('but misses it on the later part: 50% of its jobs');
  expect(stdout).toContain('{ expression = "cron(* 8-11 * * ? *)", size = 10, standby = 0, time_zone = "UTC" },');
});

it.each([
  ['--target-wait 1s', /No setting meets the target\. The best that was replayed has a p90 wait of \ds/],
  ['--target-wait 10s --set RUNNERS_MAXIMUM_COUNT=3', /No setting meets the target[^]*ignore the maximum/],
  ['--target-wait 3m', /No pool is needed/],
])('prints no settings for %s', async (flags, message) => {
  const { stdout, code } = await size(MORNINGS, flags);
  expect(code).toBe(0);
  expect(stdout).toMatch(message);
  expect(stdout).not.toContain('warm_pool');
});

it('shows progress, a chart and a page, and warns of mixed labels, which stay text', async () => {
  const page = scratch('sizes.html');
  const jobs = MORNINGS.map((job, index) => ({
    ...job,
    repository: undefined,
    labels: index % 4 ? ['a'] : ['<b>\x1b'],
  }));
  const options = { isTTY: true, environment: { NO_COLOR: '1' } };
  const { stdout, stderr } = await size(jobs, `--target-wait 10s --html ${page}`, options);
  expect(stderr).toMatch(
    /2 sets of labels, such as 30 for \[a\], 10 for \[<b>\\u001b\][^]*Replaying the later part[^]*50%/,
  );
  expect(stdout).toMatch(/\$[\d.]+ +#+ +replayed, chosen/);
  expect(stdout).toContain('fill in the owner');
  const html = readFileSync(page, 'utf8');
  expect(html).toMatch(/<pre>[^<]*warm_pool = \{[^]*<circle class="chosen" cx="\d+" cy="\d+"/);
  expect(html).not.toMatch(/<b>|NaN|undefined/);
});

const elsewhere = (repository) => [...MORNINGS, { ...MORNINGS[0], repository }];

it.each([
  ['--target-wait soon', '--target-wait takes a time'],
  ['--target-wait 0s', '--target-wait takes a time'],
  ['--target-wait 500ms', '--target-wait takes a time'],
  ['--target-wait 20s --percentile 0.9', '--percentile takes a number from 50 to 100'],
  ['--target-wait 20s --time-zone Mars/Olympus', '--time-zone takes a name'],
  ['--target-wait 20s --time-zone +01:00', '--time-zone takes a name'],
  ['--target-wait 20s --standby-start-seconds 30-15', '--standby-start-seconds takes seconds'],
  ['--target-wait 20s --disk-rate free', '--disk-rate takes the dollars'],
  ['--target-wait 20s --compare A=1,2', 'cannot be used with'],
  ['--target-wait 20s --set ENABLE_STANDBY=false', 'use --no-standby'],
  ['--percentile 95', '--percentile needs --target-wait'],
  ['--no-standby', '--no-standby needs --target-wait'],
  ['--target-wait 20s', 'queued within 1h, and sizes by time of day need more than a day', MORNINGS.slice(0, 20)],
  ['--target-wait 20s', '20 jobs ran in the earlier part and 5 in the later', MORNINGS.slice(0, 25)],
  ['--target-wait 20s', 'serves one organisation, but the jobs are of octo, other', elsewhere('other/api')],
  ['--target-wait 20s --set ENABLE_ORGANIZATION_RUNNERS=false', 'serves one repository', elsewhere('octo/api')],
])('refuses %s: %s', async (flags, message, jobs = MORNINGS) => {
  expect(await size(jobs, flags)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

it('refuses a target without jobs', async () => {
  expect((await runnerctl(['simulate', '--target-wait', '20s'])).stderr).toContain('needs your own jobs');
});

it('gets the same result from a worker as from the main thread', async () => {
  const jobs = bursts({ days: 1, hours: [9, 9.2], size: () => FEWEST_JOBS_FOR_A_WORKER / 2 });
  const task = {
    part: { from: jobs[0].createdAt, to: jobs.at(-1).createdAt, jobs },
    schedule: Array.from({ length: 6 }, () => ({ warm: 3, standby: 3 })),
    calendar: { timeZone: 'UTC', weekendsApart: false },
    goal: readGoal({ targetWait: '20s' }),
    seed: 1,
    settings: {},
    assumptions: { bootSeconds: [40, 100] },
  };
  // A worker cannot load TypeScript, so this runs on a build.
  const script = scratch(
    'both.mjs',
    `import { Replayer } from './replayer.js';
    const [task, replayer] = [${JSON.stringify(task)}, new Replayer()];
    console.log(JSON.stringify(await replayer.run([task, task], () => {})));
    await replayer.close();`,
  );
  const outdir = dirname(script);
  const entryPoints = ['src/cli/sizing/replayer.ts', 'src/cli/sizing/replay-worker.ts'];
  await build({ entryPoints, outdir, bundle: true, platform: 'node', format: 'esm' });
  writeFileSync(join(outdir, 'package.json'), '{"type":"module"}');
  const [inMain, inWorker] = JSON.parse((await promisify(execFile)(process.execPath, [script])).stdout);
  expect(inMain.result.jobsSucceeded).toBe(jobs.length);
  expect(inWorker).toEqual(inMain);
});
