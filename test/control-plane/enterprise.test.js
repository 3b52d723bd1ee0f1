import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { deploy, queueEventOf, WEBHOOK_SECRET } from './deploy.js';

const BIG = 'enterprises/big';
const TOKEN = 'ghp_first';
const labels = ['self-hosted', 'linux', 'x64'];

/** The App is on `acme` and `beta`, which are both of the enterprise. */
async function setUp(settings) {
  const world = await deploy({
    RUNNER_ENTERPRISE: 'big',
    PARAMETER_GITHUB_TOKEN_NAME: '/app/token',
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
    ...settings,
  });
  const { aws, github, clock, invoke } = world;
  const beta = github.install('beta');
  github.addRepository('beta/web');
  github.addClassicToken(TOKEN);
  aws.addParameter('/app/token', TOKEN);

  /** Sends the event as an enterprise's own webhook does, with no installation. Returns the answer's reason. */
  async function announce(full_name) {
    const workflow_job = { id: github.addJob(full_name, { labels }).id, labels };
    const body = JSON.stringify({ action: 'queued', workflow_job, repository: { full_name, owner: {} } });
    const signature = `sha256=${createHmac('sha256', WEBHOOK_SECRET).update(body).digest('hex')}`;
    const headers = { 'x-github-event': 'workflow_job', 'x-hub-signature-256': signature };
    return JSON.parse((await invoke('webhookHandler', { headers, body })).body).reason;
  }
  const scaleUp = () => invoke('scaleUpHandler', queueEventOf(...aws.messages.splice(0).map(({ body }) => body)));
  async function sweepFor(minutes) {
    for (let minute = 0; minute <= minutes; minute += 5) {
      await invoke('scaleDownHandler').catch(() => {});
      clock.advance(5 * MINUTE_MS + 1000);
    }
  }
  return { ...world, beta, announce, scaleUp, sweepFor };
}

describe('launching', () => {
  it("registers every organisation's runners with the enterprise, under one maximum", async () => {
    const { aws, github, announce, scaleUp, lines } = await setUp({ RUNNERS_MAXIMUM_COUNT: '2' });
    for (const name of ['acme/api', 'beta/web', 'beta/web']) expect(await announce(name)).toBe('dispatched');
    expect((await scaleUp()).batchItemFailures).toHaveLength(1);
    expect(github.runners.map(({ owner }) => owner)).toEqual([BIG, BIG]);
    // With no type, the incumbent's scale-down skips them.
    expect(aws.instances.map(({ tags }) => [tags['ghr:Owner'], tags['ghr:Type']])).toEqual([
      [BIG, undefined],
      [BIG, undefined],
    ]);
    expect(JSON.stringify(lines)).not.toContain(TOKEN);
  });

  it("gives a runner that is not JIT the enterprise's address, and not the token", async () => {
    const { aws, github, announce, scaleUp } = await setUp({ ENABLE_JIT_CONFIG: 'false' });
    await announce('beta/web');
    await scaleUp();
    expect(aws.callsTo('PutParameter')[0].input.Value).toContain(`--url ${github.url}/${BIG} --token registration-`);
  });

  it('keeps the warm pool at the enterprise, whatever RUNNER_OWNER says', async () => {
    const { github, invoke } = await setUp({ RUNNER_OWNER: 'acme' });
    await invoke('adjustPool', { poolSize: 1 });
    expect(github.runners.map(({ owner }) => owner)).toEqual([BIG]);
  });

  it('launches nothing for an organisation that the runner group leaves out', async () => {
    const { aws, github, announce, scaleUp, lines } = await setUp();
    github.groups.find(({ owner }) => owner === BIG).organizations = ['acme'];
    await announce('beta/web');
    await announce('acme/api');
    await scaleUp();
    expect(aws.instances.map(({ tags }) => tags['ghr:launched_for'])).toEqual([expect.stringMatching(/^acme/)]);
    expect(lines.map(({ reason }) => reason)).toContain('repository-not-in-group');
  });

  it("lets the reconciler find a job whose event was lost, and count the enterprise's runner for it", async () => {
    const { github, clock, invoke, scaleUp } = await setUp();
    github.addJob('beta/web', { labels });
    clock.advance(6 * MINUTE_MS);
    expect(await invoke('reconcileHandler')).toMatchObject({ dispatched: 1 });
    await scaleUp();
    expect(await invoke('reconcileHandler')).toMatchObject({ evaluated: 1, covered: 1 });
  });

  it('needs the token', async () => {
    const { scaleUp } = await setUp({ PARAMETER_GITHUB_TOKEN_NAME: '' });
    await expect(scaleUp()).rejects.toThrow('PARAMETER_GITHUB_TOKEN_NAME: is required');
  });
});

describe('the token', () => {
  it('is read again as soon as GitHub refuses it', async () => {
    const { aws, github, announce, scaleUp } = await setUp();
    await announce('acme/api');
    await scaleUp();
    github.classicTokens.delete(TOKEN);
    github.addClassicToken('ghp_second');
    aws.addParameter('/app/token', 'ghp_second\n');
    await announce('beta/web');
    expect((await scaleUp()).batchItemFailures).toEqual([]);
    expect(github.runners).toHaveLength(2);
  });

  it.each([
    ['revoked', ({ github }) => github.classicTokens.clear(), '401'],
    ['without the scope', ({ github }) => github.addClassicToken(TOKEN, { scopes: ['repo'] }), '403'],
    ['out of quota', ({ github }) => github.addClassicToken(TOKEN, { remaining: 0 }), 'rate limit'],
    ['missing', ({ aws }) => aws.parameters.delete('/app/token'), '/app/token'],
    ['two lines long', ({ aws }) => aws.addParameter('/app/token', `${TOKEN}\nmore`), 'does not hold a token'],
  ])('removes nothing while it is %s, and stays out of the log', async (_, spoil, cause) => {
    const world = await setUp();
    const { instance } = world.addIdle(BIG);
    spoil(world);
    await world.sweepFor(45);
    expect(instance.state).toBe('running');
    expect(JSON.stringify(world.lines)).toContain(cause);
    expect(JSON.stringify(world.lines)).not.toContain(TOKEN);
  });

  it('spends no quota on a listing that has not changed', async () => {
    const { github, addIdle, invoke } = await setUp();
    addIdle(BIG).runner.busy = true;
    await invoke('scaleDownHandler');
    const { remaining } = github.classicTokens.get(TOKEN);
    await invoke('scaleDownHandler');
    expect([github.calls.at(-1).status, github.classicTokens.get(TOKEN).remaining]).toEqual([304, remaining]);
  });
});

describe('the job check', () => {
  const refuse = (github, installation) => github.fault((call) => call.installation === installation, { status: 403 });
  const restrictTo = (github, organizations) =>
    Object.assign(
      github.groups.find(({ owner }) => owner === BIG),
      { organizations },
    );

  it("finds another organisation's job, of which no event has told, and removes only the idle runner", async () => {
    const { github, addIdle, sweepFor } = await setUp();
    const [idle, worker] = [addIdle(BIG), addIdle(BIG, { 'ghr:launched_for': 'acme/api#1' })];
    github.addJob('beta/web', { status: 'in_progress', runner_name: worker.instance.id });
    await sweepFor(10);
    expect(idle.instance.state).toBe('terminated');
    await sweepFor(45);
    expect(worker.instance.state).toBe('running');
  });

  it.each([
    ['an organisation refuses', ({ github, beta }) => refuse(github, beta)],
    ['the installations cannot be listed', ({ github }) => github.fault('GET /app/installations', { status: 403 })],
    ['the groups cannot be listed', ({ github }) => github.fault(/runner-groups$/, { status: 403 })],
  ])('keeps a runner for as long as %s', async (_, arrange) => {
    const world = await setUp();
    const { instance } = world.addIdle(BIG);
    arrange(world);
    await world.sweepFor(45);
    expect(instance.state).toBe('running');
  });

  it.each([
    ['a runner group names an organisation without the App', ({ github }) => restrictTo(github, ['acme', 'gamma'])],
    ['the App is installed nowhere', ({ github }) => (github.installations.length = 0)],
    [
      'the organisations together are too large',
      ({ github }) => {
        for (let index = 0; index < 20; index++) github.addRepository(`${index % 2 ? 'acme' : 'beta'}/repo-${index}`);
      },
    ],
  ])('waits for 30 minutes where %s', async (_, arrange) => {
    const world = await setUp({ GITHUB_SCAN_MAX_REQUESTS: '50' });
    const { instance } = world.addIdle(BIG);
    arrange(world);
    await world.sweepFor(25);
    expect(instance.state).toBe('running');
    await world.sweepFor(5);
    expect(instance.state).toBe('terminated');
  });

  it('is not held up by a stranger who installs the App and refuses its requests', async () => {
    const { github, addIdle, sweepFor } = await setUp();
    const { instance } = addIdle(BIG);
    restrictTo(github, ['acme', 'beta']);
    refuse(github, github.install('stranger'));
    await sweepFor(10);
    expect(instance.state).toBe('terminated');
  });
});

it('serves only the owners that the allow list names, and reads nothing of the others', async () => {
  const world = await setUp({ RUNNER_ENTERPRISE: '', REPOSITORY_ALLOW_LIST: 'acme/*,Beta/*' });
  const { aws, github, clock, invoke, announce, scaleUp } = world;
  const stranger = github.install('stranger');
  github.addRepository('stranger/miner');
  expect(await announce('stranger/miner')).toBe('repository-not-allowed');
  await announce('acme/api');
  github.addJob('beta/web', { labels });
  await scaleUp();
  clock.advance(4 * MINUTE_MS);
  await invoke('reconcileHandler');
  clock.advance(2 * MINUTE_MS);
  await invoke('reconcileHandler');
  await scaleUp();
  expect(new Set(aws.instances.map(({ tags }) => tags['ghr:Owner']))).toEqual(new Set(['acme', 'beta']));
  expect(github.calls.filter(({ installation }) => installation === stranger)).toEqual([]);
});

describe('a spot instance', () => {
  it('is taken out of the enterprise after its warning', async () => {
    const { github, clock, addIdle, invoke } = await setUp();
    const { instance } = addIdle(BIG);
    await invoke('instanceEventHandler', {
      source: 'aws.ec2',
      'detail-type': 'EC2 Spot Instance Interruption Warning',
      time: new Date(clock.now()).toISOString(),
      detail: { 'instance-id': instance.id },
    });
    expect([instance.state, github.runners]).toEqual(['terminated', []]);
  });

  it.each([
    ['acme/*,beta/*', 1],
    ['acme/*', 0],
  ])("that takes beta's job with it has, with the allow list %s, %i re-run", async (list, reruns) => {
    const { github, clock, addIdle, invoke } = await setUp({ ENABLE_SPOT_RERUN: 'true', REPOSITORY_ALLOW_LIST: list });
    const { instance } = addIdle(BIG);
    const run = github.addRun('beta/web', { status: 'completed', workflow_id: 7, head_branch: 'main' });
    const failed = { status: 'completed', conclusion: 'failure', completed_at: new Date(clock.now()).toISOString() };
    const job = github.addJob('beta/web', { run_id: run.id, runner_name: instance.id, ...failed });
    instance.tags['ghr:launched_for'] = `beta/web#${job.id}`;
    Object.assign(instance, { state: 'terminated', stateReason: 'Server.SpotInstanceTermination' });
    await invoke('reconcileHandler');
    expect(github.callsTo(/rerun/)).toHaveLength(reruns);
  });
});
