import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { Failure } from '../../src/runtime/failure.js';
import { LIST, MINT, ORG, REPO, setUp } from './connect.js';

const LOOK_UP = /\/installation$/;
const STORED_ID = { PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME: '/installation' };
const failureOf = (call) => call.then(() => expect.unreachable(), Object);

describe('credentials', () => {
  it.each([
    ['base64', (pem) => btoa(pem)],
    ['base64 with literal \\n inside', (pem) => btoa(pem.replaceAll('\n', '\\n'))],
    ['base64 of a file with CRLF', (pem) => btoa(pem.replaceAll('\n', '\r\n'))],
    ['wrapped base64', (pem) => `${btoa(pem).replace(/.{76}/g, '$&\n')}\n`],
    ['plain PEM', (pem) => pem],
  ])('takes a key as %s', async (_, encode) => {
    const { github, stored, connect, within } = await setUp();
    stored['/key'] = encode(github.app.pem);
    expect(await connect().runners.list(ORG, 1, within())).toEqual({ items: [], total: 0 });
  });

  const ellipticKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  it.each([
    ['/key', 'text', 'hunter2-hunter2'],
    ['/key', 'a key that is not RSA', btoa(ellipticKey)],
    ['/id', 'a key', btoa(ellipticKey)],
  ])('names %s, without quoting it, when it holds %s', async (name, _, value) => {
    const { github, stored, connect, within } = await setUp();
    stored[name] = value;
    const { kind, message } = await failureOf(connect().runners.list(ORG, 1, within()));
    expect([kind, github.calls]).toEqual(['denied', []]);
    expect(message).toContain(name);
    expect(message).not.toContain(value.slice(0, 12));
  });

  it('picks up a rotated key within minutes', async () => {
    const { github, clock, stored, connect, within } = await setUp();
    const { app } = connect();
    await app.listAccounts(within());
    const { publicKey, keyBase64 } = github.addApp();
    github.app.publicKey = publicKey;
    stored['/key'] = keyBase64;
    clock.advance(6 * MINUTE_MS);
    expect(await app.listAccounts(within())).toHaveLength(1);
  });

  it('never signs the same JWT twice, even in one second', async () => {
    const { github, connect, within } = await setUp();
    await connect().runners.list(ORG, 1, within());
    await connect().runners.list(ORG, 1, within());
    const ids = github.calls.flatMap(({ claims }) => claims?.jti ?? []);
    expect([ids.length, new Set(ids).size]).toEqual([4, 4]);
  });
});

describe('installation ids', () => {
  it('uses a stored id, in preference to a hint, without a look-up', async () => {
    const { github, installation, stored, connect, within } = await setUp();
    stored['/installation'] = `${installation.id}\n`;
    const { runners } = connect(STORED_ID);
    runners.noteInstallation('acme', 7);
    await runners.list(ORG, 1, within());
    expect(github.calls.map(({ route }) => route)).toEqual([MINT, LIST]);
  });

  it('uses a hint without a look-up', async () => {
    const { github, installation, connect, within } = await setUp();
    const { runners } = connect();
    runners.noteInstallation('ACME', installation.id);
    await runners.list(ORG, 1, within());
    expect(github.calls.map(({ route }) => route)).toEqual([MINT, LIST]);
  });

  describe.each([
    ['stale', () => 7],
    ["another account's", (github) => github.install('other').id],
    ["a suspended account's", (github) => github.install('other', { suspended_at: '2026-01-01T00:00:00Z' }).id],
  ])('a stored id that is %s', (_, wrongId) => {
    async function setUpWrongly() {
      const world = await setUp();
      world.stored['/installation'] = String(wrongId(world.github));
      world.github.addRepository('other/site');
      world.github.addRunner('acme', { name: 'one' });
      return { ...world, ...world.connect(STORED_ID) };
    }

    it('is corrected once', async () => {
      const { github, runners, within } = await setUpWrongly();
      expect((await runners.list(ORG, 1, within())).total).toBe(1);
      expect((await runners.list(ORG, 1, within())).total).toBe(1);
      expect(github.callsTo(LOOK_UP)).toHaveLength(1);
    });

    it('is corrected when GitHub answers it with 403, as for what is public', async () => {
      const { github, runners, within } = await setUpWrongly();
      github.fault(({ installation }) => installation?.login === 'other', { status: 403 });
      expect((await runners.list(ORG, 1, within())).total).toBe(1);
    });

    it("never passes that account's repositories off as these", async () => {
      const { jobs, within } = await setUpWrongly();
      expect((await jobs.listRepositories('acme', 1, within())).items).toMatchObject([{ name: 'acme/api' }]);
    });
  });

  it('finds the new installation after the App is installed again', async () => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    await runners.list(ORG, 1, within());
    github.installations.length = 0;
    const again = github.install('acme');
    await runners.list(ORG, 1, within());
    expect(github.calls.at(-1)).toMatchObject({ status: 200, installation: { id: again.id } });
  });

  it("lists a user's repositories, though a user is no organisation", async () => {
    const { github, connect, within } = await setUp();
    github.install('solo', { type: 'User' });
    github.addRepository('solo/blog');
    const { app, jobs } = connect();
    await app.listAccounts(within());
    expect((await jobs.listRepositories('solo', 1, within())).items).toMatchObject([{ name: 'solo/blog' }]);
  });
});

describe('tokens', () => {
  it('shares one between concurrent calls, scopes and spellings, and renews it before it ends', async () => {
    const { github, clock, connect, within } = await setUp();
    const { runners } = connect();
    await Promise.all([ORG, ORG, REPO, { ...ORG, name: 'ACME' }].map((owner) => runners.list(owner, 1, within())));
    clock.advance(50 * MINUTE_MS);
    await runners.list(ORG, 1, within());
    expect(github.callsTo(MINT)).toHaveLength(1);
    clock.advance(6 * MINUTE_MS);
    await runners.list(ORG, 1, within());
    expect(github.callsTo(MINT)).toHaveLength(2);
  });

  it('replaces a revoked one', async () => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    await runners.list(ORG, 1, within());
    github.tokens.clear();
    await runners.list(ORG, 2, within());
    expect(github.callsTo(LIST).map(({ status }) => status)).toEqual([200, 401, 200]);
  });

  it('gives up on a lasting 401 after one renewal', async () => {
    const { github, connect, within } = await setUp();
    github.fault(LIST, { status: 401 });
    await expect(connect().runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'denied' });
    expect([github.callsTo(MINT).length, github.callsTo(LIST).length]).toEqual([2, 3]);
  });

  it('comes to use a right that was granted after the token was minted', async () => {
    const { clock, installation, connect, within } = await setUp();
    const { runners } = connect();
    delete installation.permissions.organization_self_hosted_runners;
    await expect(runners.list(ORG, 1, within())).rejects.toMatchObject({ kind: 'denied' });
    installation.permissions.organization_self_hosted_runners = 'write';
    clock.advance(2 * MINUTE_MS);
    await runners.list(ORG, 1, within()).catch(() => {});
    expect((await runners.list(ORG, 1, within())).total).toBe(0);
  });
});

it.each([
  ['the App is not installed', ({ github }) => (github.installations.length = 0)],
  ['the installation is suspended', ({ installation }) => (installation.suspended_at = '2026-01-01T00:00:00Z')],
  ["the key is another App's", ({ github, stored }) => (stored['/key'] = github.addApp().keyBase64)],
  ['GitHub does not know the App', ({ github }) => github.fault(({ app }) => app, { status: 404 })],
  ['minting gives 404', ({ github }) => github.fault(MINT, { status: 404 })],
  ['minting gives 410', ({ github }) => github.fault(MINT, { status: 410, proxyText: 'Gone' })],
  ['minting gives 422', ({ github }) => github.fault(MINT, { status: 422 })],
  [
    'a parameter is missing',
    ({ parameters }) => (parameters.read = () => Promise.reject(new Failure('not-found', ''))),
  ],
])('is denied, and so neither absent nor busy, when %s', async (_, arrange) => {
  const world = await setUp();
  const { id } = world.github.addRunner('acme', { name: 'one' });
  arrange(world);
  for (const installationId of [undefined, world.installation.id]) {
    const { runners, jobs } = world.connect();
    if (installationId) runners.noteInstallation('acme', installationId);
    const calls = [
      runners.get(ORG, id, world.within()),
      runners.deregister(ORG, id, world.within()),
      jobs.get({ repository: 'acme/api', id: 1, installationId }, world.within()),
    ];
    expect((await Promise.all(calls.map(failureOf))).map(({ kind }) => kind)).toEqual(['denied', 'denied', 'denied']);
  }
});

describe('several Apps', () => {
  async function setUpTwo(random) {
    const world = await setUp();
    const { id, keyBase64 } = world.github.addApp();
    Object.assign(world.stored, { '/id2': String(id), '/key2': keyBase64 });
    const environment = {
      PARAMETER_GITHUB_APP_ID_NAME: '/id:/id2',
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/key:/key2',
      PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME: ':',
    };
    const second = world.github.install('acme', { appId: id });
    const listedBy = () => world.github.callsTo(LIST).map(({ installation }) => installation.appId);
    return { ...world, ...world.connect(environment, { random: () => random }), second, listedBy };
  }

  it("keeps the webhook's hint, and the deliveries, to the first", async () => {
    const { github, installation, second, runners, app, within } = await setUpTwo(0.9);
    runners.noteInstallation('acme', installation.id);
    await runners.list(ORG, 1, within());
    expect(github.callsTo(MINT).map(({ path }) => Number(path.installation_id))).toEqual([second.id]);
    await app.listFailedDeliveries(undefined, within());
    expect(github.calls.at(-1).app).toBe(github.app);
  });

  it('falls through one that is not installed, and leaves it alone for a while', async () => {
    const { github, runners, within, listedBy } = await setUpTwo(0);
    github.installations.shift();
    await runners.list(ORG, 1, within());
    await runners.list(ORG, 1, within());
    expect(listedBy()).toEqual([102, 102]);
    expect(github.calls.filter(({ app }) => app === github.app)).toHaveLength(1);
  });

  it('falls through one whose quota is spent, and reports both quotas', async () => {
    const { installation, client, runners, within, listedBy } = await setUpTwo(0);
    installation.remaining = 0;
    await runners.list(ORG, 1, within());
    await runners.list(ORG, 2, within());
    expect(listedBy()).toEqual([101, 102, 102]);
    expect(client.quotas()).toEqual([
      { appId: '101', remaining: 0 },
      { appId: '102', remaining: 4998 },
    ]);
  });

  it('falls through one that cannot see the repository, and says not-found only if none finds it', async () => {
    const { github, installation, app, jobs, within } = await setUpTwo(0);
    const job = github.addJob('acme/api');
    await app.listAccounts(within());
    github.fault((call) => call.installation === installation, { status: 404 });
    expect(await jobs.get(job, within())).toMatchObject({ id: job.id });
    await expect(jobs.get({ ...job, id: 1 }, within())).rejects.toMatchObject({ kind: 'not-found' });
  });

  it('does not give the second a write whose reply the first lost', async () => {
    const { github, runners, within } = await setUpTwo(0);
    github.fault(/jitconfig/, { loseReply: true }, 1);
    const call = runners.registerJit(ORG, { name: 'one', groupId: 1, labels: ['x64'] }, within());
    await expect(call).rejects.toMatchObject({ kind: 'unavailable' });
    expect(github.callsTo(/jitconfig/)).toHaveLength(1);
  });
});

it.each([
  ['', 'https://api.github.com'],
  ['https://github.com/', 'https://api.github.com'],
  ['https://git.example.com', 'https://git.example.com/api/v3'],
  ['https://git.example.com:8443/', 'https://git.example.com:8443/api/v3'],
  ['https://git.example.com/api/v3/', 'https://git.example.com/api/v3'],
  ['https://acme.ghe.com', 'https://api.acme.ghe.com'],
  ['https://api.acme.ghe.com', 'https://api.acme.ghe.com'],
  ['https://notghe.com', 'https://notghe.com/api/v3'],
])('with GHES_URL=%j sends every request to %s', async (GHES_URL, root) => {
  const { github, connect, within } = await setUp();
  const roots = [];
  const toFake = (url, options) => {
    const [, start, rest] = /^(.*?)(\/(?:app|orgs)\/.*)$/.exec(url);
    roots.push(start);
    return fetch(`${github.url}${rest}`, options);
  };
  await connect({ GHES_URL, USER_AGENT: 'fleet' }, { fetch: toFake }).runners.list(ORG, 1, within());
  expect(roots).toEqual([root, root, root]);
  expect(github.calls.map(({ headers }) => headers['user-agent'])).toEqual(['fleet', 'fleet', 'fleet']);
});
