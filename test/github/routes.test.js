import { createPrivateKey } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { enterprise } from '../../src/fleet/owner.js';
import { appSetupApi } from '../../src/github/app-setup.js';
import { authenticatedJobs } from '../../src/github/authenticated-ports.js';
import { historyAsApp } from '../../src/github/history.js';
import { offeredVersion } from '../../src/github/runner-versions.js';
import { START } from '../support/fake-clock.js';
import { ORG, REPO, setUp } from './connect.js';

/** Every route that the source spells out, with `{path}` for an owner. */
function routesInSource() {
  const folder = new URL('../../src/github/', import.meta.url);
  // The runner's releases and the scale sets' service are not in GitHub's API description, and have fakes of their own.
  const files = readdirSync(folder).filter((file) => !['runner-releases.ts', 'scale-set-service.ts'].includes(file));
  const source = files.map((file) => readFileSync(new URL(file, folder), 'utf8'));
  const routes = source.join('\n').match(/(?<=['`])(GET|POST|PUT|PATCH|DELETE) [/{$][^'`]*/g);
  return new Set(routes.map(withScope));
}
const withScope = (route) =>
  route.replace(/\$\{path\}|\/orgs\/\{org\}|\/enterprises\/\{enterprise\}|\/repos\/\{owner\}\/\{repo\}/, '{path}');

it('exercises every route in the source under the OpenAPI check', async () => {
  const { github, clock, stored, connect, within } = await setUp();
  const job = github.addJob('acme/api');
  const delivery = github.addDelivery();
  github.addClassicToken((stored['/token'] = 'ghp_token'));
  for (const owner of [ORG, REPO, enterprise('big')]) {
    const { runners } = connect({ PARAMETER_GITHUB_TOKEN_NAME: '/token' });
    if (owner.type === 'Enterprise') await runners.listGroupOrganizations(owner, 1, 1, within());
    const { runnerId } = await runners.registerJit(owner, { name: 'one', groupId: 1, labels: ['x64'] }, within());
    await runners.list(owner, 1, within());
    await runners.get(owner, runnerId, within());
    await runners.findByName(owner, 'one', within());
    await runners.deregister(owner, runnerId, within());
    await runners.registrationToken(owner, within());
  }
  const { client, runners, jobs, app } = connect();
  await runners.listGroups(ORG, 1, within());
  await jobs.get(job, within());
  await jobs.getRun('acme/api', job.run_id, within());
  await jobs.getRepository('acme/api', within());
  await jobs.listRepositories('acme', 1, within());
  await jobs.listRuns('acme/api', 'queued', 1, within());
  await jobs.listRunsSince('acme/api', clock.now(), within());
  await jobs.listJobs('acme/api', job.run_id, 1, within());
  await jobs.listLatestRunsLike('acme/api', { workflowId: 7, branch: 'main' }, within());
  await jobs.rerunJob(job, within());
  await jobs.rerunFailedJobs('acme/api', job.run_id, within());
  await jobs.rerunJob(job, within());
  await jobs.rerunFailedJobs('acme/api', job.run_id, within());
  await app.listAccounts(within());
  await app.listFailedDeliveries(undefined, within());
  await app.redeliver(String(delivery.id), within());

  const history = historyAsApp(client, 'acme', clock);
  await history.readQuota();
  await offeredVersion(client, ORG, within());
  github.fault('GET /installation/repositories', { status: 403 });
  await authenticatedJobs(client).listRepositories('acme', 1, within());

  const setup = appSetupApi(github.url, clock);
  const page = { name: 'ci', html_url: 'https://example.com/apps/ci', org: 'acme' };
  Object.assign(github.app, page, { code: 'once', hook: { url: 'https://example.com/hook', secret: 'old' } });
  const { id, pem } = await setup.convertManifest('once');
  const credentials = { appId: String(id), key: createPrivateKey(pem) };
  await setup.getApp(credentials);
  await setup.webhookUrl(credentials);
  await setup.deliveryUrl(credentials, String(delivery.id));
  await setup.setWebhookSecret(credentials, 'new');

  expect(new Set(github.calls.map(({ route }) => withScope(route)))).toEqual(routesInSource());
  expect(github.violations).toEqual([]);
});

it.each([
  ['Resource not accessible by integration', 'denied'],
  ['This workflow run cannot be retried', 'rejected'],
  ['This workflow is already running', 'conflict'],
])('reads a re-run that is refused with "%s" as %s', async (message, kind) => {
  const { github, connect, within } = await setUp();
  const job = github.addJob('acme/api');
  github.fault(/rerun/, { status: 403, body: { message } });
  const { jobs } = connect();
  await expect(jobs.rerunJob(job, within())).rejects.toMatchObject({ kind });
  await expect(jobs.rerunFailedJobs('acme/api', job.run_id, within())).rejects.toMatchObject({ kind });
});

describe.each([ORG, REPO])('runners of $name', (owner) => {
  it('lists them a hundred to a page, apart from the other scope', async () => {
    const { github, connect, within } = await setUp();
    for (let index = 0; index < 130; index++) github.addRunner(owner.name, { name: `runner-${index}` });
    github.addRunner(owner === ORG ? REPO.name : ORG.name, { name: 'other' });
    const { total, items } = await connect().runners.list(owner, 2, within());
    expect([total, items.length, items[0].name]).toEqual([130, 30, 'runner-100']);
  });

  it('finds a name that needs escaping in a URL', async () => {
    const { github, connect, within } = await setUp();
    const { id, name } = github.addRunner(owner.name, { name: 'a b+c&d#e/f%20{g}_i-0123456789' });
    expect(await connect().runners.findByName(owner, name, within())).toMatchObject([{ id }]);
  });

  it('tells a busy runner, a missing one and a taken name apart', async () => {
    const { github, connect, within } = await setUp();
    const { runners } = connect();
    const { id, name } = github.addRunner(owner.name, { name: 'taken', busy: true });
    await expect(runners.deregister(owner, id, within())).rejects.toMatchObject({ kind: 'rejected' });
    await expect(runners.get(owner, id + 1, within())).rejects.toMatchObject({ kind: 'not-found' });
    await expect(runners.registerJit(owner, { name, groupId: 1, labels: ['x64'] }, within())).rejects.toMatchObject({
      kind: 'conflict',
    });
  });
});

it.each([
  [
    { status: 'online', busy: true },
    { online: true, busy: true, neverConnected: false },
  ],
  [
    { status: 'offline', os: 'unknown' },
    { online: false, neverConnected: true },
  ],
  [
    { status: 'offline', ephemeral: true },
    { online: false, neverConnected: true },
  ],
  [
    { status: 'offline', ephemeral: true, version: '2.330.0' },
    { online: false, neverConnected: false },
  ],
  [{ status: 'offline' }, { online: false, neverConnected: false }],
  [
    { status: 'active', labels: ['x64', 'gpu'] },
    { online: true, labels: ['x64', 'gpu'] },
  ],
])('reads the runner %j', async (fields, expected) => {
  const { github, connect, within } = await setUp();
  const { id } = github.addRunner('acme', { name: 'one', ...fields });
  expect(await connect().runners.get(ORG, id, within())).toMatchObject(expected);
});

it('reads a job, its run and its repository', async () => {
  const { github, connect, within } = await setUp();
  const { jobs } = connect();
  const job = github.addJob('acme/api', { status: 'in_progress', labels: ['x64'], runner_name: 'one' });
  github.addRepository('acme/old', { archived: true, pushed_at: null });
  expect(await jobs.get(job, within())).toMatchObject({
    repository: 'acme/api',
    id: job.id,
    runId: job.run_id,
    status: 'in_progress',
    labels: ['x64'],
    createdAt: START,
    runnerName: 'one',
  });
  expect(await jobs.getRun('acme/api', job.run_id, within())).toMatchObject({ id: job.run_id, status: 'in_progress' });
  expect((await jobs.listRepositories('acme', 1, within())).items).toEqual([
    { name: 'acme/api', pushedAt: START, dormant: false },
    { name: 'acme/old', pushedAt: 0, dormant: true },
  ]);
});

it('lists every page of accounts, without suspended installations or those of an enterprise', async () => {
  const { github, installation, connect, within } = await setUp();
  github.install('paused', { suspended_at: '2026-01-01T00:00:00Z' });
  github.install(undefined, { type: 'Enterprise' });
  for (let index = 0; index < 100; index++) github.install(`user-${index}`, { type: 'User' });
  const accounts = await connect().app.listAccounts(within());
  expect(accounts).toHaveLength(101);
  expect(accounts[0]).toEqual({ login: 'acme', isOrganization: true, installationId: installation.id });
  expect(accounts.at(-1)).toMatchObject({ login: 'user-99', isOrganization: false });
});

it('follows the cursor through the deliveries', async () => {
  const { github, connect, within } = await setUp();
  const { app } = connect();
  for (let index = 0; index < 101; index++) github.addDelivery({ guid: `event-${index}` });
  const first = await app.listFailedDeliveries(undefined, within());
  expect(first.items[0].guid).toBe('event-100');
  expect(await app.listFailedDeliveries(first.next, within())).toMatchObject({
    items: [{ guid: 'event-0' }],
    next: undefined,
  });
});

it('keeps every digit of a 64-bit delivery id', async () => {
  const { github, connect, within } = await setUp();
  const { app } = connect();
  github.addDelivery({ id: 3_812_345_678_901_234_567n, status_code: 502 });
  const { items } = await app.listFailedDeliveries(undefined, within());
  await app.redeliver(items[0].id, within());
  expect(github.calls.at(-1)).toMatchObject({ path: { delivery_id: '3812345678901234567' }, status: 202 });
});
