import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { readConditions } from '../../src/cli/simulate/conditions.js';
import { renderPage } from '../../src/cli/simulate/page/page.js';
import { chunk } from '../../src/runtime/collections.js';
import { historyScenario, INCIDENTS, simulate } from '../../src/simulator/index.js';
import { runnerctl, scratch } from './runnerctl.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const figures = async (...argv) => (await runnerctl(['simulate', ...argv, '--json'])).json();

/** A file of jobs that each waited 30 s and ran for 6 minutes. */
function jobsFile(count, { everyMinutes = 10, name } = {}) {
  const jobs = Array.from({ length: count }, (_, index) => {
    const at = (seconds) => new Date(Date.UTC(2026, 2, 2) + (index * everyMinutes * 60 + seconds) * 1000).toISOString();
    return {
      id: 9000 + index,
      name,
      workflow_name: 'CI',
      created_at: at(0),
      started_at: at(30),
      completed_at: at(390),
    };
  });
  return scratch('jobs.json', JSON.stringify(jobs));
}

it('leads with the table of incidents, and tells one of them with its census line', async () => {
  const { code, stdout, stderr } = await runnerctl(['simulate']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/^Incident +Protection +Jobs killed/);
  for (const name of Object.keys(INCIDENTS)) expect(stdout).toMatch(new RegExp(`^${name} .* [1-9]\\d* -> 0`, 'm'));
  expect(stdout).toMatch(/23:45:18 +scale-down +terminated=1 +terminated i-001.*\n.* is KILLED/);
  expect(stdout).toMatch(/23:45:18 +scale-down +idle-deferred=1 +kept i-001/);
  const { ticks } = await figures('lagging-flag', '--ticks');
  expect(stdout).toContain(` ${ticks.find(({ census }) => census.includes('idle-deferred=1')).census}\n`);
  expect(stdout.split('\n').length).toBeLessThan(45);
});

it('tells every incident with --ticks, and folds the ticks that repeat', async () => {
  const { stdout } = await runnerctl(['simulate', '--ticks']);
  for (const { title } of Object.values(INCIDENTS)) expect(stdout).toContain(title);
  expect(stdout).toContain('the same 8 more times, until 03:05:10');
});

it("puts the protected run's figures at the top of the JSON", async () => {
  expect(await figures('lagging-flag')).toMatchObject({
    jobsKilled: 0,
    jobsStranded: 0,
    settings: { [WINDOW]: '300' },
    runs: [
      { value: '0', jobsKilled: 1 },
      { value: '300', jobsKilled: 0 },
    ],
  });
});

it('runs once when the protection is set', async () => {
  const result = await figures('lagging-flag', '--set', `${WINDOW}=0`);
  expect(result.jobsKilled).toBe(1);
  expect(result).not.toHaveProperty('runs');
});

it('compares the values of a setting, JSON ones too', async () => {
  const reserve = '[{"cron":"* * * * *","idleCount":1}]';
  const { runs } = await figures(
    'lagging-flag',
    '--set',
    `${WINDOW}=0`,
    '--compare',
    `SCALE_DOWN_CONFIG=[], ${reserve}`,
  );
  expect(runs).toMatchObject([
    { value: '[]', jobsKilled: 1 },
    { value: reserve, jobsKilled: 0 },
  ]);
});

it('gives one run for one seed', async () => {
  const [first, again, other] = [
    await figures('chaos', '--seed', '5'),
    await figures('chaos', '--seed', '5'),
    await figures('chaos', '--seed', '6'),
  ];
  expect(again).toEqual(first);
  expect(other.apiCalls).not.toEqual(first.apiCalls);
});

it.each([
  ['ENVIRONMENT=prod', 'the simulator sets its own ENVIRONMENT'],
  ['INSTANCE_TYPES=c7g.xlarge', 'all simulated instances are alike'],
  ['USER_AGENT=ci', 'the simulated GitHub has no address and one App'],
])('says that %s is not modelled', async (assignment, reason) => {
  const { stdout, stderr } = await runnerctl(['simulate', 'lagging-flag', '--set', assignment]);
  for (const output of [stdout, stderr]) expect(output).toContain(`is not modelled: ${reason}`);
  expect(Object.keys((await figures('lagging-flag', '--set', assignment)).notModelled)).toEqual([
    assignment.split('=')[0],
  ]);
});

it('says when a compared setting made no difference', async () => {
  const compared = (values) => runnerctl(['simulate', 'lagging-flag', '--compare', values]);
  expect((await compared('RUNNERS_MAXIMUM_COUNT=50,60')).stdout).toContain('RUNNERS_MAXIMUM_COUNT made no difference');
  expect((await compared(`${WINDOW}=0,300`)).stdout).not.toMatch(/no difference|not modelled/);
});

describe('the assumptions', () => {
  it('stand beside the result, with the recorded waits and the difference', async () => {
    const { stdout } = await runnerctl(['simulate', '--jobs', jobsFile(3), '--compare', 'RUNNERS_MAXIMUM_COUNT=5,6']);
    expect(stdout).toMatch(/^RUNNERS_MAXIMUM_COUNT +5 +6 +Difference +Recorded$/m);
    expect(stdout).toMatch(/^Wait, median +\S+ +\S+ +0 +30s$/m);
    expect(stdout).toMatch(/boots in 40 to 100 s\. +--boot-seconds/);
    expect(stdout).toMatch(/For 50% of jobs.* --flag-lag-rate\n +For 5% of jobs.* --stale-flag-rate/);
    expect(stdout).toContain('$0.10 an hour, which is only a guess');
  });

  it('set the boot time, and with it the waits, the hours and the cost', async () => {
    const result = await figures('--jobs', jobsFile(10), '--boot-seconds', '180', '--hourly-rate', '$2');
    expect(result).toMatchObject({
      assumptions: { bootSeconds: [180, 180], hourlyRate: 2, hourlyRateIsAssumed: false },
      hoursByPhase: { booting: 0.5, working: 1, idle: 0.03, hung: 0 },
      instanceHours: 1.53,
      costDollars: 3.06,
      recordedWaitSeconds: { p50: 30, max: 30 },
    });
    expect(result.waitSeconds.p50).toBeGreaterThanOrEqual(180);
  });

  it('set how often the busy flag is wrong', async () => {
    const unprotected = ['--jobs', jobsFile(20), '--set', `${WINDOW}=0`, '--set', 'SCALE_DOWN_JOB_CHECK=false'];
    expect(await figures(...unprotected, '--flag-lag-rate', '0', '--stale-flag-rate', '0%')).toMatchObject({
      jobsKilled: 0,
      faultsStruck: {},
    });
    const always = await figures(...unprotected, '--flag-lag-rate', '1', '--stale-flag-rate', '100%');
    expect(always.faultsStruck).toEqual({ flagLag: 20, staleFlag: 20 });
    expect(always.jobsKilled).toBeGreaterThan(0);
  });

  it("set scale-down's schedule", async () => {
    const { ticks } = await figures('lagging-flag', '--sweep-minutes', '2', '--ticks');
    const [first, second] = ticks.filter(({ handler }) => handler === 'scaleDownHandler');
    expect(Math.round((second.at - first.at) / 60_000)).toBe(2);
  });

  it.each([
    ['--boot-seconds', '100-40'],
    ['--boot-seconds', '0'],
    ['--flag-lag-rate', '50'],
    ['--stale-flag-rate', 'often'],
    ['--hourly-rate', '0,08'],
  ])('refuse %s %s', async (flag, value) => {
    expect(await runnerctl(['simulate', flag, value])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${flag} takes`),
    });
  });
});

it('gives each later value its difference from the first', async () => {
  const { stdout } = await runnerctl(['simulate', 'lagging-flag', '--compare', `${WINDOW}=0,300,600`]);
  expect(stdout).toMatch(/ 0 +300 +600 +300 vs 0 +600 vs 0\nJobs killed +1 +0 +0 +-1 +-1\n/);
});

describe('the page', () => {
  async function page(...argv) {
    const path = scratch('page.html');
    expect(await runnerctl(['simulate', ...argv, '--html', path])).toMatchObject({ code: 0 });
    return readFileSync(path, 'utf8');
  }

  it('holds the comparison and the timelines, and asks for nothing else', async () => {
    const html = await page('lagging-flag', '--set', 'RUNNER_GROUP_NAME=<img/src=x>');
    expect(html.match(/>job killed</g)).toHaveLength(1);
    expect(html).toMatch(/Jobs killed<\/th><td class="bad">1<\/td><td class="good">0<\/td><td[^>]*>-1</);
    expect(html).toContain('>window-started<');
    expect(html).toContain('>acme/api#1</span>');
    expect(html).toContain('RUNNER_GROUP_NAME=&#60;img/src=x&#62;');
    expect(html).not.toMatch(/<(script|img|link)|https?:|url\(|NaN|undefined/);
  });

  it.each([3, 60])('names the job of each row, as text, in a fleet of %i', async (count) => {
    const html = await page('--jobs', jobsFile(count, { name: '"><script>\u202e' }));
    const names = [...html.matchAll(/<summary class="row"><span class="name" title="[^"]*">([^<]*)</g)];
    expect(names.length).toBeGreaterThanOrEqual(3);
    expect(names).toHaveLength(html.match(/<summary class="row">/g).length);
    for (const [, name] of names) expect(name).toMatch(/^CI \/ &#34;&#62;&#60;script&#62;\\u202e \(job 90\d\d\)$/);
    expect(html).not.toMatch(/<script|NaN|\u202e/);
  });

  it.each([
    ['an instance for each job', 1],
    ['a few instances that run all the jobs', 1000],
  ])('stays under 3 MB for a week of 40,000 jobs, with %s', async (_, jobsPerInstance) => {
    const conditions = readConditions({ seed: 1 });
    const scenario = historyScenario([{ createdAt: 1e12, durationMs: 60_000, name: '<'.repeat(300) }]);
    const result = await simulate(scenario, { trace: true });
    const [model] = result.trace.instances;
    const startOf = (index) => 1e12 + index * 15_000;
    const working = model.phases.find(({ job }) => job);
    const phases = Array.from({ length: 40_000 }, (_, index) => ({
      ...working,
      from: startOf(index),
      to: startOf(index + 1),
    }));
    result.trace.instances = chunk(phases, jobsPerInstance).map((some) => ({
      ...model,
      launchedAt: some[0].from,
      endedAt: some.at(-1).to,
      phases: some,
    }));
    const runs = ['0', '120', '300'].map((value) => ({ value, label: value, result }));

    const html = renderPage([{ ...conditions, name: 'history', scenario, runs }]);

    expect(Buffer.byteLength(html)).toBeLessThan(3_000_000);
    expect(html.match(/<details class="sample">/g)).toHaveLength(8);
  });
});

it("prints a job's name as text in the terminal", async () => {
  const { stdout } = await runnerctl(['simulate', '--jobs', jobsFile(1, { name: 'a\u001b[2Jb' }), '--ticks']);
  expect(stdout).toContain('CI / a\\u001b[2Jb (job 9000) starts on');
});
