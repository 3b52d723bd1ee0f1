import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { renderPage } from '../../src/cli/simulate/page/page.js';
import { historyScenario, INCIDENTS, simulate } from '../../src/simulator/index.js';
import { runnerctl, scratch } from './runnerctl.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const figures = async (...argv) => (await runnerctl(['simulate', ...argv, '--json'])).json();

it('replays every incident with its protection off and on, in a few screens', async () => {
  const { code, stdout, stderr } = await runnerctl(['simulate']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  for (const name of Object.keys(INCIDENTS)) expect(stdout).toMatch(new RegExp(`^${name} .* [1-9]\\d* -> 0`, 'm'));
  expect(stdout).toMatch(/23:45:18 +scale-down +terminated=1 +terminated i-001.*\n.* is KILLED/);
  expect(stdout).toMatch(/23:45:18 +scale-down +idle-deferred=1 +kept i-001/);
  expect(stdout).toContain('the same 8 more times, until 03:05:10');
  expect(stdout.split('\n').length).toBeLessThan(200);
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

it('warns of a setting that the simulator overrides', async () => {
  const { stderr } = await runnerctl(['simulate', 'lagging-flag', '--set', 'ENVIRONMENT=prod']);
  expect(stderr).toContain('the simulator sets its own ENVIRONMENT');
});

describe('the page', () => {
  it('holds the comparison and the timelines, and asks for nothing else', async () => {
    const path = scratch('page.html');
    await runnerctl(['simulate', 'lagging-flag', '--html', path, '--set', 'RUNNER_GROUP_NAME=<img/src=x>']);
    const page = readFileSync(path, 'utf8');
    expect(page.match(/>job killed</g)).toHaveLength(1);
    expect(page).toMatch(/<code>0<\/code><\/th><td class="bad">1</);
    expect(page).toContain('>window-started<');
    expect(page).toContain('RUNNER_GROUP_NAME=&#60;img/src=x&#62;');
    expect(page).not.toMatch(/<(script|img|link)|https?:|url\(|NaN|undefined/);
  });

  it('has a row for each instance of a large fleet, with names as text', async () => {
    const jobs = Array.from({ length: 120 }, (_, index) => ({ createdAt: 1e12 + index * 600_000, durationMs: 60_000 }));
    const scenario = historyScenario(jobs);
    const result = await simulate(scenario, { trace: true });
    const [{ phases, decisions }] = result.trace.instances;
    phases.find(({ job }) => job).job.repository = '"><script>';
    decisions[0].message = '</b><script>';

    const page = renderPage([{ name: 'x', scenario, seed: 1, settings: {}, runs: [{ label: 'x', result }] }]);

    expect(page.match(/<div class="row">/g)).toHaveLength(result.trace.instances.length);
    expect(page.match(/<a href="#x-0-\d"/g)).toHaveLength(3);
    expect(page).toContain('&#34;&#62;&#60;script&#62;');
    expect(page).not.toMatch(/<script|NaN/);
  });
});
