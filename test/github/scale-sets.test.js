import { expect, onTestFinished, test } from 'vitest';
import { parseOwner } from '../../src/fleet/owner.js';
import { ScaleSetService } from '../../src/github/scale-set-service.js';
import { githubScaleSets } from '../../src/github/scale-sets.js';
import { systemClock } from '../../src/runtime/clock.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { createFakeClock, START } from '../support/fake-clock.js';
import { exception, startFakeScaleSets } from '../support/fake-scale-sets.js';

const SPEC = { name: 'ci-linux', owner: parseOwner('acme'), runnerGroup: 'Default', disableAutoUpdate: false };

async function setUp(registrationToken = async () => 'registration-secret') {
  const clock = createFakeClock();
  const service = await startFakeScaleSets({ clock });
  onTestFinished(() => service.close());
  const settings = { ghesUrl: service.url, userAgent: 'test' };
  const sets = githubScaleSets(new ScaleSetService({ registrationToken }, settings, clock), clock);
  return { clock, service, sets, within: () => new Deadline(clock, 60_000) };
}

async function inSession() {
  const context = await setUp();
  const set = await context.sets.create(SPEC, context.within());
  return { ...context, set, session: await context.sets.openSession(set, 'ci', context.within()) };
}

const item = (messageType, rest) => ({
  messageType,
  jobId: 'guid',
  ownerName: 'acme',
  repositoryName: 'api',
  workflowRunId: 9,
  scaleSetAssignTime: '2026-03-02T11:59:00Z',
  ...rest,
});

test.each([
  ['acme', 'builders', 7],
  ['enterprises/big', 'Builders', 7],
  ['acme', 'Default', 1],
  ['acme/app', 'Builders', 1],
])('a set of %s is made in the group %s, and then found', async (owner, runnerGroup, runnerGroupId) => {
  const { service, sets, within } = await setUp();
  const spec = { ...SPEC, owner: parseOwner(owner), runnerGroup, disableAutoUpdate: true };
  expect(await sets.find(spec, within())).toBeUndefined();
  const made = await sets.create(spec, within());
  expect(service.sets).toMatchObject([{ runnerGroupId, labels: [{ type: 'System', name: 'ci-linux' }] }]);
  service.statistics = { totalAssignedJobs: 5, totalRunningJobs: 2 };
  expect(await sets.find(spec, within())).toEqual({ ...made, disableAutoUpdate: true, count: 3 });
  expect(service.callsTo(/registration/).map(({ body }) => body.url)).toEqual([`${service.url}/${owner}`]);
});

test('there is no falling back from a missing group', async () => {
  const { service, sets, within } = await setUp();
  await expect(sets.create({ ...SPEC, runnerGroup: 'Gone' }, within())).rejects.toMatchObject({
    kind: 'rejected',
    message: 'acme has no runner group "Gone"',
  });
  expect(service.sets).toEqual([]);
});

test('the admin token is renewed a minute before it expires, and when it is refused', async () => {
  const { clock, service, sets, within } = await setUp();
  const tokensAfter = async (act) => (act(), await sets.find(SPEC, within()), service.callsTo(/registration/).length);
  expect(await tokensAfter(() => {})).toBe(1);
  expect(await tokensAfter(() => clock.advance(18 * 60_000))).toBe(1);
  expect(await tokensAfter(() => clock.advance(61_000))).toBe(2);
  expect(await tokensAfter(() => service.adminTokens.clear())).toBe(3);
});

test.each([401, 403, 503])('a new registration token that gets %i is tried again', async (status) => {
  const { service, sets, within } = await setUp();
  service.faults.add(/registration/, { status }, 2);
  expect(await sets.find(SPEC, within())).toBeUndefined();
});

test('lost access is not taken for a set that has vanished', async () => {
  const { sets, within } = await setUp(() => Promise.reject(new Failure('not-found', '404')));
  await expect(sets.get({ ...SPEC, id: 1 }, within())).rejects.toMatchObject({ kind: 'denied' });
});

test.each([
  [{ status: 200, text: '<html>Sign in</html>' }, 'unavailable'],
  [{ status: 502, text: 'Bad gateway' }, 'unavailable'],
  [{ drop: true }, 'unavailable'],
  [{ status: 429, headers: { 'retry-after': '120' } }, 'rate-limited'],
  [exception(400, 'RunnerScaleSetNotFoundException'), 'not-found'],
])('the answer %j is a failure that holds no token', async (answer, kind) => {
  const { service, sets, within } = await setUp();
  service.faults.add(/runnerscalesets/, answer);
  const failure = await sets.find(SPEC, within()).catch((error) => error);
  expect(failure.kind).toBe(kind);
  expect(failure.message).not.toMatch('secret');
});

test('a registration is sent once, and a name that is taken is a conflict', async () => {
  const { service, sets, set, within } = await inSession();
  service.faults.add(/generatejitconfig/, { status: 503 }, 1);
  await expect(sets.registerJit(set, 'i-1', within())).rejects.toMatchObject({ inDoubt: true });
  expect(await sets.registerJit(set, 'i-1', within())).toMatchObject({ runnerId: service.runners[0].id });
  await expect(sets.registerJit(set, 'i-1', within())).rejects.toMatchObject({ kind: 'conflict' });
});

test('a set has one session, and closing an expired one is no failure', async () => {
  const { service, sets, set, session, within } = await inSession();
  await expect(sets.openSession(set, 'other', within())).rejects.toMatchObject({ kind: 'conflict' });
  await session.close(within());
  expect(service.session).toBeUndefined();
  await session.close(within());
  await expect(session.poll(1, within())).rejects.toMatchObject({ kind: 'not-found' });
});

test('a message is read, and what cannot be read in it is skipped', async () => {
  const { service, session, within } = await inSession();
  const items = [
    { messageType: 'JobAvailable', runnerRequestId: 4 },
    item('JobAssigned'),
    item('JobStarted', { runnerName: 'i-1' }),
    item('JobCompleted', { runnerName: '', scaleSetAssignTime: '0001-01-01T00:00:00Z' }),
    item('JobPaused'),
    item('JobAssigned', { ownerName: null }),
    null,
  ];
  service.messages.push({ id: 41, items });
  service.statistics = { totalAssignedJobs: 0, totalRunningJobs: 2 };
  const job = { key: 'guid', repository: 'acme/api', runId: 9, assignedAt: START - 60_000 };
  expect(await session.poll(3, within())).toEqual({
    id: 41,
    count: 0,
    hasMore: false,
    news: [
      { type: 'available', requestId: 4 },
      { type: 'assigned', job },
      { type: 'started', job, runnerName: 'i-1' },
      { type: 'completed', job: { ...job, assignedAt: START } },
    ],
  });
});

test('a poll states the capacity, and the last message that was acknowledged', async () => {
  const { service, session, within } = await inSession();
  service.messages.push({ id: 41, items: Array(50).fill(item('JobAssigned')) });
  expect((await session.poll(3, within())).hasMore).toBe(true);
  await session.poll(0, within());
  await session.acknowledge(41, within());
  expect(await session.poll(Infinity, within())).toBeUndefined();
  const polls = service.callsTo(/GET \/queue/);
  expect(polls.map(({ headers, query }) => [headers['x-scalesetmaxcapacity'], query.lastMessageId])).toEqual([
    ['3', undefined],
    ['0', undefined],
    ['2147483647', '41'],
  ]);
});

test.each([
  ['poll', 1],
  ['acquire', [4]],
  ['acknowledge', 41],
])('%s refreshes a queue token that has expired', async (method, argument) => {
  const { service, session, within } = await inSession();
  service.session.token = 'another';
  await session[method](argument, within());
  expect(service.callsTo(/PATCH/)).toHaveLength(1);
});

test.each([
  ['has no body', { status: 200 }, 60_000],
  ['outlasts the deadline', { hang: true }, 300],
])('a poll that %s gives no message', async (_, answer, ms) => {
  const { service, session } = await inSession();
  service.faults.add('GET /queue', answer);
  expect(await session.poll(1, new Deadline(systemClock, ms))).toBeUndefined();
});
