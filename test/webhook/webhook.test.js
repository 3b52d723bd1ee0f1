import { createRequire } from 'node:module';
import { describe, expect, it } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { deploy, poolOf, queueUrlOf } from '../control-plane/deploy.js';
import { refusal } from '../support/fake-aws.js';
import { START } from '../support/fake-clock.js';
import { deliveryOf, payloadOf } from './deliveries.js';

const { examples } = createRequire(import.meta.url)('@octokit/webhooks-examples').find(
  ({ name }) => name === 'workflow_job',
);
const QUEUED = payloadOf('queued');

async function setUp(settings, options) {
  const world = await deploy(settings, options);
  async function post(request) {
    const { statusCode, body } = await world.invoke('webhookHandler', request);
    return { statusCode, ...JSON.parse(body) };
  }
  return { ...world, post, sent: () => world.aws.messages.map(({ body }) => JSON.parse(body)) };
}

describe("GitHub's example payloads", () => {
  it('cover every action', () => {
    const actions = new Set(examples.map(({ action }) => action));
    expect(actions).toEqual(new Set(['queued', 'waiting', 'in_progress', 'completed']));
  });

  it.each(examples.filter(({ action }) => action === 'queued'))('dispatch queued job %#', async (payload) => {
    const { id, labels } = payload.workflow_job;
    const { post, sent } = await setUp({ RUNNER_POOLS: JSON.stringify([poolOf('any', { labelMatchers: [labels] })]) });
    expect((await post(deliveryOf(payload))).statusCode).toBe(201);
    expect(sent()).toMatchObject([
      {
        id,
        labels,
        repositoryOwner: payload.repository.full_name.split('/')[0],
        repositoryName: payload.repository.name,
        repoOwnerType: payload.repository.owner.type,
        installationId: payload.installation?.id ?? 0,
      },
    ]);
  });

  it.each(examples.filter(({ action }) => action !== 'queued'))('send nothing for $action %#', async (payload) => {
    const { post, sent, addIdle } = await setUp();
    const { instance } = addIdle(payload.repository.full_name);
    expect((await post(deliveryOf(payload))).statusCode).toBe(202);
    await post(deliveryOf({ ...payload, workflow_job: { ...payload.workflow_job, runner_name: instance.id } }));
    expect(`ghr:started_job:${payload.workflow_job.id}` in instance.tags).toBe(payload.action === 'in_progress');
    expect(sent()).toEqual([]);
  });
});

const capitalised = (headers) =>
  Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name.replace(/\b./g, (one) => one.toUpperCase()), value]),
  );
it.each([
  ['a function URL', (request) => request],
  [
    'an HTTP API, in base64',
    (request) => ({ ...request, body: Buffer.from(request.body).toString('base64'), isBase64Encoded: true }),
  ],
  ['a REST API', ({ headers, body }) => ({ httpMethod: 'POST', headers: capitalised(headers), body })],
])('sends the stock message for a request from %s', async (_, reshape) => {
  const { post, aws, sent } = await setUp();
  const pretty = JSON.stringify({ ...QUEUED, title: 'Zoë ships 🚀' }, null, 2);
  expect(await post(reshape(deliveryOf(pretty)))).toMatchObject({ statusCode: 201, reason: 'dispatched' });
  expect(aws.messages).toMatchObject([{ queueUrl: queueUrlOf('x64'), delaySeconds: undefined }]);
  expect(sent()).toEqual([
    {
      id: 7,
      eventType: 'workflow_job',
      repositoryOwner: 'acme',
      repositoryName: 'api',
      repoOwnerType: 'Organization',
      installationId: 42,
      queueId: queueUrlOf('x64'),
      labels: ['self-hosted', 'x64'],
    },
  ]);
});

const withHeader = (name, value) => {
  const request = deliveryOf(QUEUED);
  return { ...request, headers: { ...request.headers, [name]: value } };
};
it.each([
  ['a ping', deliveryOf({ zen: 'Hello' }, { event: 'ping' }), 200, 'pong'],
  ['another event', deliveryOf(QUEUED, { event: 'check_run' }), 202, 'only workflow_job'],
  ['labels that no pool has', deliveryOf(payloadOf('queued', { labels: ['ubuntu-latest'] })), 202, 'ubuntu-latest'],
  ['another secret', deliveryOf(QUEUED, { secret: 'other' }), 401, 'does not match'],
  ['a ping with another secret', deliveryOf({}, { event: 'ping', secret: 'other' }), 401, 'does not match'],
  ['bad JSON with another secret', deliveryOf('{', { secret: 'other' }), 401, 'does not match'],
  ['a changed body', { ...deliveryOf(QUEUED), body: `${JSON.stringify(QUEUED)} ` }, 401, 'does not match'],
  ['a short signature', withHeader('x-hub-signature-256', 'sha256=00'), 401, 'does not match'],
  ['a signature that is not ASCII', withHeader('x-hub-signature-256', `sha256=${'é'.repeat(64)}`), 401, 'not match'],
  ['no signature', withHeader('x-hub-signature-256', undefined), 401, 'no X-Hub-Signature-256'],
  ['a bare GET', { headers: null, body: null }, 401, 'no X-Hub-Signature-256'],
  ['no event name', withHeader('x-github-event', undefined), 400, 'no X-GitHub-Event'],
  ['an empty body', deliveryOf(''), 400, 'empty'],
  ['a form', deliveryOf('payload=%7B%7D'), 400, 'application/json'],
  ['null', deliveryOf('null'), 400, 'not a workflow_job payload'],
  ['a job without an id', deliveryOf(payloadOf('queued', { id: undefined })), 400, 'workflow_job.id'],
  ['a path for a repository', deliveryOf(payloadOf('queued', {}, 'acme/..')), 400, 'repository.full_name'],
  ['a huge body', deliveryOf({ ...QUEUED, padding: 'x'.repeat(1024 * 1024) }), 413, 'the limit is 1048576'],
])('answers %s, and sends nothing', async (_, request, statusCode, message) => {
  const { post, sent } = await setUp();
  expect(await post(request)).toMatchObject({ statusCode, message: expect.stringContaining(message) });
  expect(sent()).toEqual([]);
});

it.each([
  ['GetParameters', QUEUED],
  ['SendMessage', QUEUED],
  ['DescribeInstances', payloadOf('in_progress', { runner_name: 'i-0123456789' })],
])('answers 503 when %s fails, tells only the log why, and recovers', async (action, payload) => {
  const { post, aws, lines } = await setUp();
  aws.fault(action, refusal('AccessDenied', 'not for arn:aws:role'), 1);
  expect(await post(deliveryOf(payload))).toEqual({
    statusCode: 503,
    reason: 'failed',
    message: 'the event could not be handled',
  });
  expect(lines).toMatchObject([{ level: 'error', delivery: 'guid-1', error: expect.stringContaining('arn:aws:role') }]);
  expect((await post(deliveryOf(payload))).statusCode).toBeLessThan(300);
});

it('dispatches only for the allow list, but records a start from any repository', async () => {
  const { post, addIdle } = await setUp({ REPOSITORY_ALLOW_LIST: '["Acme/API"]' });
  const started = payloadOf('in_progress', { runner_name: addIdle().instance.id }, 'acme/api-v2');
  expect((await post(deliveryOf(QUEUED))).reason).toBe('dispatched');
  expect((await post(deliveryOf(payloadOf('queued', {}, 'acme/api-v2')))).reason).toBe('repository-not-allowed');
  expect((await post(deliveryOf(started))).reason).toBe('recorded');
});

it('marks a late event with its age, so that scale-up checks it', async () => {
  const { post, sent, clock } = await setUp();
  const created_at = new Date(START).toISOString();
  await post(deliveryOf(payloadOf('queued', { created_at })));
  clock.advance(10 * MINUTE_MS);
  await post(deliveryOf(payloadOf('queued', { created_at })));
  expect(sent().map(({ firstSeenAt }) => firstSeenAt)).toEqual([undefined, created_at]);
});

it('with pools from SSM and the strategy "all", tries every queue and fails if one does', async () => {
  const fromSsm = { RUNNER_POOLS: '', PARAMETER_RUNNER_POOLS_NAME: '/pools', QUEUE_SELECTION_STRATEGY: 'all' };
  const { post, aws, sent } = await setUp(fromSsm);
  aws.addParameter('/pools', JSON.stringify([poolOf('a'), poolOf('b')]));
  aws.fault(({ input }) => input.QueueUrl === queueUrlOf('a'), refusal('QueueDoesNotExist'));
  expect((await post(deliveryOf(QUEUED))).statusCode).toBe(503);
  expect(sent()).toMatchObject([{ queueId: queueUrlOf('b') }]);
});

it('writes nothing in a dry run', async () => {
  const { post, aws, addIdle } = await setUp({ DRY_RUN: 'true' });
  const started = payloadOf('in_progress', { runner_name: addIdle().instance.id });
  expect((await post(deliveryOf(QUEUED))).reason).toBe('would-dispatch');
  expect((await post(deliveryOf(started))).reason).toBe('would-record');
  expect(aws.calls.map(({ action }) => action)).toEqual(['GetParameters', 'DescribeInstances']);
});

it('counts refusals and failures for the alarms', async () => {
  const published = [];
  const metrics = { publish: (counts) => published.push(counts) };
  const { post, aws } = await setUp({ ENABLE_METRICS: 'true' }, { metrics });
  aws.fault('SendMessage', refusal('AccessDenied'), 1);
  for (const secret of ['other', undefined, undefined]) await post(deliveryOf(QUEUED, { secret }));
  expect(published).toEqual([{ WebhookRefused: 1 }, { WebhookFailed: 1 }]);
});

it.each([
  ['ghr-ec2-instance-type:m5.large;c5.large', 'dispatched', [{ labelsCheckedByItem: true }]],
  ['ghr-big disk', 'invalid-label', []],
])('answers a job that has the label %s with %s', async (label, reason, messages) => {
  const { post, sent } = await setUp({ RUNNER_POOLS: JSON.stringify([poolOf('any', { enableDynamicLabels: true })]) });
  const payload = { ...QUEUED, workflow_job: { ...QUEUED.workflow_job, labels: ['x64', label] } };
  expect(await post(deliveryOf(payload))).toMatchObject({ reason });
  expect(sent()).toMatchObject(messages);
});
