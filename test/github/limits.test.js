import { describe, expect, it } from 'vitest';
import { HOUR_MS, MINUTE_MS } from '../../src/runtime/clock.js';
import { LIST, ORG, setUp } from './connect.js';

const JIT = { name: 'one', groupId: 1, labels: ['x64'] };
const statusesOf = (github, route) => github.callsTo(route).map(({ status }) => status);

it('revalidates a listing with its ETag, which costs no quota', async () => {
  const { github, connect, within } = await setUp();
  const { runners, jobs } = connect();
  const runner = github.addRunner('acme', { name: 'one' });
  const first = await runners.list(ORG, 1, within());
  expect(await runners.list(ORG, 1, within())).toEqual(first);
  expect(jobs.remainingQuota('acme')).toBe(4999);
  runner.busy = true;
  expect((await runners.list(ORG, 1, within())).items).toMatchObject([{ busy: true }]);
  expect(statusesOf(github, LIST)).toEqual([200, 304, 200]);
});

it('pays in full for a listing after its token has been renewed', async () => {
  const { github, clock, connect, within } = await setUp();
  const { runners } = connect();
  await runners.list(ORG, 1, within());
  clock.advance(HOUR_MS);
  await runners.list(ORG, 1, within());
  expect(statusesOf(github, LIST)).toEqual([200, 200]);
});

it('lists the runner groups that a repository may use', async () => {
  const { github, connect, within } = await setUp();
  github.addGroup('acme', { name: 'web', visibility: 'selected', repositories: ['web'] });
  const { runners } = connect();
  expect((await runners.listGroups(ORG, 1, within())).items.at(-1)).toMatchObject({ name: 'web', restricted: true });
  expect((await runners.listGroupsOpenTo(ORG, 'acme/api', 1, within())).items).toMatchObject([{ name: 'Default' }]);
});

describe('rate limits', () => {
  it.each([403, 429])('waits as long as a %i asks', async (status) => {
    const { github, clock, connect, within } = await setUp();
    github.fault(LIST, { status, headers: { 'retry-after': 7 } }, 1);
    await connect().runners.list(ORG, 1, within());
    expect(clock.sleeps).toEqual([7000]);
  });

  it.each([
    ['retry-after', { status: 429, headers: { 'retry-after': 90 } }, 90_000],
    ['a secondary limit', { status: 403, body: { message: 'You have exceeded a secondary rate limit' } }, MINUTE_MS],
  ])('sends nothing to the endpoint while %s outlasts the deadline', async (_, fault, pauseMs) => {
    const { github, clock, connect, within } = await setUp();
    const { runners } = connect();
    github.fault(LIST, fault, 1);
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited', retryAfterMs: pauseMs });
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    expect([github.callsTo(/runners/).length, clock.sleeps]).toEqual([1, []]);
    clock.advance(pauseMs);
    expect((await runners.list(ORG, 1, within())).total).toBe(0);
  });

  it('goes on using other endpoints, until a second one is limited too', async () => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    github.fault(/^GET .*runner/, { status: 429, headers: { 'retry-after': 90 } }, 2);
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    await runners.registrationToken(ORG, within());
    await expect(runners.listGroups(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    await expect(runners.registrationToken(ORG, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    expect(github.callsTo(/registration-token/)).toHaveLength(1);
  });

  it('rests until the reset once the hourly quota is spent, and still serves other accounts', async () => {
    const { github, clock, installation, connect, within } = await setUp();
    const { runners, jobs } = connect();
    github.install('other');
    installation.remaining = 0;
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ retryAfterMs: HOUR_MS });
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    await runners.list({ type: 'Org', name: 'other' }, 1, within());
    expect(jobs.remainingQuota('acme')).toBe(0);
    clock.advance(HOUR_MS);
    expect(jobs.remainingQuota('acme')).toBeUndefined();
    await runners.list(ORG, 1, within());
    expect(statusesOf(github, LIST)).toEqual([403, 200, 200]);
  });

  it('keeps a spent registration quota from stopping reads', async () => {
    const { github, connect, within } = await setUp();
    const { runners, jobs } = connect();
    const headers = { 'x-ratelimit-resource': 'actions_runner_registration', 'x-ratelimit-remaining': 0 };
    github.fault(/jitconfig/, { status: 403, headers });
    await expect(runners.registerJit(ORG, JIT, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    expect(jobs.remainingQuota('acme')).toBeUndefined();
    expect((await runners.list(ORG, 1, within())).total).toBe(0);
  });

  it('goes on registering once the hourly quota is spent', async () => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    github.fault(LIST, { status: 403, headers: { 'x-ratelimit-remaining': 0 } });
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    expect(await runners.registerJit(ORG, JIT, within())).toHaveProperty('runnerId');
  });

  it('says how long registrations must wait, for its own budget and for a refusal', async () => {
    const { github, clock, connect, within } = await setUp();
    const { runners } = connect({ GITHUB_POINTS_PER_MINUTE: '10' });
    await runners.registerJit(ORG, JIT, within());
    expect(runners.jitWaitMs(ORG)).toBe(0);
    await runners.registerJit(ORG, { ...JIT, name: 'second' }, within());
    expect(runners.jitWaitMs(ORG)).toBe(61_000);
    await clock.sleep(61_000);
    github.fault(/jitconfig/, { status: 429, headers: { 'retry-after': 45 } });
    await expect(runners.registerJit(ORG, JIT, within())).rejects.toMatchObject({ kind: 'rate-limited' });
    expect(runners.jitWaitMs(ORG)).toBe(45_000);
  });

  it('charges a read one point and a write five, for each route', async () => {
    const { github, clock, connect, within } = await setUp();
    const { runners } = connect({ GITHUB_POINTS_PER_MINUTE: '10' });
    const ids = ['a', 'b', 'c'].map((name) => github.addRunner('acme', { name }).id);
    await Promise.allSettled(Array.from({ length: 11 }, () => runners.list(ORG, 1, within())));
    expect(github.callsTo(LIST)).toHaveLength(10);
    await runners.deregister(ORG, ids[0], within());
    await runners.deregister(ORG, ids[1], within());
    await expect(runners.deregister(ORG, ids[2], within())).rejects.toMatchObject({ kind: 'deadline' });
    await runners.deregister(ORG, ids[2], within(2 * MINUTE_MS));
    expect([clock.sleeps, github.runners]).toEqual([[61_000], []]);
  });
});

describe('failures', () => {
  it.each([{ status: 502 }, { drop: true }])('repeats a read after %j', async (fault) => {
    const { github, clock, connect, within } = await setUp();
    github.fault(LIST, fault, 2);
    await connect().runners.list(ORG, 1, within());
    expect(clock.sleeps).toEqual([200, 400]);
  });

  it("names the route and GitHub's request id when it gives up", async () => {
    const { github, connect, within } = await setUp();
    github.fault(LIST, { status: 500, headers: { 'x-github-request-id': 'AB:12' } });
    await expect(connect().runners.list(ORG, 1, within())).rejects.toMatchObject({
      kind: 'unavailable',
      message: `${LIST}: 500 Injected fault (request AB:12)`,
    });
  });

  it.each([{ loseReply: true }, { status: 502 }])('does not repeat a write after %j', async (fault) => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    const { id } = github.addRunner('acme', { name: 'old' });
    const writes = /^DELETE|jitconfig/;
    github.fault(writes, fault);
    await expect(runners.deregister(ORG, id, within())).rejects.toMatchObject({ kind: 'unavailable' });
    await expect(runners.registerJit(ORG, JIT, within())).rejects.toMatchObject({ kind: 'unavailable' });
    expect(github.callsTo(writes)).toHaveLength(2);
  });

  it('repeats a write that a rate limit refused', async () => {
    const { github, connect, within } = await setUp();
    github.fault(/jitconfig/, { status: 429, headers: { 'retry-after': 1 } }, 1);
    await connect().runners.registerJit(ORG, JIT, within());
    expect(statusesOf(github, /jitconfig/)).toEqual([429, 201]);
  });

  it('stops waiting for a hung request', async () => {
    const { github, clock, connect, within } = await setUp();
    const { runners } = connect();
    await runners.registrationToken(ORG, within());
    github.fault(LIST, { hang: true });
    await expect(runners.list(ORG, 1, within(150))).rejects.toThrow('no answer in 150 ms');
    expect(clock.sleeps).toEqual([]);
  });

  it('sends nothing when no time is left', async () => {
    const { github, connect, within } = await setUp();
    await expect(connect().runners.list(ORG, 1, within(50))).rejects.toMatchObject({ kind: 'deadline' });
    expect(github.calls).toEqual([]);
  });

  describe.each([
    ['a login page', 'text/html', '<html>Sign in</html>'],
    ['cut-off JSON', 'application/json', '{"token":"ghs_secret","total_count":1,"runners":[{"id"'],
    ['other JSON', 'application/json', '{}'],
    ['nothing', 'application/json', ''],
  ])('a 200 that holds %s', (_, type, proxyText) => {
    it.each([
      ['a listing', LIST, (runners, deadline) => runners.list(ORG, 1, deadline)],
      ['a look-up by name', LIST, (runners, deadline) => runners.findByName(ORG, 'one', deadline)],
      ['a deregistration', /^DELETE/, (runners, deadline) => runners.deregister(ORG, 1, deadline)],
      ['a registration', /jitconfig/, (runners, deadline) => runners.registerJit(ORG, JIT, deadline)],
      ['a token', /access_tokens/, (runners, deadline) => runners.list(ORG, 1, deadline)],
      ['an installation', /installation$/, (runners, deadline) => runners.list(ORG, 1, deadline)],
    ])('does not pass for %s', async (_what, route, call) => {
      const { github, connect, within } = await setUp();
      github.fault(route, { status: 200, headers: { 'content-type': type }, proxyText });
      await expect(call(connect().runners, within())).rejects.toMatchObject({
        kind: 'unavailable',
        message: expect.not.stringContaining('ghs_'),
      });
    });
  });
});
