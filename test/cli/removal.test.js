// Removing a pool and emptying a deployment, with the real handlers at work while the commands watch.
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { HOUR_MS, MINUTE_MS, systemClock } from '../../src/runtime/clock.js';
import { refusal } from '../support/fake-aws.js';
import { minutesAgo } from './deployment.js';
import { startOnCall } from './on-call.js';

vi.setConfig({ testTimeout: 60_000 });

const standby = () => ({
  state: 'stopped',
  runner: null,
  tags: { 'ghr:standby': 'stamp', 'ghr:kept_until': new Date(Date.now() + HOUR_MS).toISOString() },
});

/** Returns a function that moves the time on, for the commands, the handlers and the fakes alike. */
function controlTime() {
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  return (ms) => vi.setSystemTime(Date.now() + ms);
}

function finishJob({ github }, { id }) {
  github.runners.find(({ name }) => name === id).busy = false;
  for (const job of github.jobs) if (job.runner_name === id) job.status = 'completed';
}

describe.each([true, false])('a removed pool, with a ledger: %s', (ledger) => {
  it('shows until its instances have gone, and stays in the history', async () => {
    const advance = controlTime();
    const world = await startOnCall({ ledger });
    const { aws, addToPool, invoke, ctl } = world;
    const table = aws.parameters.get('/ci/pools').value;
    const withGpu = JSON.stringify([...JSON.parse(table), { key: 'gpu', environment: 'ci-gpu' }]);
    aws.parameterVersions.length = 0;
    aws.addParameter('/ci/pools', withGpu, minutesAgo(120));
    aws.addParameter('/ci/pools', table, minutesAgo(30));
    const idle = addToPool('gpu');
    const working = addToPool('gpu', { runner: { busy: true }, working: true });
    const foreign = addToPool('gpu', { launchedAt: minutesAgo(20) });
    const gpuIn = async (...argv) => (await ctl(...argv, '--json')).json().pools.find(({ pool }) => pool === 'gpu');
    const reported = () => gpuIn('report', '--hourly-rate', 'gpu=1');
    async function sweepPastTheWindow() {
      await invoke('removed-pools');
      advance(6 * MINUTE_MS);
      await invoke('removed-pools');
    }

    expect((await ctl('status')).stdout).toMatch(/^gpu \(removed\) .* 1 working, 1 idle; 2 draining$/m);
    expect((await ctl('explain', working.id)).stdout).toMatch(/\[busy\].*Pool +gpu, removed \S+ \(30m\w* ago\)/s);
    expect((await ctl('explain', foreign.id, '--json')).json().reason).toBe('other-environment');
    expect((await reported()).dollars).toBeCloseTo(2, 1);

    await sweepPastTheWindow();
    expect((await gpuIn('status')).instances).toMatchObject([{ instanceId: working.id }]);
    finishJob(world, working);
    await sweepPastTheWindow();
    expect(aws.instances.map(({ state }) => state)).toEqual(['terminated', 'terminated', 'running']);
    expect(await gpuIn('status')).toBeUndefined();

    // EC2 forgets them.
    aws.instances.splice(0, 2);
    advance(2 * HOUR_MS);
    expect((await reported()).dollars).toBeCloseTo(2.3, 1);
    expect((await ctl('explain', idle.id, '--json')).json()).toMatchObject({
      pool: 'gpu',
      history: { end: { by: 'scale-down', reason: 'drained' } },
    });
  });
});

it('removes a removed pool’s standby, and an instance that only the ledger knows as its own', async () => {
  const advance = controlTime();
  const { aws, addToPool, invoke } = await startOnCall();
  // The warm pool ran before Terraform had written the first routing table.
  addToPool('arm');
  await invoke('arm-scale-down');
  advance(MINUTE_MS);
  addToPool('arm', { ...standby(), launchedAt: Date.now() });
  advance(5 * MINUTE_MS);
  aws.addParameter('/ci/pools', JSON.stringify([{ key: 'linux', environment: 'ci-linux' }]));

  const { detailed } = await invoke('removed-pools');
  expect(detailed.map(({ reason }) => reason)).toEqual(['drained', 'standby-released']);
  expect(aws.instances.map(({ state }) => state)).toEqual(['terminated', 'terminated']);
});

describe('empty', () => {
  /** Each of the command's pauses takes a minute, in which `meanwhile` happens and every scale-down runs. */
  async function startEmptying(options, meanwhile = () => {}) {
    const advance = controlTime();
    const world = await startOnCall(options);
    const sleep = systemClock.sleep.bind(systemClock);
    let minute = 0;
    const spy = vi.spyOn(systemClock, 'sleep').mockImplementation(async (ms) => {
      if (ms !== 10_000) return sleep(ms);
      advance(MINUTE_MS);
      meanwhile(++minute, world);
      for (const key of ['linux', 'arm']) await world.invoke(`${key}-scale-down`);
    });
    onTestFinished(() => spy.mockRestore());
    const pauses = async () => (await world.ctl('status', '--json')).json().pools.map(({ pause }) => pause);
    return { ...world, pauses, minutes: () => minute };
  }

  it('stops launches, lets a job finish, and ends when nothing is left', async () => {
    let working;
    const world = await startEmptying({}, (minute, { aws }) => {
      if (minute !== 8) return;
      expect(aws.instances.filter(({ state }) => state !== 'terminated')).toMatchObject([{ id: working.id }]);
      finishJob(world, working);
    });
    const { aws, github, addToPool, ctl } = world;
    working = addToPool('linux', { runner: { busy: true }, working: true });
    addToPool('arm');
    addToPool('linux', standby());

    const { code, stdout, stderr } = await ctl('empty');
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining('ci is empty, and can be destroyed.'),
    });
    expect(stderr).toContain(`${working.id} has gone; 0 left`);
    expect(aws.instances.map(({ state }) => state)).toEqual(['terminated', 'terminated', 'terminated']);
    expect(github.runners).toEqual([]);
    await world.queueJob();
    expect(await world.scaleUp()).toEqual(['pool-paused']);
    expect((await ctl('empty', '--wait-seconds', '0', '--json')).json()).toMatchObject({ isEmpty: true });
  });

  it.each([{}, { incumbent: true }])('waits for a launch that had begun, and drains it: %j', async (options) => {
    const { aws, ctl } = await startEmptying(
      options,
      (minute, { addToPool }) => minute === 2 && addToPool('arm', { launchedAt: Date.now() }),
    );
    expect((await ctl('empty', '--wait-seconds', '0')).code).toBe(1);
    expect((await ctl('empty')).code).toBe(0);
    expect(aws.instances).toMatchObject([{ state: 'terminated', tags: { 'ghr:drain': expect.any(String) } }]);
  });

  it('says what remains, and does not wait for what would never go', async () => {
    const { addToPool, ctl, minutes } = await startEmptying();
    addToPool('arm', { tags: { 'ghr:bypass-removal': 'true' } });
    const result = await ctl('empty');
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/still has 1 instance.*bypass-removal/s) });
    expect(minutes()).toBeLessThan(5);

    addToPool('linux', { runner: { busy: true } });
    expect((await ctl('empty', '--wait-seconds', '0')).stdout).toMatch(/linux .*\[busy\]/);
  });

  it('is undone by --cancel, but for a pause that was there before', async () => {
    const { aws, addToPool, ctl, pauses } = await startEmptying();
    addToPool('linux');
    await ctl('pause', 'arm', '--note', 'bad image');
    await ctl('empty', '--wait-seconds', '0');
    expect(await pauses()).toMatchObject([{ note: 'bad image' }, { note: 'runnerctl empty', stillOn: [] }]);

    expect((await ctl('empty', '--cancel')).code).toBe(0);
    expect(await pauses()).toMatchObject([{ note: 'bad image' }, null]);
    expect(aws.instances[0].tags).not.toHaveProperty('ghr:drain');
  });

  it('changes nothing in a dry run', async () => {
    const { aws, addToPool, ctl, pauses } = await startEmptying();
    const { id } = addToPool('linux');
    expect(await ctl('empty', '--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining(id) });
    expect(await pauses()).toEqual([null, null]);
    expect(aws.callsTo('CreateTags')).toEqual([]);
  });

  it('drains nothing while a pool cannot be paused', async () => {
    const { aws, account, addToPool, ctl } = await startEmptying({ ledger: false });
    addToPool('linux');
    account.fault('UpdateEventSourceMapping', refusal('AccessDeniedException', 'Denied', 403));
    expect(await ctl('empty')).toMatchObject({ code: 3, stdout: expect.stringContaining('ci can still launch') });
    expect(aws.callsTo('CreateTags')).toEqual([]);
  });

  it('does not call a deployment empty whose removed pools could not be read', async () => {
    const { aws, ctl } = await startEmptying();
    aws.fault('GetParameterHistory', refusal('AccessDeniedException'));
    expect(await ctl('empty')).toMatchObject({ code: 1, stdout: expect.stringContaining('may have others') });
  });
});
