import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { SettingsError } from '../../src/index.js';
import { refusal } from '../support/fake-aws.js';
import { deliveryOf, payloadOf } from '../webhook/deliveries.js';
import { deploy, dispatchOf, queueEventOf, WEBHOOK_SECRET } from './deploy.js';

/** With the default logger and metrics, whose lines are collected in `output`. */
async function deployWithOutput(settings) {
  const output = [];
  for (const stream of [process.stdout, process.stderr]) {
    const spy = vi.spyOn(stream, 'write').mockImplementation((text) => output.push(String(text)) > 0);
    onTestFinished(() => spy.mockRestore());
  }
  return { ...(await deploy(settings, { logger: undefined })), output };
}

it.each([
  ['scaleDownHandler', 1],
  ['scaleUpHandler', 1],
  ['adjustPool', 1],
  ['jobRetryCheck', 1],
  ['ssmHousekeeper', 1],
  ['reconcileHandler', 1],
  ['jobEventHandler', 0],
  ['instanceEventHandler', 0],
  ['webhookHandler', 0],
])('%s names its bad settings before any call, with %i census', async (handler, censusCount) => {
  const { aws, github, invoke, lines, censuses } = await deploy({ ENVIRONMENT: '', DRY_RUN: 'maybe' });
  await expect(invoke(handler)).rejects.toBeInstanceOf(SettingsError);
  expect(censuses()).toHaveLength(censusCount);
  expect(lines.at(-1)).toMatchObject({ level: 'error', message: expect.stringMatching(/ENVIRONMENT.*DRY_RUN/) });
  expect([...aws.calls, ...github.calls]).toEqual([]);
});

describe.each(['warn', 'error', 'fatal'])('at LOG_LEVEL=%s', (LOG_LEVEL) => {
  const EVENTS = {
    scaleDownHandler: {},
    scaleUpHandler: queueEventOf(),
    adjustPool: { poolSize: 0 },
    jobRetryCheck: queueEventOf(),
    ssmHousekeeper: {},
    reconcileHandler: {},
  };

  it.each([
    ['good', {}],
    ['bad', { DRY_RUN: 'maybe' }],
  ])('the census is the only line at INFO, with %s settings', async (_, settings) => {
    const { addIdle, invoke, output } = await deployWithOutput({ LOG_LEVEL, ...settings });
    addIdle();
    for (const [handler, event] of Object.entries(EVENTS)) {
      await invoke(handler, event).catch(Object);
      const lines = output.splice(0).map((line) => JSON.parse(line));
      expect([handler, lines.filter(({ level }) => level === 'INFO')]).toMatchObject([
        handler,
        [{ message: expect.stringMatching(/^evaluated \d+ /), evaluated: expect.any(Number) }],
      ]);
    }
  });
});

it('writes nothing at LOG_LEVEL=silent', async () => {
  const { invoke, output } = await deployWithOutput({ LOG_LEVEL: 'silent' });
  expect(await invoke('scaleDownHandler')).toMatchObject({ evaluated: 0 });
  expect(output).toEqual([]);
});

describe('embedded metrics', () => {
  async function metricsOfSweep(settings) {
    const { addIdle, invoke, output } = await deployWithOutput(settings);
    addIdle().runner.busy = true;
    await invoke('scaleDownHandler');
    const records = output.map((line) => JSON.parse(line));
    expect(records).toContainEqual(expect.objectContaining({ level: 'INFO', evaluated: 1, busy: 1 }));
    return records.filter((record) => '_aws' in record);
  }
  const described = (Dimensions, Name) => ({
    CloudWatchMetrics: [
      {
        Namespace: 'GitHub Runners',
        Dimensions: [['service', Dimensions]],
        Metrics: expect.arrayContaining([{ Name, Unit: 'Count' }]),
      },
    ],
  });
  const QUOTA = {
    _aws: described('AppId', 'GitHubAppRateLimitRemaining'),
    AppId: '101',
    GitHubAppRateLimitRemaining: 4999,
  };

  it('are off by default', async () => {
    expect(await metricsOfSweep({})).toEqual([]);
  });

  it("carry only the App's quota with the stock switch", async () => {
    expect(await metricsOfSweep({ ENABLE_METRIC_GITHUB_APP_RATE_LIMIT: 'true' })).toMatchObject([QUOTA]);
  });

  it('carry the census and the quota with ENABLE_METRICS', async () => {
    expect(await metricsOfSweep({ ENABLE_METRICS: 'true' })).toMatchObject([
      {
        _aws: described('Environment', 'ScaleDownEvaluated'),
        ScaleDownEvaluated: 1,
        ScaleDownBusy: 1,
      },
      QUOTA,
      { service: 'deployment', Environment: 'ci', GitHubQuotaRemaining: 4999 },
    ]);
  });
});

describe.each(['true', 'false'])('at debug level, with ephemeral runners %s', (ENABLE_EPHEMERAL_RUNNERS) => {
  const echo = ({ input }) => refusal('ValidationException', `Value '${input.Value}' failed a constraint`);
  const cutOff = { status: 201, proxyText: '{"token":"ghs_cut","encoded_jit_config":"jit-config-cut","runner":{' };

  it.each([
    ['all is well', () => {}],
    ['SSM quotes a token', ({ aws }) => aws.fault('PutParameter', echo)],
    ['GitHub refuses the tokens', ({ github }) => github.fault(({ installation }) => installation, { status: 401 })],
    ['GitHub refuses the JWT', ({ github }) => github.fault(({ app }) => app, { status: 401 })],
    ['connections drop', ({ github }) => github.fault(/runners/, { drop: true })],
    ['an answer with a secret is cut off', ({ github }) => github.fault(/jitconfig|registration-token/, cutOff)],
    ['the key is damaged', ({ aws, github }) => aws.addParameter('/app/key', github.app.keyBase64.slice(0, 900))],
  ])('no secret is logged or thrown when %s', async (_, arrange) => {
    const world = await deployWithOutput({ LOG_LEVEL: 'debug', ENABLE_EPHEMERAL_RUNNERS, ENABLE_METRICS: 'true' });
    const { aws, github, invoke, output } = world;
    const batch = queueEventOf(dispatchOf(github.addJob('acme/api')));
    world.addIdle();
    arrange(world);
    const results = [];
    for (const [handler, event] of Object.entries({
      webhookHandler: deliveryOf(payloadOf('queued')),
      scaleUpHandler: batch,
      jobRetryCheck: batch,
      adjustPool: { poolSize: 3 },
      scaleDownHandler: {},
      reconcileHandler: {},
    })) {
      results.push(await invoke(handler, event).catch(Object));
    }

    const everything = output.join('') + inspect(results, { depth: null, maxStringLength: null });
    expect(everything.match(/"message":"evaluated /g)).toHaveLength(5);
    const secrets = [
      WEBHOOK_SECRET,
      github.app.keyBase64.slice(60, 100),
      github.app.pem.split('\n')[1],
      ...github.calls.map(({ credential }) => credential),
      ...aws.callsTo('PutParameter').map(({ input }) => input.Value),
    ];
    expect(secrets.filter((secret) => everything.includes(secret))).toEqual([]);
    expect(everything).not.toMatch(/ghs_|jit-config-|registration-[0-9a-f]{8}/);
  });
});
