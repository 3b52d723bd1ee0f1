import { expect, it } from 'vitest';
import { deploy, poolOf } from '../control-plane/deploy.js';
import { busEventOf, deliveryOf, payloadOf } from '../webhook/deliveries.js';

async function setUp(settings) {
  const waits = [];
  const metrics = {
    publish: ({ JobWaitSeconds: seconds }, dimensions) =>
      seconds === undefined || waits.push({ seconds, ...dimensions }),
  };
  const { addIdle, invoke } = await deploy(
    {
      ENABLE_METRICS: 'true',
      JOB_EVENT_ENVIRONMENTS: 'ci-arm',
      RUNNER_POOLS: JSON.stringify([poolOf('x64'), poolOf('arm', { environment: 'ci-arm' })]),
      ...settings,
    },
    { metrics },
  );
  const { instance } = addIdle('acme', { 'ghr:environment': 'ci-arm' });
  const job = { created_at: '2026-03-02T11:09:18Z', started_at: '2026-03-02T11:10:00Z', runner_name: instance.id };
  const send = {
    webhook: (fields, action = 'in_progress') =>
      invoke('webhookHandler', deliveryOf(payloadOf(action, { ...job, ...fields }))),
    bus: () => invoke('jobEventHandler', busEventOf(payloadOf('in_progress', job))),
  };
  return { waits, send };
}

const WAIT = { seconds: 42, service: 'jobs', Environment: 'ci-arm' };

it.each([
  ['webhook', 'bus'],
  ['bus', 'webhook'],
])(
  'publishes a wait once, for the pool that ran the job, if the %s hears of it before the %s',
  async (first, second) => {
    const { waits, send } = await setUp();
    await send[first]();
    expect(waits).toEqual([WAIT]);
    await send[second]();
    await send[first]();
    await send.webhook({}, 'completed');
    expect(waits).toEqual([WAIT]);
  },
);

it('publishes one wait for copies of an event that come at once', async () => {
  const { waits, send } = await setUp();
  await Promise.all([send.webhook(), send.webhook(), send.webhook()]);
  expect(waits).toEqual([WAIT]);
});

it.each([
  ['metrics are off', { ENABLE_METRICS: 'false' }, {}],
  ['it is a dry run', { DRY_RUN: 'true' }, {}],
  ['the runner is not ours', {}, { runner_name: 'laptop' }],
  ['the event does not say when the job was queued', {}, { created_at: null }],
  ['the event does not say when the job started', {}, { started_at: null }],
])('publishes no wait if %s', async (_, settings, fields) => {
  const { waits, send } = await setUp(settings);
  await send.webhook(fields);
  expect(waits).toEqual([]);
});
