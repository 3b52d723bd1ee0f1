// `doctor --boot`, with the real scale-up and scale-down at work. The test plays the instance.
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { MINUTE_MS, systemClock } from '../../src/runtime/clock.js';
import { refusal } from '../support/fake-aws.js';
import { startOnCall } from './on-call.js';
import { runnerctl } from './runnerctl.js';

vi.setConfig({ testTimeout: 60_000 });

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JIT_CONFIG: 'true', RUNNER_LABELS: 'self-hosted,linux' };
const POLL_MS = 5000;
const STAGES = ['launched', 'token collected', 'runner online', 'agent ready', 'retired', 'deregistered'];

async function start({ variables, ledger = false, ...options } = {}) {
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  const world = await startOnCall({ ledger, ...options });
  const { aws, account, github, invoke, ctl, fn } = world;
  const scaleUp = fn('linux-scale-up').variables;
  Object.assign(scaleUp, JIT, { ENABLE_ORGANIZATION_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '2' }, variables);
  account.run = async (name, event) => (await invoke(name.replace('ci-', ''), event)).result;

  const instance = () => aws.instances[0];
  const tokenName = () => `${scaleUp.SSM_TOKEN_PATH}/${instance().id}`;
  const setRunner = (fields) => Object.assign(github.runners[0], fields);
  const end = (stateReason) => Object.assign(instance(), { state: 'terminated', stateReason });
  const does = {
    nothing: () => {},
    expectAgent: () => (instance().tags['ghr:agent'] = '0'),
    collect: () => aws.parameters.delete(tokenName()),
    connect: () => setRunner({ status: 'online', os: 'linux', version: '2.330.0' }),
    announce: () => (instance().tags['ghr:agent'] = '1'),
    shutDown: () => end('Client.InstanceInitiatedShutdown'),
    reclaim: () => end('Server.SpotInstanceTermination'),
    refuse: () =>
      instance().tags['ghr:retire'] && (instance().tags['ghr:retire_refused'] = instance().tags['ghr:retire']),
    obey: () => instance().tags['ghr:retire'] && does.shutDown(),
  };

  /** Each turn the instance does the next of `steps`, a minute apart, and then the last every five. Scale-down sweeps after each. */
  function live(...steps) {
    let turn = 0;
    return async () => {
      vi.setSystemTime(Date.now() + (turn < steps.length ? 1 : 5) * MINUTE_MS);
      does[steps[Math.min(turn++, steps.length - 1)]]();
      await invoke('linux-scale-down');
      if (instance().state === 'terminated') instance().stateReason ??= 'Client.UserInitiatedShutdown';
    };
  }
  const sleep = vi.spyOn(systemClock, 'sleep');
  onTestFinished(() => {
    sleep.mockRestore();
    vi.useRealTimers();
  });
  function boot(steps, ...argv) {
    const turn = live(...steps);
    sleep.mockImplementation(async (ms) => (ms === POLL_MS ? turn() : undefined));
    return ctl('doctor', '--boot', 'linux', ...argv);
  }
  const launchOnly = (...argv) => boot([], '--wait-seconds', '0', ...argv);
  return { ...world, instance, tokenName, live, boot, launchOnly };
}

const HEALTHY = ['expectAgent', 'collect', 'connect', 'announce', 'obey'];
const lastStage = (run) => run.json().stages.at(-1);

describe('a pool that works', () => {
  it('passes every stage, each with its time, and leaves nothing', async () => {
    const { boot, aws, github, instance, tokenName } = await start({ ledger: true });
    const { code, stdout } = await boot(HEALTHY);
    expect(stdout.replaceAll(/m\d+s/g, 'm').replaceAll(/ +/g, ' ').replace(/\d+s/, '0s').split('\n')).toEqual([
      expect.stringContaining(`ok launched 0s ${instance().id}`),
      'ok token collected 2m',
      'ok runner online 3m',
      'ok agent ready 4m',
      expect.stringMatching(/^ok retired 15m it shut itself down when scale-down asked$/),
      expect.stringMatching(/^ok deregistered 15m$/),
      '',
      'The boot test of linux has passed.',
      '',
    ]);
    expect(code).toBe(0);
    expect([aws.instances.map(({ state }) => state), github.runners]).toEqual([['terminated'], []]);
    expect(aws.parameters.has(tokenName())).toBe(false);
    const tokenReads = aws.calls.filter(({ input }) => input.Names?.includes(tokenName()));
    expect(new Set(tokenReads.map(({ input }) => input.WithDecryption))).toEqual(new Set([false]));
  });

  it("passes without an agent, in the incumbent's deployment", async () => {
    const { boot } = await start({ incumbent: true });
    const run = await boot(['collect', 'connect', 'nothing'], '--json');
    expect(run.json().stages.map(({ stage, level }) => [stage, level])).toEqual(
      STAGES.map((stage) => [stage, stage === 'agent ready' ? 'skip' : 'ok']),
    );
    expect(run.code).toBe(0);
  });

  it('passes when SSM will not show the token', async () => {
    const { boot, aws } = await start();
    aws.fault(({ input }) => input.Names?.[0].includes('/tokens/'), refusal('AccessDeniedException', 'Denied'));
    const run = await boot(HEALTHY, '--json');
    expect(run.json()).toMatchObject({ ok: true, stages: { 1: { stage: 'token collected', level: 'skip' } } });
  });
});

describe('a failure', () => {
  it.each([
    [['shutDown'], 'token collected', /shut itself down/],
    [['nothing'], 'token collected', /did not collect its token within the boot time of 5m/],
    [['connect'], 'token collected', /its token is still in SSM/],
    [['collect', 'nothing'], 'runner online', /did not come online within/],
    [['collect', 'reclaim'], 'runner online', /took the spot instance back/],
    [['collect', 'connect', 'shutDown'], 'agent ready', /shut itself down/],
    [['expectAgent', 'collect', 'connect', 'nothing'], 'agent ready', /never became ready/],
    [['collect', 'connect', 'announce', 'refuse'], 'retired', /refused to retire/],
    [['collect', 'connect', 'announce', 'nothing'], 'retired', /did not answer/],
  ])('of an instance that does %j is at "%s"', async (steps, stage, note) => {
    const run = await (await start()).boot(steps, '--json');
    expect(lastStage(run)).toMatchObject({ stage, level: 'fail', note: expect.stringMatching(note) });
    expect(run.code).toBe(1);
  });

  it("comes with the end of the boot's log, as text", async () => {
    const { boot, account, instance } = await start();
    const line = (message) => ({ group: '/ci-linux/instances', stream: `${instance().id}/boot.log`, message });
    account.fault('GetLogEvents', () => void account.logs.push(line('Installing git'), line('no route \x1b[2J')), 1);
    expect((await boot(['shutDown'])).stdout).toMatch(
      /boot\.log in .*:\n {2}Installing git\n {2}no route \\u001b\[2J\n/,
    );
  });

  it('says where else to look when there is no log', async () => {
    const { boot, instance } = await start();
    expect((await boot(['shutDown'])).stdout).toContain(`get-console-output --latest --instance-id ${instance().id}`);
  });

  it("gives the sweep's reason when the wait ends first", async () => {
    const { boot } = await start();
    const run = await boot(HEALTHY, '--wait-seconds', '5m', '--json');
    expect(lastStage(run)).toMatchObject({ stage: 'retired', note: expect.stringContaining('[window-open]') });
  });

  it("gives EC2's refusal, and trips no breaker", async () => {
    const { launchOnly, aws, ctl } = await start({ ledger: true });
    aws.fault('CreateFleet', refusal('UnauthorizedOperation', 'No right to pass the role', 403));
    const before = (await ctl('status', '--json')).json().pools;
    for (let tries = 0; tries < 4; tries++) {
      vi.setSystemTime(Date.now() + MINUTE_MS);
      expect(lastStage(await launchOnly('--json')).note).toMatch(/\[launch-failed\].*No right to pass the role/);
    }
    expect((await ctl('status', '--json')).json().pools).toEqual(before);
  });

  it.each([
    ['pool-paused', ({ ctl }) => ctl('pause', 'linux')],
    ['at-maximum', ({ addToPool }) => [addToPool('linux'), addToPool('linux')]],
  ])('keeps to %s', async (reason, arrange) => {
    const world = await start({ ledger: true });
    await arrange(world);
    expect(lastStage(await world.launchOnly('--json')).note).toContain(`[${reason}]`);
    expect(world.aws.callsTo('CreateFleet')).toEqual([]);
  });

  it('of the function is shown, and an invocation that may have run is not repeated', async () => {
    const { launchOnly, account } = await start();
    account.run = () => Promise.reject(new Error('Task timed out'));
    account.fault('Invoke', refusal('TooManyRequestsException', 'Rate exceeded', 429), 1);
    expect(lastStage(await launchOnly('--json')).note).toBe('ci-linux-scale-up failed: Task timed out');
    account.fault('Invoke', refusal('ServiceException', 'Oops', 500));
    expect((await launchOnly()).code).toBe(3);
    expect(account.callsTo('Invoke')).toHaveLength(3);
  });
});

describe('the runner', () => {
  it('has one label that nobody can know, and is no supply for a job or for the warm pool', async () => {
    const { launchOnly, github, queueJob, scaleUp, invoke, fn } = await start({
      ledger: true,
      variables: { RUNNERS_MAXIMUM_COUNT: '3' },
    });
    await launchOnly();
    expect(github.runners).toMatchObject([{ labels: [expect.stringMatching(/^boot-test-\w{6,}$/)] }]);
    await queueJob({ created_at: new Date().toISOString() });
    await scaleUp();
    Object.assign(fn('linux-pool').variables, fn('linux-scale-up').variables);
    await invoke('linux-pool', { poolSize: 1 });
    expect(github.runners.slice(1).map(({ labels }) => labels.join())).toEqual(Array(2).fill('self-hosted,linux'));
  });

  it("registers itself without GitHub's default labels, where it is not a JIT runner", async () => {
    const { launchOnly, aws, tokenName } = await start({ variables: { ENABLE_EPHEMERAL_RUNNERS: 'false' } });
    await launchOnly();
    expect(aws.parameters.get(tokenName()).value).toMatch(/ --labels boot-test-\w+ --no-default-labels/);
  });

  it('gets no token if GitHub adds a label to it', async () => {
    const { launchOnly, aws, github, instance } = await start();
    github.fault(/^GET .*runners\/\{runner_id\}/, () => void github.runners[0]?.labels.push('self-hosted'));
    expect(lastStage(await launchOnly('--json')).note).toContain('GitHub added the labels self-hosted');
    expect([aws.callsTo('PutParameter'), github.runners, instance().state]).toEqual([[], [], 'terminated']);
  });

  it("stays out of its pool's scale set", async () => {
    const { launchOnly, github } = await start({ linux: { scaleSet: { name: 'linux', owner: 'acme' } } });
    github.install('other');
    expect((await launchOnly()).stderr).toContain('stays out of the scale set');
    expect(github.runners).toMatchObject([{ owner: 'acme', labels: [expect.stringMatching(/^boot-test-/)] }]);
  });

  it("belongs to its pool's enterprise", async () => {
    const variables = { RUNNER_ENTERPRISE: 'big', PARAMETER_GITHUB_TOKEN_NAME: '/app/token' };
    const { boot, aws, github, fn } = await start({ variables });
    Object.assign(fn('linux-scale-down').variables, variables);
    aws.addParameter('/app/token', 'ghp_secret');
    github.addClassicToken('ghp_secret');
    expect((await boot(HEALTHY, '--json')).json()).toMatchObject({ ok: true, owner: 'enterprises/big' });
  });

  it('belongs to the repository that is named', async () => {
    const { launchOnly, github } = await start({ variables: { ENABLE_ORGANIZATION_RUNNERS: 'false' } });
    await launchOnly('--owner', 'acme/api');
    expect(github.runners).toMatchObject([{ owner: 'acme/api' }]);
  });
});

it.each([
  ['boots', ['collect', 'connect', 'announce', 'obey']],
  ['never boots', ['nothing']],
])('when the command has gone, scale-down removes an instance that %s, past a reserve', async (_, steps) => {
  const { launchOnly, live, ctl, fn, instance, github } = await start();
  fn('linux-scale-down').variables.SCALE_DOWN_CONFIG = '[{"cron":"* * * * * *","idleCount":5,"timeZone":"UTC"}]';
  await launchOnly();
  await ctl('drain', 'linux', '--cancel');
  const turn = live(...steps);
  for (let turns = 0; turns < steps.length + 2; turns++) await turn();
  expect([instance().state, github.runners]).toEqual(['terminated', []]);
});

describe('a refusal before any launch', () => {
  const set = (name, variables) => (world) => Object.assign(world.fn(`linux-${name}`).variables, variables);
  it.each([
    [/set to remove nothing/, [], set('scale-down', { DRY_RUN: 'true' })],
    [/set to remove nothing/, [], set('scale-down', { SCALE_DOWN_MAX_TERMINATIONS: '0' })],
    [/launches nothing/, [], set('scale-up', { DRY_RUN: 'true' })],
    [/Pass --owner OWNER\/REPO/, [], set('scale-up', { ENABLE_ORGANIZATION_RUNNERS: 'false' })],
    [/installed on acme, other\n.*--owner ORGANISATION/, [], ({ github }) => github.install('other')],
    [/belongs to an organisation/, ['--owner', 'acme/api'], () => {}],
    [/takes one --owner/, ['--owner', 'a', '--owner', 'b'], () => {}],
    [/has no boot test/, [], ({ account }) => (account.run = async () => ({ batchItemFailures: [] }))],
  ])('says %s', async (message, argv, arrange) => {
    const world = await start();
    arrange(world);
    expect(await world.launchOnly(...argv)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(world.aws.instances).toEqual([]);
  });

  it.each([
    [['--boot', 'linux'], /needs --prefix/],
    [['--prefix', 'ci', '--wait-seconds', '5'], /needs --boot/],
  ])('of %j', async (argv, message) => {
    expect(await runnerctl(['doctor', ...argv])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });

  it('comes from the function too, for an owner that the pool cannot have', async () => {
    const { account, aws } = await start();
    for (const owner of ['acme/api', 'enterprises/big', '../x', 7, undefined]) {
      const { bootTest } = await account.run('ci-linux-scale-up', { Records: [], bootTest: { owner } });
      expect(bootTest.reason).toBe('malformed');
    }
    expect(aws.instances).toEqual([]);
  });
});
