import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { unzipSync } from 'fflate';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { dispatchOf, queueEventOf, startWorld, WEBHOOK_SECRET } from '../control-plane/deploy.js';
import { startFakeReleases } from '../support/fake-releases.js';
import { busEventOf, deliveryOf, payloadOf } from '../webhook/deliveries.js';

const root = fileURLToPath(new URL('../../', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'bundle-'));
const node = (args, env, cwd = scratch) => promisify(execFile)(process.execPath, args, { env, cwd });
const evaluate = (script, env) => node(['--input-type=module', '--eval', script], env);
let zip;
let files;

async function buildZip(folder, TZ) {
  const config = JSON.stringify(new URL('../../esbuild.config.mjs', import.meta.url));
  await evaluate(`await (await import(${config})).bundleLambda(${JSON.stringify(folder)})`, { ...process.env, TZ });
  return readFileSync(join(folder, 'runners.zip'));
}

/** Unpacks the zip away from any node_modules, with `changes` to its files, and makes the calls in one process. */
async function runBundle({ aws, settings }, calls, environment = {}, changes = {}) {
  const folder = mkdtempSync(join(scratch, 'task-'));
  for (const [name, contents] of Object.entries({ ...files, ...changes })) writeFileSync(join(folder, name), contents);
  const runtime = fileURLToPath(new URL('invoke.js', import.meta.url));
  const env = { ...aws.environment, ...settings, ...environment };
  const { stdout, stderr } = await node([runtime, JSON.stringify(calls)], env, folder);
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const warnings = (stderr.match(/^\{"level":"WARN".*/gm) ?? []).map((line) => JSON.parse(line));
  return { ...lines.pop(), lines, warnings };
}

beforeAll(async () => {
  zip = await buildZip(join(scratch, 'first'), 'Pacific/Auckland');
  files = unzipSync(zip);
});
afterAll(() => rmSync(scratch, { recursive: true }));

describe('the zip', () => {
  it('has the same bytes from another time zone, in another folder, over an older build', async () => {
    const folder = join(scratch, 'a', 'deeper', 'second');
    mkdirSync(join(folder, 'lambda'), { recursive: true });
    writeFileSync(join(folder, 'lambda', 'stale.js'), '');
    const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
    expect(digest(await buildZip(folder, 'America/Los_Angeles'))).toBe(digest(zip));
  });

  it('has a small ES module at its root', () => {
    expect(Object.keys(files)).toEqual(['index.js', 'index.js.map', 'package.json', 'tracing.js', 'tracing.js.map']);
    expect(JSON.parse(Buffer.from(files['package.json']).toString()).type).toBe('module');
    expect(files['index.js'].length).toBeLessThan(1_500_000);
  });

  it('leaves the simulator, the command line and X-Ray out of index.js', () => {
    const { sources } = JSON.parse(Buffer.from(files['index.js.map']).toString());
    expect(sources).toContain('../../src/scale-down/plan.ts');
    expect(sources.filter((path) => /src\/(simulator|cli)\/|commander|client-lambda|aws-xray/.test(path))).toEqual([]);
  });
});

it('runs every handler that needs no table, without loading tracing.js', async () => {
  const world = await startWorld(Date);
  const { aws, github } = world;
  const { instance } = world.addIdle();
  aws.parameters.set('/runners/tokens/old', { value: 'x', modifiedAt: 0 });
  const batch = queueEventOf(dispatchOf(github.addJob('acme/api')));
  const releases = await startFakeReleases();
  onTestFinished(() => releases.close());
  releases.publish('2.336.0');
  Object.assign(world.settings, { PARAMETER_RUNNER_RELEASE_NAME: '/ci/release', RUNNER_RELEASES_URL: releases.url });
  aws.addParameter('/ci/pools', world.settings.RUNNER_POOLS);
  Object.assign(world.settings, { RUNNER_POOLS: '', PARAMETER_RUNNER_POOLS_NAME: '/ci/pools' });
  const calls = {
    runnerReleaseHandler: {},
    instanceEventHandler: {},
    jobEventHandler: busEventOf(payloadOf('in_progress', { runner_name: instance.id })),
    scaleDownHandler: {},
    webhookHandler: deliveryOf(payloadOf('queued')),
    scaleUpHandler: batch,
    adjustPool: { poolSize: 3 },
    jobRetryCheck: batch,
    ssmHousekeeper: {},
    scaleSetHandler: {},
    archiveHandler: {},
    removedPoolsHandler: {},
    reconcileHandler: {},
  };
  const { exported, results, lines } = await runBundle(world, calls, {}, { 'tracing.js': 'throw new Error("loaded")' });

  // The bake needs a table, so the integration suite runs it.
  expect(new Set(exported)).toEqual(new Set([...Object.keys(calls), 'bakeHandler']));
  expect(results).toMatchObject({
    runnerReleaseHandler: { reason: 'stored' },
    instanceEventHandler: { reason: 'other-event' },
    jobEventHandler: { reason: 'recorded' },
    scaleDownHandler: { 'idle-deferred': 1 },
    webhookHandler: { statusCode: 201 },
    scaleUpHandler: { batchItemFailures: [] },
    reconcileHandler: { evaluated: 0 },
  });
  expect(aws.instances.map(({ tags }) => tags['ghr:created_by'])).toEqual([
    undefined,
    'scale-up-lambda',
    'pool-lambda',
  ]);
  expect([aws.messages.length, aws.parameters.has('/runners/tokens/old')]).toEqual([2, false]);
  expect(lines.at(-1)).toMatchObject({ service: 'ci-function', function_request_id: 'request-reconcileHandler' });
});

it('keeps an idle runner on a schedule, for which it loads cron-parser late', async () => {
  const world = await startWorld(Date);
  world.addIdle();
  const SCALE_DOWN_CONFIG = JSON.stringify([{ cron: '* * * * * *', timeZone: 'Europe/Amsterdam', idleCount: 1 }]);
  const { results } = await runBundle(world, { scaleDownHandler: {} }, { SCALE_DOWN_CONFIG });
  expect(results.scaleDownHandler).toMatchObject({ evaluated: 1, kept: 1 });
});

it('takes defaults from settings.env, below the real environment', async () => {
  const world = await startWorld(Date);
  world.addIdle();
  const defaults = { 'settings.env': 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=0\nENVIRONMENT=other\n' };
  const { results } = await runBundle(world, { scaleDownHandler: {} }, {}, defaults);
  expect(results.scaleDownHandler).toMatchObject({ evaluated: 1, terminated: 1 });
});

it('warns once when the environment overrides a packaged setting', async () => {
  const variable = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
  const defaults = { 'settings.env': `${variable}=300\n` };
  const calls = { scaleDownHandler: {}, ssmHousekeeper: {} };
  const { warnings } = await runBundle(await startWorld(Date), calls, { [variable]: '0' }, defaults);
  expect(warnings).toMatchObject([{ variable, message: expect.stringContaining('=0, which overrides 300') }]);
});

it('fails on a settings.env that it cannot read, naming the line, with a census and no call', async () => {
  const world = await startWorld(Date);
  await expect(
    runBundle(world, { scaleDownHandler: {} }, {}, { 'settings.env': 'DRY_RUN true' }),
  ).rejects.toMatchObject({
    stdout: expect.stringContaining('evaluated 0 runner(s)'),
    stderr: expect.stringContaining('settings.env line 1'),
  });
  expect(world.aws.calls).toEqual([]);
});

it.each([
  ['', []],
  ['yes', [{ id: 'tick' }]],
])('with POWERTOOLS_LOGGER_LOG_EVENT=%j logs the events %j, and never a webhook', async (word, events) => {
  const calls = { ssmHousekeeper: { id: 'tick' }, webhookHandler: deliveryOf(payloadOf('queued')) };
  const environment = { POWERTOOLS_LOGGER_LOG_EVENT: word, LOG_LEVEL: 'silly' };
  const { results, lines } = await runBundle(await startWorld(Date), calls, environment);
  expect(results.webhookHandler.statusCode).toBe(201);
  expect(lines.flatMap(({ event }) => event ?? [])).toEqual(events);
});

it('with tracing on, sends segments that hold no secret, and tags the instance with the trace', async () => {
  const daemon = createSocket('udp4');
  onTestFinished(() => daemon.close());
  let received = '';
  daemon.on('message', (message) => (received += message.toString()));
  await once(daemon.bind(0, '127.0.0.1'), 'listening');
  const world = await startWorld(Date);
  const traceId = '1-67c0ffee-0123456789abcdef01234567';
  const calls = {
    webhookHandler: deliveryOf(payloadOf('queued')),
    scaleUpHandler: queueEventOf(dispatchOf(world.github.addJob('acme/api'))),
  };
  await runBundle(world, calls, {
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    POWERTOOLS_TRACE_ENABLED: 'true',
    POWERTOOLS_TRACER_CAPTURE_HTTPS_REQUESTS: 'true',
    AWS_EXECUTION_ENV: 'AWS_Lambda_nodejs24.x',
    LAMBDA_TASK_ROOT: scratch,
    AWS_XRAY_DAEMON_ADDRESS: `127.0.0.1:${daemon.address().port}`,
    _X_AMZN_TRACE_ID: `Root=${traceId};Parent=0123456789abcdef;Sampled=1`,
  });

  expect(world.aws.instances).toMatchObject([{ tags: { 'ghr:trace_id': traceId } }]);
  await vi.waitUntil(() => received.includes('## scaleUpHandler'), 10_000);
  for (const part of [traceId, '"operation":"CreateFleet"', 'generate-jitconfig']) expect(received).toContain(part);
  for (const secret of ['ghs_', 'jit-config-', WEBHOOK_SECRET]) expect(received).not.toContain(secret);
});

it('importing the library reads no setting, prints nothing and leaves nothing running', async () => {
  const folder = mkdtempSync(join(scratch, 'library-'));
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'), 'junction');
  const output = { outdir: folder, outExtension: { '.js': '.mjs' }, format: 'esm', splitting: true };
  // Without tree shaking, which would remove the very statements that are looked for.
  const whole = { bundle: true, treeShaking: false, ignoreAnnotations: true, packages: 'external' };
  await build({ entryPoints: [join(root, 'src/index.ts')], ...output, platform: 'node', logLevel: 'error', ...whole });
  const probe = fileURLToPath(new URL('import-probe.js', import.meta.url));
  const { stdout, stderr } = await node([probe, join(folder, 'index.mjs')], {});
  expect([JSON.parse(stdout), stderr]).toEqual([{ isLibrary: true, settingsRead: [], written: [], running: [] }, '']);
});
