import { get } from 'node:http';
import { expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { arnOf } from '../support/fake-aws-account.js';
import { allowDryRuns, startDeployment } from './deployment.js';
import { applyIncumbent, applyOurModule } from './modules.js';
import { clickThrough, createOnGitHub, expectNoSecretIn, startSetup, startWithoutApp, submit } from './setup-run.js';

const DENIED = refusal('AccessDeniedException', 'not authorized');
const writeOf = (name) => (call) => call.action === 'PutParameter' && call.input.Name === `/app/${name}`;

function expectWorkingApp({ github, stored }) {
  const app = github.apps.at(-1);
  expect([stored('id'), stored('key'), stored('webhook-secret')]).toEqual([
    `${app.id}`,
    app.keyBase64,
    app.hook.secret,
  ]);
}

it('creates the App, stores its secrets, waits for the installation and runs doctor', async () => {
  const world = await startWithoutApp();
  const { code, stdout, stderr } = await clickThrough(startSetup('--kms-key-id', 'alias/ci', '--json'));

  expectWorkingApp(world);
  expect(world.github.apps.at(-1)).toMatchObject({
    org: 'acme',
    manifest: {
      public: false,
      hook_attributes: { url: 'https://ci.lambda-url.test/', active: true },
      default_events: ['workflow_job'],
    },
  });
  expect(world.aws.callsTo('PutParameter').map(({ input }) => [input.Type, input.KeyId, input.Overwrite])).toEqual(
    Array.from({ length: 3 }, () => ['SecureString', 'alias/ci', false]),
  );
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, warnings: 0, app: { id: 102, created: true } });
  expect(code).toBe(0);
  expectNoSecretIn(stdout + stderr, world);
});

const READ = { actions: 'read', metadata: 'read' };
const ORG = { organization_self_hosted_runners: 'write' };
const REPO = { administration: 'write' };

it.each([
  [{ a: {} }, {}, { ...READ, ...ORG }],
  [{ a: { organizationRunners: false } }, {}, { ...READ, ...REPO }],
  [{ a: {}, b: { organizationRunners: false } }, {}, { ...READ, ...ORG, ...REPO }],
  [{ a: {} }, { 'ci-reconciler': 'true' }, { ...READ, ...ORG, actions: 'write' }],
  [{ a: {} }, { 'ci-reconciler': 'false', 'ci-a-scale-up': 'true' }, { ...READ, ...ORG }],
])('asks for the rights of the pools %j with ENABLE_SPOT_RERUN %j', async (pools, reruns, permissions) => {
  const { account, github } = await startWithoutApp(pools);
  for (const [name, value] of Object.entries(reruns)) account.functionNamed(name).variables.ENABLE_SPOT_RERUN = value;
  const { code, stdout } = await clickThrough(startSetup());
  expect({ code, stdout }).toMatchObject({ code: 0 });
  expect(github.apps.at(-1).manifest.default_permissions).toEqual(permissions);
});

it('takes a code only with its own state and host, and closes its port afterwards', async () => {
  const world = await startWithoutApp();
  const setup = startSetup();
  const back = new URL(await createOnGitHub(setup));
  const code = back.searchParams.get('code');

  expect(back.hostname).toBe('127.0.0.1');
  for (const query of ['', `code=${code}`, `code=${code}&state=`, `code=${code}&state=${'0'.repeat(48)}`]) {
    const response = await fetch(`${back.origin}/created?${query}`);
    expect(response.status).toBe(403);
    expect(await response.text()).not.toContain(back.searchParams.get('state'));
  }
  const renamed = await new Promise((resolve) => get(back, { headers: { host: `other.test:${back.port}` } }, resolve));
  expect(renamed.resume().statusCode).toBe(403);
  expect(world.github.callsTo(/conversions/)).toEqual([]);

  await submit(await fetch(back));
  expect((await setup.finished).code).toBe(0);
  await expect(fetch(back)).rejects.toThrow('fetch failed');
});

it('stops before any App is made if it may not write to SSM', async () => {
  const { aws } = await startWithoutApp();
  aws.fault('PutParameter', DENIED);
  const { code, stderr } = await startSetup().finished;
  expect(code).toBe(3);
  expect(stderr).toContain('could not store /app/webhook-secret');
  expect(stderr).not.toContain('?state=');
});

it.each(['key', 'id'])('keeps the key until a reload if the %s cannot be stored', async (name) => {
  const world = await startWithoutApp();
  world.aws.fault(writeOf(name), ({ input }) => refusal('ValidationException', `Bad value ${input.Value}`), 1);
  const setup = startSetup();
  const back = await createOnGitHub(setup);
  const page = await (await fetch(back)).text();
  expect(page).toContain(`could not store /app/${name}`);

  await submit(await fetch(back));
  const { code, stderr } = await setup.finished;
  expect(code).toBe(0);
  expectWorkingApp(world);
  expectNoSecretIn(page + stderr, world);
});

it('is not misled by a write whose answer was lost', async () => {
  const world = await startWithoutApp();
  world.aws.fault(writeOf('key'), { loseReply: true }, 1);
  expect((await clickThrough(startSetup())).code).toBe(0);
  expectWorkingApp(world);
});

it.each([
  ['between the key and the id', ({ aws }) => aws.fault(writeOf('id'), DENIED), []],
  ['between the key and the id of a replacement', ({ aws }) => aws.fault(writeOf('id'), DENIED), ['--overwrite']],
  ['before GitHub has the secret', ({ github }) => github.fault('PATCH /app/hook/config', { status: 403 }), []],
  ['before the installation', () => () => {}, []],
])('goes on with the same App after it was cut short %s', async (_, interrupt, flags) => {
  const world = await startWithoutApp();
  if (flags.length > 0) world.aws.addParameter('/app/id', world.github.app.id);
  const lift = interrupt(world);
  const first = startSetup('--wait-seconds', '3', ...flags);
  await fetch(await createOnGitHub(first));
  expect((await first.finished).code).not.toBe(0);
  lift();

  const second = startSetup();
  await submit(await fetch(`${world.github.apps.at(-1).html_url}/installations/new`));
  expect(await second.finished).toMatchObject({ code: 0, stderr: expect.stringContaining('already stored') });
  expect(world.github.apps).toHaveLength(2);
  expectWorkingApp(world);
});

it('starts afresh if nobody came, and writes nothing when all is done', async () => {
  const world = await startWithoutApp();
  expect(await startSetup('--wait-seconds', '1').finished).toMatchObject({ code: 1 });
  const secret = world.stored('webhook-secret');
  expect((await clickThrough(startSetup())).code).toBe(0);
  expect((await startSetup().finished).code).toBe(0);
  expect(world.stored('webhook-secret')).toBe(secret);
  expect(world.aws.callsTo('PutParameter')).toHaveLength(3);
});

it.each([
  ['an id without a key', ({ aws }) => aws.parameters.delete('/app/key'), '/app/key does not'],
  ['a placeholder', ({ aws }) => aws.addParameter('/app/key', 'changeme'), 'does not hold a base64'],
  ['a key that GitHub refuses', ({ aws }) => aws.addParameter('/app/id', 7), 'does not accept'],
  [
    'an App that serves elsewhere',
    ({ github }) => (github.app.hook = { url: 'https://old.test/' }),
    'https://old.test/',
  ],
])('leaves %s alone, until told to overwrite it', async (_, spoil, message) => {
  const world = await startDeployment();
  applyOurModule(world, 'ci');
  allowDryRuns(world.aws);
  spoil(world);
  expect(await startSetup().finished).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect([...world.aws.callsTo('PutParameter'), ...world.github.callsTo(/^PATCH/)]).toEqual([]);

  expect((await clickThrough(startSetup('--overwrite'))).code).toBe(0);
  expectWorkingApp({ ...world, stored: (name) => world.aws.parameters.get(`/app/${name}`).value });
  expect(world.github.apps.at(-1).hook.secret).not.toBe('webhook-secret-value');
});

it('fills parameters that are named by ARN, and that of the installation', async () => {
  const world = await startWithoutApp();
  for (const { variables } of world.account.functions.filter((one) => one.variables.GHES_URL)) {
    variables.PARAMETER_GITHUB_APP_KEY_BASE64_NAME = arnOf('ssm', 'parameter/app/key');
    variables.PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME = '/app/installation';
  }
  expect((await clickThrough(startSetup())).code).toBe(0);
  expectWorkingApp(world);
  expect(world.stored('installation')).toBe(`${world.github.installations.at(-1).id}`);
});

it("needs the address of the incumbent's webhook", async () => {
  const world = await startDeployment();
  applyIncumbent(world, 'ci', ['linux']);
  allowDryRuns(world.aws);
  expect(await startSetup().finished).toMatchObject({ code: 2, stderr: expect.stringContaining('--webhook-url') });
  const url = 'https://gateway.test/webhook?a=1&b=2';
  expect((await clickThrough(startSetup('--overwrite', '--webhook-url', url))).code).toBe(0);
  expect(world.github.apps.at(-1).hook.url).toBe(url);
});

it.each([
  [['--webhook-url', 'gateway.test'], 'not an http or https address'],
  [['--org', 'https://github.com/acme'], 'pass --org acme'],
  [['--port', '70000'], 'Expected a whole number'],
])('refuses %j before any call', async (flags, message) => {
  const { account } = await startWithoutApp();
  expect(await startSetup(...flags).finished).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(account.calls).toEqual([]);
});
