import { describe, expect, it, vi } from 'vitest';
import { causeOf } from '../../src/cli/explain/job-cause.js';
import { readSubject } from '../../src/cli/explain/subject.js';
import { refusal } from '../support/fake-aws.js';
import { minutesAgo } from './deployment.js';
import { startOnCall } from './on-call.js';
import { runnerctl } from './runnerctl.js';

vi.setConfig({ testTimeout: 60_000 });

const DENIED = refusal('AccessDeniedException', 'Denied', 403);
const isoAgo = (minutes) => new Date(minutesAgo(minutes)).toISOString();
const keyOf = (job) => `acme/api#${job.id}`;
const reasonsOf = ({ detailed }) => detailed.map(({ reason }) => reason);
const loseTable = ({ account }) => {
  for (const { variables } of account.functions) variables.LEDGER_TABLE = 'no-such-table';
};

describe('status --prefix', () => {
  it('shows every pool, without a scan for jobs', async () => {
    const { addToPool, queueJob, scaleUp, github, ctl } = await startOnCall();
    addToPool('linux', { runner: { busy: true }, working: true });
    addToPool('arm', { tags: { 'ghr:idle_detected_at': isoAgo(9) } });
    const oldest = await queueJob({ created_at: isoAgo(12) });
    await queueJob();
    await scaleUp();
    const scansBefore = github.callsTo(/runs|jobs/).length;

    const { code, stdout, stderr } = await ctl('status');
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/arm +0 +- +0 +1 of 1 +1 idle\nlinux +2 +12m\S* +2 +1 of 1 +1 working\n/);
    expect(stdout).toMatch(/quota for acme has [\d,]+ requests left/);
    expect((await ctl('status', '--json')).json().pools[1]).toMatchObject({
      pool: 'linux',
      oldestJob: keyOf(oldest),
      pause: null,
      instances: [{ phase: 'working', jobLookup: 'not-asked' }],
    });
    expect(github.callsTo(/runs|jobs/)).toHaveLength(scansBefore);
  });

  it('says that queued jobs are unknown without a ledger, and still gives the quota', async () => {
    const { code, stdout } = await (await startOnCall({ incumbent: true })).ctl('status');
    expect(code).toBe(0);
    expect(stdout).toMatch(/linux +\? +\? +0 +0 of 3\n.*There is no ledger.*quota for acme/s);
  });

  it('does not take a ledger that it cannot read for an empty one', async () => {
    const world = await startOnCall();
    loseTable(world);
    const { code, stderr, json } = await world.ctl('status', '--json');
    expect(code).toBe(3);
    expect(stderr).toContain('the ledger no-such-table could not be read');
    expect(json()).toMatchObject({ ledger: 'unreadable', pools: [{ queuedJobs: null }, { queuedJobs: null }] });
    expect(await runnerctl(['status', '--function', 'ci-arm-scale-down'])).toMatchObject({ code: 3, stderr });
  });
});

describe.each([
  ['a ledger', true],
  ['only tags and logs', false],
])('explain, with %s', (_, ledger) => {
  it('follows a job from its queue to a spot reclaim', async () => {
    const { aws, addToPool, queueJob, updateJob, scaleUp, invoke, ctl } = await startOnCall({ ledger });
    addToPool('linux', { runner: { busy: true } });
    const job = await queueJob({ name: 'build \x1b[2J', workflow_name: 'CI\u202e' });
    const explain = async () => (await ctl('explain', keyOf(job), '--json')).json();
    expect(await explain()).toMatchObject({ reason: 'dispatch-waiting', pool: 'linux' });

    await scaleUp();
    expect(await explain()).toMatchObject({
      reason: 'at-maximum',
      advice: expect.stringContaining('raise the maximum'),
    });

    aws.instances[0].state = 'terminated';
    await scaleUp();
    const instance = aws.instances[1];
    expect(await explain()).toMatchObject({ reason: 'booting', meaning: expect.stringContaining(instance.id) });

    await updateJob(job, { status: 'in_progress', runner_name: instance.id, started_at: isoAgo(0) });
    expect((await explain()).reason).toBe('running');

    Object.assign(instance, { state: 'terminated', stateReason: 'Server.SpotInstanceTermination' });
    await invoke('linux-scale-down');
    await updateJob(job, { status: 'completed', conclusion: 'failure', completed_at: isoAgo(-1) });
    const { reason, timeline, unknown } = await explain();
    expect(reason).toBe('spot-reclaimed');
    expect(timeline.map(({ event }) => event).join()).toBe(
      `queued,routed,parked,launched,started,${ledger ? 'instance ended,' : ''}ended`,
    );
    expect(unknown.join()).toMatch(ledger ? /^$/ : /^there is no ledger/);

    const { code, stdout } = await ctl('explain', `https://github.com/acme/api/actions/runs/1/job/${job.id}?pr=2`);
    expect(code).toBe(0);
    expect(stdout).toContain(`killed: its instance ${instance.id} was reclaimed by EC2 as spot capacity.`);
    expect(stdout).toContain(String.raw`CI\u202e / build \u001b[2J`);
  });

  it('says who ended an instance that EC2 has forgotten', async () => {
    const { aws, addToPool, invoke, ctl } = await startOnCall({ ledger });
    const { id } = addToPool('arm', { tags: { 'ghr:idle_detected_at': isoAgo(9) } });
    expect((await ctl('explain', id, '--json')).json()).toMatchObject({ pool: 'arm', inFleet: true, reason: 'idle' });
    await invoke('arm-scale-down');
    aws.instances.length = 0;

    const { code, stdout } = await ctl('explain', id);
    expect(code).toBe(4);
    expect(stdout).toContain(`${id} is terminated: it was removed by scale-down (online and not busy`);
    expect(stdout).toMatch(/Evidence +its runner was read as idle from \S+ on, and the job check found no job/);
    expect(stdout).toMatch(/Pool +arm/);
  });
});

it('explain finds a spot reclaim in the log of the instance event handler, with no ledger', async () => {
  const { aws, account, fn, addToPool, invoke, ctl } = await startOnCall({ ledger: false });
  const variables = { ...fn('arm-scale-down').variables, ENVIRONMENT: 'ci', INSTANCE_EVENT_ENVIRONMENTS: 'ci-arm' };
  account.addFunction('ci-instance-events', 'instanceEventHandler', variables);
  const { id } = addToPool('arm');
  await invoke('arm-scale-down');
  Object.assign(aws.instances[0], { state: 'terminated', stateReason: 'Server.SpotInstanceTermination' });
  await invoke('instance-events', {
    source: 'aws.ec2',
    'detail-type': 'EC2 Instance State-change Notification',
    detail: { 'instance-id': id, state: 'terminated' },
  });
  aws.instances.length = 0;
  expect((await ctl('explain', id, '--json')).json()).toMatchObject({ pool: 'arm', history: { end: { by: 'ec2' } } });
});

describe('explain JOB', () => {
  it('answers for a job that no pool takes, one whose webhook was lost, and one that does not exist', async () => {
    const { addJob, queueJob, ctl } = await startOnCall();
    const refused = await queueJob({ labels: ['self-hosted', 'gpu'] });
    expect((await ctl('explain', keyOf(refused))).stdout).toContain('no pool takes the labels ["self-hosted","gpu"]');
    expect((await ctl('explain', keyOf(addJob()), '--json')).json()).toMatchObject({
      reason: 'no-dispatch',
      pool: 'linux',
    });
    expect((await ctl('explain', 'acme/api#999999')).code).toBe(4);
  });

  it('agrees with the reconciler about a job whose parked dispatch was lost', async () => {
    const { aws, addToPool, queueJob, scaleUp, invoke, ctl } = await startOnCall();
    addToPool('linux', { runner: { busy: true } });
    const job = await queueJob({ created_at: isoAgo(12) });
    expect(await scaleUp()).toEqual(['at-maximum']);
    const explain = async () => (await ctl('explain', keyOf(job), '--json')).json();
    expect(await explain()).toMatchObject({ reason: 'at-maximum', reconciler: 'dispatch-waiting' });

    aws.messages.length = 0;
    expect(await explain()).toMatchObject({ reason: 'stranded', reconciler: 'stranded' });
    expect(reasonsOf(await invoke('reconciler'))).toEqual(['stranded']);
  });

  it('counts a runner that was launched for another job, as the handlers do', async () => {
    const { addToPool, addJob, ctl } = await startOnCall();
    const { id } = addToPool('linux', { launchedAt: minutesAgo(1), runner: null });
    const { reason, meaning } = (await ctl('explain', keyOf(addJob()), '--json')).json();
    expect({ reason, meaning }).toEqual({ reason: 'runner-coming', meaning: expect.stringContaining(id) });
  });

  it('says so when the ledger cannot be read, and answers from the logs', async () => {
    const world = await startOnCall();
    const job = await world.queueJob();
    loseTable(world);
    const { code, json } = await world.ctl('explain', keyOf(job), '--json');
    expect(code).toBe(3);
    expect(json()).toMatchObject({ reason: 'dispatch-waiting', ledger: 'unreadable' });
  });

  it.each([
    ' acme/api-12345678#7 ',
    'https://github.com/acme/api-12345678/actions/runs/5/job/7#step:2:1',
    'github.com/acme/api-12345678/actions/runs/5/job/7/',
    'https://github.com/acme/api-12345678/actions/runs/5/attempts/2/job/7',
    'https://github.com/acme/api-12345678/pull/3/checks?check_run_id=7',
    'https://ghe/acme/api-12345678/runs/7?check_suite_focus=true',
    'https://ghe.example.com/api/v3/repos/acme/api-12345678/actions/jobs/7',
  ])('reads %j', (text) => {
    expect(readSubject(text)).toEqual({ job: { repository: 'acme/api-12345678', id: 7 } });
  });

  it("lists the instances of a queued job's pool once", async () => {
    const { aws, queueJob, ctl } = await startOnCall();
    const job = await queueJob();
    aws.calls.length = 0;
    await ctl('explain', keyOf(job));
    const isOfWholePool = (call) => /ci-linux/.test(JSON.stringify(call)) && !/launched_for/.test(JSON.stringify(call));
    expect(aws.callsTo('DescribeInstances').filter(isOfWholePool)).toHaveLength(1);
  });

  const MINUTE = 60_000;
  const failedAt100 = { status: 'completed', conclusion: 'failure', runnerName: 'i-1', completedAt: 100 * MINUTE };
  const spot = { by: 'ec2', reason: 'Server.SpotInstanceTermination' };
  const launched = { launches: [{ at: 0, instanceId: 'i-1', dispatch: '7:first' }] };
  it.each([
    ['killed-by-scale-down', failedAt100, { end: { by: 'scale-down', reason: 'idle', at: 95 * MINUTE } }],
    ['finished', failedAt100, { end: { by: 'scale-down', reason: 'idle', at: 101 * MINUTE } }],
    ['finished', failedAt100, { end: { by: 'itself', at: 101 * MINUTE } }],
    ['instance-ended', failedAt100, { end: { by: 'someone-else', at: 95 * MINUTE } }],
    ['end-unknown', failedAt100, { end: { by: 'someone-else' } }],
    ['spot-reclaimed', failedAt100, { end: { ...spot, at: 101 * MINUTE } }],
    ['finished', failedAt100, { end: { ...spot, at: 130 * MINUTE } }],
    ['finished', { ...failedAt100, conclusion: 'success' }, { end: { ...spot, at: 99 * MINUTE } }],
    ['spot-reclaimed', { status: 'in_progress', runnerName: 'i-1' }, { end: spot }],
    ['ended-unstarted', { status: 'completed', conclusion: 'cancelled' }, {}],
    ['not-ready', { status: 'waiting' }, {}],
    ['boot-failed', launched, { end: { by: 'scale-down', neverOnline: true } }],
    ['runner-taken', launched, { jobs: [{ repository: 'acme/api', id: 8 }] }],
    ['runner-lost', launched, { end: spot }],
    ['runner-not-taking', launched, {}],
    ['invalid-label', { lastDecision: { at: 1, reason: 'invalid-label', waiting: false } }, {}],
  ])('gives %s for the job %j and the instance %j', (reason, fields, history) => {
    const job = { repository: 'acme/api', id: 7, status: 'queued', createdAt: 0, launches: [], ...fields };
    const instance = { id: 'i-1', launchedAt: 0, jobs: [], ...history };
    const ranOn = job.runnerName && instance;
    const story = {
      job,
      ranOn,
      instances: new Map([['i-1', instance]]),
      bootTimeMs: 5 * MINUTE,
      verdict: { reason: 'stranded' },
    };
    expect(causeOf(story, 200 * MINUTE).reason).toBe(reason);
  });
});

describe('pause', () => {
  const triggersOf = ({ fn }, key = 'linux') =>
    [...fn(`${key}-scale-up`).queues, ...(fn(`${key}-pool`)?.schedules ?? [])].map(({ enabled = true }) => enabled);

  it('stops every launch of one pool, keeps its dispatch, and sends no more, until it is resumed', async () => {
    const world = await startOnCall();
    const { aws, addJob, queueJob, scaleUp, invoke, ctl } = world;
    const job = await queueJob();
    expect(await ctl('pause', 'linux', '--note', 'bad image')).toMatchObject({ code: 0, stderr: '' });
    expect([triggersOf(world), triggersOf(world, 'arm')]).toEqual([[false, false], [true]]);

    // The handlers are invoked all the same, as they are once Terraform has turned their triggers on again.
    addJob();
    expect(await scaleUp()).toEqual(['pool-paused']);
    await invoke('linux-pool', { poolSize: 1 });
    expect(reasonsOf(await invoke('reconciler'))).toEqual(['pool-paused', 'pool-paused']);
    expect([aws.instances.length, aws.messages.length]).toEqual([0, 1]);
    expect((await ctl('status')).stdout).toMatch(/linux \(paused\) +2 .*\(bad image\)/s);
    expect((await ctl('explain', keyOf(job))).stdout).toContain('runnerctl resume linux');

    expect((await ctl('resume', 'linux')).code).toBe(0);
    expect(triggersOf(world)).toEqual([true, true]);
    expect(await scaleUp()).toEqual(['job-queued']);
    expect(aws.instances).toHaveLength(1);
  });

  it('changes nothing in a dry run', async () => {
    const world = await startOnCall();
    const { steps } = (await world.ctl('pause', 'linux', '--dry-run', '--json')).json().pools[0];
    expect(steps.map(({ result }) => result)).toEqual(['would-do', 'would-do', 'would-do']);
    expect((await world.ctl('status', '--json')).json().pools[1].pause).toBeNull();
    expect(triggersOf(world)).toEqual([true, true]);
  });

  it("works without a table, keeps the Scheduler's input, and warns of a short retention", async () => {
    const world = await startOnCall({ incumbent: true });
    world.aws.retentionSeconds = 3600;
    const { code, stderr } = await world.ctl('pause', '--all');
    expect(code).toBe(0);
    expect(stderr).toContain('ci-arm-queued-builds keeps a dispatch for only 1h');
    expect(triggersOf(world)).toEqual([false, false]);
    expect((await world.ctl('status')).stdout).toContain('arm (paused)');
    await world.ctl('resume', 'linux');
    expect(world.fn('linux-pool').schedules).toMatchObject([{ enabled: true, input: '{"poolSize":2}' }]);
  });

  it('without a table, leaves the reconciler to send one dispatch for a job, and no more', async () => {
    const { aws, addJob, invoke, ctl } = await startOnCall({ ledger: false });
    await ctl('pause', 'linux');
    addJob();
    expect(reasonsOf(await invoke('reconciler'))).toEqual(['stranded']);
    expect(reasonsOf(await invoke('reconciler'))).toEqual(['dispatch-waiting']);
    expect(aws.messages).toHaveLength(1);
  });

  it.each([
    ['the ledger is down', loseTable, [false, false]],
    ['a right is missing', ({ account }) => account.fault('UpdateEventSourceMapping', DENIED), [true, false]],
  ])('does the rest, and says that it is incomplete, when %s', async (_, spoil, triggers) => {
    const world = await startOnCall();
    spoil(world);
    const { code, stdout } = await world.ctl('pause', 'linux');
    expect(code).toBe(3);
    expect(stdout).toContain('linux is not fully paused');
    expect(triggersOf(world)).toEqual(triggers);
  });

  it('refuses when it is not clear which pool is meant, or nothing would stop its launches', async () => {
    const world = await startOnCall({ ledger: false });
    world.fn('linux-scale-up').queues = [];
    const refusedWith = (text) => ({ code: 2, stderr: expect.stringContaining(text) });
    expect(await world.ctl('pause')).toMatchObject(refusedWith('name a pool, or pass --all'));
    expect(await world.ctl('pause', 'linx')).toMatchObject(refusedWith('The pools are: arm, linux.'));
    expect(await world.ctl('pause', '--all')).toMatchObject(refusedWith('linux cannot be paused'));
    expect(triggersOf(world, 'arm')).toEqual([true]);
  });
});

describe.each(['true', '1', 'Yes', ' on '])('a scale-down with DRY_RUN=%j beside the live one', (DRY_RUN) => {
  it('is not taken for it, and its removals are not taken for ends', async () => {
    const { account, aws, fn, addToPool, invoke, ctl } = await startOnCall({ ledger: false });
    account.addFunction('ci-linux-a-trial', 'scaleDownHandler', { ...fn('linux-scale-down').variables, DRY_RUN });
    account.functions.unshift(account.functions.pop());
    const { id } = addToPool('linux', { tags: { 'ghr:idle_detected_at': isoAgo(9) } });
    expect((await ctl('explain', id, '--json')).json().settingsFrom).toBe('function ci-linux-scale-down');

    fn('linux-scale-down').variables.DRY_RUN = DRY_RUN;
    for (const name of ['linux-a-trial', 'linux-scale-down']) expect(reasonsOf(await invoke(name))).toEqual(['idle']);
    aws.instances.length = 0;
    expect((await ctl('explain', id, '--json')).json().history.end.by).toBe('unknown');
  });
});

describe('drain', () => {
  const drainedIn = (aws) => aws.instances.filter(({ tags }) => tags['ghr:drain']).map(({ id }) => id);

  it("tags only the pool's instances from before the time, and can be cancelled", async () => {
    const { aws, addToPool, ctl } = await startOnCall({ incumbent: true });
    const old = addToPool('linux', { launchedAt: minutesAgo(180) });
    addToPool('linux');
    addToPool('arm', { launchedAt: minutesAgo(180) });

    expect((await ctl('drain', 'linux', '--before', '2h', '--dry-run')).stdout).toContain(old.id);
    expect(drainedIn(aws)).toEqual([]);
    expect((await ctl('drain', 'linux', '--before', '2h', '--wait-seconds', '0')).code).toBe(0);
    expect(drainedIn(aws)).toEqual([old.id]);
    await ctl('drain', 'linux', '--cancel');
    expect(drainedIn(aws)).toEqual([]);
    expect(aws.callsTo('TerminateInstances')).toEqual([]);
  });

  it('follows the drain, and says what holds the rest', async () => {
    const { aws, addToPool, ctl } = await startOnCall({ ledger: false });
    const leaving = addToPool('linux');
    addToPool('linux', { runner: { busy: true } });
    addToPool('linux', { tags: { 'ghr:bypass-removal': 'true' } });
    const draining = ctl('drain', 'linux', '--wait-seconds', '2');
    await vi.waitUntil(() => drainedIn(aws).length === 3, { timeout: 30_000 });
    aws.instances[0].state = 'terminated';

    const { code, stdout, stderr } = await draining;
    expect(code).toBe(1);
    expect(stderr).toContain(`${leaving.id} has gone; 2 of 3 left`);
    expect(stdout).toMatch(/1 of 3 have gone\.\n.*\[busy\]\n.*until its ghr:bypass-removal tag is removed/);
  });
});
