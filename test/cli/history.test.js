import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { allRuns } from '../../src/cli/history/listings.js';
import { withinQuota } from '../../src/cli/history/quota.js';
import { readSince } from '../../src/cli/history/since.js';
import { historyWithToken } from '../../src/github/history.js';
import { systemClock } from '../../src/runtime/clock.js';
import { deployFunction, minutesAgo, startDeployment } from './deployment.js';
import { applyOurModule } from './modules.js';
import { runnerctl, scratch } from './runnerctl.js';

const TOKEN = 'ghp_personal';
const RUNS = 'GET /repos/{owner}/{repo}/actions/runs';
const JOBS = `${RUNS}/{run_id}/jobs`;
const DAY_MINUTES = 24 * 60;
const iso = (ms) => new Date(ms - (ms % 1000)).toISOString();

async function organization() {
  const deployment = await startDeployment();
  const { github, installation } = deployment;
  github.addRepository('acme/web');
  const permissions = { actions: 'read' };
  github.tokens.set(TOKEN, { installationId: installation.id, expiresAt: Infinity, permissions });
  const path = scratch('jobs.jsonl');

  /** Returns the ids of the jobs. Each attempt has `jobs` of its own. */
  function addRun(repository, ageMinutes, { jobs = 1, attempts = 1 } = {}) {
    const at = (minutes) => iso(minutesAgo(ageMinutes - minutes));
    const run = github.addRun(repository, { status: 'completed', created_at: at(0), run_attempt: attempts });
    return Array.from({ length: jobs * attempts }, (_, index) => {
      const attempt = Math.floor(index / jobs);
      return github.addJob(repository, {
        run_id: run.id,
        run_attempt: attempt + 1,
        name: `test ${index % jobs}`,
        status: 'completed',
        conclusion: 'success',
        created_at: at(attempt * 10),
        started_at: at(attempt * 10 + 1),
        completed_at: at(attempt * 10 + 5),
        runner_name: 'runner',
        labels: ['self-hosted'],
      }).id;
    });
  }

  const history = (argv = [], changes = {}, options = {}) =>
    runnerctl(['history', '--org', 'acme', '--output', path, ...argv], {
      environment: { GH_TOKEN: TOKEN, GHES_URL: github.url, ...changes },
      ...options,
    });
  const savedIds = () =>
    readFileSync(path, 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line).id)
      .sort((a, b) => a - b);
  const apiOn = (clock) =>
    historyWithToken(TOKEN, { ghesUrl: github.url, userAgent: 'test', pointsPerMinute: 850 }, 'acme', clock);
  return { ...deployment, path, permissions, addRun, history, savedIds, apiOn };
}

it("saves the period's jobs of every repository and attempt, in a file that simulate replays", async () => {
  const { addRun, history, savedIds, path } = await organization();
  addRun('acme/api', 8 * DAY_MINUTES);
  const ids = [...addRun('acme/api', 120, { jobs: 2, attempts: 2 }), ...addRun('acme/web', 60, { jobs: 130 })];

  const { code, stdout, stderr } = await history(['--since', '7d'], {}, { isTTY: true });

  expect(code).toBe(0);
  expect(stdout).toContain('Saved 134 jobs of 2 runs in 2 repositories');
  expect(stderr).toContain('4 jobs saved; repository 2 of 2, run 1 of 1: acme/web');
  expect(stdout + stderr).not.toContain(TOKEN);
  expect(savedIds()).toEqual(ids);
  expect(existsSync(`${path}.progress`)).toBe(false);
  const replay = await runnerctl(['simulate', '--jobs', path, '--label', 'self-hosted', '--json']);
  expect(replay.json()).toMatchObject({ jobs: 134, recordedWaitSeconds: { p50: 60 } });
});

it('finds the repositories past the first page, or reads only those that are named', async () => {
  const { github, addRun, history } = await organization();
  for (let index = 0; index < 100; index++) github.addRepository(`acme/repo-${index}`);
  addRun('acme/repo-99', 60);
  expect((await history(['--json'])).json()).toMatchObject({ repositories: 102, jobs: 1, complete: true });
  const named = await history(['--repo', 'repo-99', '--repo', 'acme/web', '--json', '--output', scratch('two.jsonl')]);
  expect(named.json()).toMatchObject({ repositories: 2, jobs: 1 });
});

it.each([
  [['--function', 'ci-scale-down'], ({ settings }) => deployFunction({ variables: settings })],
  [['--prefix', 'ci'], (deployment) => applyOurModule(deployment, 'ci')],
])('reads as the App of the deployment that %j names, whatever token is set', async (flags, deploy) => {
  const deployment = await organization();
  const { github, addRun, history, savedIds } = deployment;
  deploy(deployment);
  const ids = addRun('acme/web', 60);
  expect(await history(flags)).toMatchObject({ code: 0 });
  expect(savedIds()).toEqual(ids);
  expect(github.calls.filter(({ credential }) => credential === TOKEN)).toEqual([]);
});

it('lists every run of a period that has more than the 1,000 that GitHub gives for one filter', async () => {
  const { github, apiOn } = await organization();
  const from = Date.parse('2026-03-01T00:00:00Z');
  // One run for each second, so that a second that two halves shared or missed would show.
  const ids = Array.from(
    { length: 1100 },
    (_, second) => github.addRun('acme/api', { created_at: iso(from + second * 1000) }).id,
  );
  expect(await allRuns(apiOn(systemClock), 'acme/api', { from, to: from + 1_099_000 })).toEqual(ids);
});

describe('the quota', () => {
  it('waits for the next hour instead of using up the reserve', async () => {
    const { installation, apiOn } = await organization();
    installation.remaining = 203;
    const waits = [];
    const clock = {
      now: Date.now,
      sleep: async (ms) => {
        waits.push({ minutes: Math.round(ms / 60_000), remaining: installation.remaining });
        installation.remaining = 5000;
      },
    };
    const notes = [];
    const api = withinQuota(apiOn(clock), 200, clock, (note) => notes.push(note));

    for (let request = 0; request < 5; request++) await api.listRepositories(1);

    // The fake charges for reading the quota, which GitHub does not.
    expect(waits).toEqual([{ minutes: 60, remaining: 199 }]);
    expect(notes).toEqual([expect.stringMatching(/The last 200 requests .* Waiting/)]);
  });

  it("leaves a deployment's handlers more than their own reserve", async () => {
    const { github, installation, settings, history } = await organization();
    installation.remaining = 2400;
    const endOfTheHour = () => {
      installation.remaining = 5000;
      const core = { limit: 5000, remaining: 2400, reset: 1, used: 2600 };
      return { status: 200, body: { resources: { core }, rate: core } };
    };
    github.fault('GET /rate_limit', endOfTheHour, 1);
    const { code, stderr } = await history([], { ...settings, GH_TOKEN: '' });
    expect(code).toBe(0);
    expect(stderr).toContain("The last 2,400 requests of this hour's quota are left for others");
  });

  it('waits as long as a rate limit asks', async () => {
    const { github, apiOn } = await organization();
    let sleptMs = 0;
    const clock = { now: () => Date.now() + sleptMs, sleep: async (ms) => void (sleptMs += ms) };
    github.fault(/repos$/, { status: 403, headers: { 'retry-after': '600' } }, 1);
    expect(await withinQuota(apiOn(clock), 0, clock, () => {}).listRepositories(1)).toEqual(['acme/api', 'acme/web']);
    expect(Math.round(sleptMs / 60_000)).toBe(10);
  });

  it('refuses a reserve that would never let it start', async () => {
    const { history } = await organization();
    expect(await history(['--reserve', '5000'])).toMatchObject({ code: 2, stderr: expect.stringMatching(/--reserve/) });
  });
});

describe('an unfinished download', () => {
  /** The jobs of one of the three runs could not be read. */
  async function interrupted() {
    const setup = await organization();
    const { github, addRun, history } = setup;
    const ids = [addRun('acme/api', 90), addRun('acme/api', 80), addRun('acme/web', 70)].flat();
    let failing = true;
    github.fault(JOBS, ({ path }) =>
      failing && Number(path.run_id) === github.runs[1].id ? { status: 502 } : undefined,
    );
    const first = await history();
    failing = false;
    github.calls.length = 0;
    return { ...setup, ids, first };
  }

  it('carries on with the same period, and fetches nothing twice', async () => {
    const { github, history, savedIds, ids, first, path } = await interrupted();
    expect(first).toMatchObject({ code: 3, stdout: expect.stringContaining('holds 2 jobs so far') });
    const { range } = JSON.parse(readFileSync(`${path}.progress`, 'utf8').split('\n')[0]);
    appendFileSync(path, '{"id":12,"na');
    appendFileSync(`${path}.progress`, '{"run":1');

    const second = await history(['--json']);

    expect(second.json()).toMatchObject({ complete: true, jobs: 3, runs: 3, from: iso(range.from), to: iso(range.to) });
    expect(savedIds()).toEqual(ids);
    expect(github.callsTo(JOBS)).toHaveLength(1);
    expect(github.callsTo(RUNS).map(({ scope }) => scope)).toEqual(['acme/api']);
  });

  it('is not mixed with another request, or resumed from files that have changed', async () => {
    const { history, savedIds, path } = await interrupted();
    expect((await history(['--since', '2d'])).stderr).toContain('an unfinished download of --org acme --since 7d');
    expect(savedIds()).toHaveLength(2);
    writeFileSync(path, '');
    expect((await history()).stderr).toContain('has lost jobs');
    writeFileSync(`${path}.progress`, 'notes\n');
    expect((await history()).stderr).toContain('is damaged');
  });
});

it('names a repository that it may not read, and saves the others', async () => {
  const { github, addRun, history, savedIds } = await organization();
  const ids = addRun('acme/web', 60);
  github.fault(RUNS, { status: 403 }, 1);
  expect(await history()).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/acme\/api could not be read.* 403/),
  });
  expect(savedIds()).toEqual(ids);
});

it('never overwrites a file', async () => {
  const { history, path } = await organization();
  writeFileSync(path, 'mine');
  expect(await history()).toMatchObject({ code: 2, stderr: expect.stringContaining('already exists') });
  expect(readFileSync(path, 'utf8')).toBe('mine');
});

it.each([
  [[], { GH_TOKEN: '' }, 2, /no GitHub credentials.*\n.*GH_TOKEN/],
  [[], { GH_TOKEN: 'secret\nvalue' }, 2, /GH_TOKEN holds characters/],
  [[], { GH_TOKEN: 'secret' }, 3, /401 Bad credentials/],
  [['--org', 'acne'], {}, 2, /sees no repository in an organisation called acne/],
  [['--org', 'acme/api'], {}, 2, /--org takes/],
  [['--repo', 'other/api'], {}, 2, /--repo takes a repository of acme/],
  [['--repo', 'gone'], {}, 3, /no repository could be read.* 404/],
  [['--since', 'a week'], {}, 2, /--since takes/],
  [['--since', '101d'], {}, 2, /more than 100 days ago/],
])('explains %j with %j, and leaves no file', async (argv, environment, code, message) => {
  const { history, path } = await organization();
  const result = await history(argv, environment);
  expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toContain('secret');
  expect([path, `${path}.progress`].filter(existsSync)).toEqual([]);
});

it.each([
  ['12h', '2026-03-18T00:00:00Z'],
  ['7d', '2026-03-11T12:00:00Z'],
  ['2W', '2026-03-04T12:00:00Z'],
  ['2026-03-01', '2026-03-01T00:00:00Z'],
  ['2026-03-01T09:00:00+01:00', '2026-03-01T08:00:00Z'],
])('reads --since %s', (text, expected) => {
  expect(readSince(text, Date.parse('2026-03-18T12:00:00Z'), 100)).toBe(Date.parse(expected));
});
