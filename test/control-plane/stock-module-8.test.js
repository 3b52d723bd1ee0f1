// The variables that terraform-aws-github-runner added after 7.11.
import { describe, expect, it } from 'vitest';
import { connectAws } from '../../src/wiring/connect.js';
import { readCredentials } from '../../src/github/credentials.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { HANDLERS, readSettings } from '../../src/wiring/handlers.js';
import { STOCK } from '../settings/stock-environment.js';
import { deploy, dispatchOf, queueEventOf, startWorld } from './deploy.js';

describe('the App manifest', () => {
  const appNamed = (name, installationIdParamName) => ({
    idParamName: `/${name}/id`,
    keyParamName: '/app/key',
    installationIdParamName,
  });

  async function appsWith(manifest) {
    const { aws, clock, settings: stock } = await startWorld();
    const stored = { '/b/id': '202', '/b/installation': '7', '/c/id': '303', ...(manifest && { '/apps': manifest }) };
    for (const [name, value] of Object.entries(stored)) aws.addParameter(name, value);
    const settings = readSettings('scaleDownHandler', { ...stock, PARAMETER_GITHUB_APPS_MANIFEST_NAME: '/apps' });
    const { parameters } = connectAws(aws.clients(), { clock }, settings);
    const apps = await readCredentials(parameters, settings, new Deadline(clock, 60_000));
    return apps.map(({ appId, installationId }) => `${appId} ${installationId ?? 'none'}`);
  }

  it.each([
    [[], ['101 none']],
    [[appNamed('b', '/b/installation')], ['101 none', '202 7']],
    [
      [appNamed('c', null), appNamed('b', '/b/installation')],
      ['101 none', '303 none', '202 7'],
    ],
    [[appNamed('c')], ['101 none', '303 none']],
  ])('%j gives the Apps and installations %j', async (manifest, apps) => {
    expect(await appsWith(JSON.stringify(manifest))).toEqual(apps);
  });

  it.each([
    [undefined, 'no such SSM parameter: /apps'],
    [JSON.stringify([appNamed('d')]), 'no such SSM parameter: /d/id'],
    ...['hunter2', '{}', '[{"idParamName":"/b/id"}]'].map((manifest) => [
      manifest,
      '/apps does not hold an App manifest: expected a JSON array of objects with idParamName and keyParamName',
    ]),
  ])('%j is refused', async (manifest, message) => {
    await expect(appsWith(manifest)).rejects.toMatchObject({ kind: 'denied', message });
  });
});

describe('token expiry', () => {
  async function tokenWrittenBy(handler, SSM_TOKEN_TTL_SECONDS) {
    const { aws, github, clock, invoke } = await deploy({ SSM_TOKEN_TTL_SECONDS });
    const event = handler === 'adjustPool' ? { poolSize: 1 } : queueEventOf(dispatchOf(github.addJob('acme/api')));
    await invoke(handler, event);
    return { now: clock.now(), ...aws.callsTo('PutParameter')[0].input };
  }

  it.each(['scaleUpHandler', 'adjustPool'])('is a policy in the Advanced tier, from %s', async (handler) => {
    const { now, Tier, Policies } = await tokenWrittenBy(handler, '3600');
    expect(Tier).toBe('Advanced');
    expect(JSON.parse(Policies)).toEqual([
      { Type: 'Expiration', Version: '1.0', Attributes: { Timestamp: new Date(now + 3_600_000).toISOString() } },
    ]);
  });

  it('is off when blank', async () => {
    const { Tier, Policies } = await tokenWrittenBy('scaleUpHandler', '');
    expect([Tier, Policies]).toEqual(['Standard', undefined]);
  });
});

it.each([
  ['', '', 3],
  ['', '1', 1],
  ['', '5', 5],
  ['', '10', 5],
  ['', '40', 3],
  ['', '1000', 5],
  ['3', '10', 3],
  ['25', '1', 25],
])('with our pace at %j and the module’s at %j, tokens are written at %i a second', (ours, theirs, pace) => {
  for (const handler of ['scaleUpHandler', 'adjustPool']) {
    const paces = { SSM_WRITES_PER_SECOND: ours, SSM_PARAMETER_STORE_MAX_WRITES_PER_SECOND: theirs };
    expect(HANDLERS[handler].settings.read({ ...STOCK[handler], ...paces }).ssmWritesPerSecond).toBe(pace);
  }
});

it('refuses another token store in the handlers that launch, and only there', async () => {
  const { aws, github, addIdle, invoke } = await deploy({ RUNNER_CONFIG_STORAGE_PROVIDER: 'aws_dynamodb' });
  const refusal = /RUNNER_CONFIG_STORAGE_PROVIDER: expected aws_ssm.*"aws_dynamodb"/;
  await expect(invoke('scaleUpHandler', queueEventOf(dispatchOf(github.addJob('acme/api'))))).rejects.toThrow(refusal);
  await expect(invoke('adjustPool', { poolSize: 1 })).rejects.toThrow(refusal);
  expect(aws.calls).toEqual([]);

  addIdle();
  expect(await invoke('scaleDownHandler')).toMatchObject({ 'idle-deferred': 1 });
  expect(await invoke('ssmHousekeeper')).toMatchObject({ evaluated: 0 });
});
