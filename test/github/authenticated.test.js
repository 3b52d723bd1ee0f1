import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/rest';
import { describe, expect, it, vi } from 'vitest';
import { readAllPages } from '../../src/observe/paging.js';
import { AuthenticatedClient, needsAppCredentials } from '../../src/github/authenticated-client.js';
import { authenticatedApp, authenticatedJobs } from '../../src/github/authenticated-ports.js';
import { METHODS } from '../../src/github/octokit-stub.js';
import { githubRunners } from '../../src/github/ports.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { SILENT_LOGGER } from '../../src/runtime/runtime.js';
import { createFakeClock } from '../support/fake-clock.js';
import { LIST, MINT, ORG, REPO, setUp } from './connect.js';

function portsOn(octokit, ghesUrl) {
  const clock = createFakeClock();
  const client = new AuthenticatedClient(octokit, { ghesUrl, pointsPerMinute: 850 }, clock);
  const deadline = new Deadline(clock, 60_000);
  return { runners: githubRunners(client), jobs: authenticatedJobs(client), app: authenticatedApp(client), deadline };
}

it.each([
  ['no auth', new Octokit(), true],
  ['a token', new Octokit({ auth: 'token' }), false],
  ['an App strategy', new Octokit({ authStrategy: createAppAuth, auth: { appId: 1, privateKey: 'key' } }), false],
  ['only a stubbed request', { request: vi.fn() }, false],
  ['nothing', {}, false],
])('an Octokit with %s needs the App in the settings: %s', async (_, octokit, expected) => {
  expect(await needsAppCredentials(octokit)).toBe(expected);
});

describe('an Octokit with a token', () => {
  async function withToken() {
    const { github, connect, within } = await setUp();
    await connect().runners.list(ORG, 1, within());
    const auth = github.callsTo(LIST)[0].credential;
    github.calls.length = 0;
    return { github, auth, ...portsOn(new Octokit({ auth, baseUrl: `${github.url}/api/v3`, log: SILENT_LOGGER })) };
  }

  it('keeps its own token and base URL, and uses ETags', async () => {
    const { github, auth, runners, deadline } = await withToken();
    github.addRunner('acme', { name: 'one' });
    await runners.list(ORG, 1, deadline);
    expect((await runners.list(ORG, 1, deadline)).items).toMatchObject([{ name: 'one' }]);
    expect(github.calls.map(({ credential, status }) => [credential, status])).toEqual([
      [auth, 200],
      [auth, 304],
    ]);
    expect(github.callsTo(MINT)).toEqual([]);
  });

  it('is sent to GHES_URL if that is set', async () => {
    const { github, auth } = await withToken();
    const { runners, deadline } = portsOn(new Octokit({ auth, baseUrl: `${github.url}/elsewhere` }), github.url);
    expect(await runners.list(ORG, 1, deadline)).toEqual({ items: [], total: 0 });
  });

  it("finds the installation's account without a JWT", async () => {
    const { app, deadline } = await withToken();
    expect(await app.listAccounts(deadline)).toEqual([{ login: 'acme', isOrganization: true, installationId: 0 }]);
  });

  it("lists the organisation's repositories if the token belongs to no installation", async () => {
    const { github, jobs, app, deadline } = await withToken();
    for (let index = 0; index < 150; index++) github.addRepository(`acme/repository-${index}`);
    github.fault('GET /installation/repositories', { status: 403 });
    const { items, steady } = await readAllPages((page) => jobs.listRepositories('acme', page, deadline));
    expect([new Set(items.map(({ name }) => name)).size, steady]).toEqual([151, true]);
    await expect(app.listAccounts(deadline)).rejects.toThrow('must be authenticated as an installation');
  });
});

describe('a stub', () => {
  const runnerNumbered = (id) => ({ id, name: `runner-${id}`, status: 'online', busy: false });
  const many = Array.from({ length: 150 }, (_, id) => runnerNumbered(id));
  const listSelfHostedRunnersForOrg = async () => ({ data: { runners: many } });

  it.each(Object.entries(METHODS))('is asked for the method that Octokit has for %s', (route, { name }) => {
    const [group, method] = name.split('.');
    const defaults = new Octokit().rest[group][method].endpoint.DEFAULTS;
    expect(`${defaults.method} ${defaults.url}`).toBe(route);
  });

  it.each([
    ['request', { request: listSelfHostedRunnersForOrg }],
    ['rest.actions', { rest: { actions: { listSelfHostedRunnersForOrg } } }],
    ['actions', { actions: { listSelfHostedRunnersForOrg } }],
    ['paginate', { paginate: async () => many }],
    ['paginate and an empty method', { paginate: async () => many, actions: { listSelfHostedRunnersForOrg() {} } }],
  ])('lists runners through %s, whatever page or name is asked for', async (_, stub) => {
    const { runners, deadline } = portsOn(stub);
    const { items, steady } = await readAllPages((page) => runners.list(ORG, page, deadline));
    expect([items.map(({ id }) => id), steady]).toEqual([many.map(({ id }) => id), true]);
    expect(await runners.findByName(ORG, 'runner-120', deadline)).toMatchObject([{ id: 120 }]);
  });

  it('gets only the parameters of the route, and need not answer a DELETE', async () => {
    const request = vi.fn();
    const { runners, deadline } = portsOn({ request });
    await runners.deregister(REPO, 7, deadline);
    expect(request.mock.calls).toEqual([
      ['DELETE /repos/{owner}/{repo}/actions/runners/{runner_id}', { owner: 'acme', repo: 'api', runner_id: 7 }],
    ]);
  });

  it.each([
    ['an error with a status', () => Promise.reject(Object.assign(new Error('busy'), { status: 422 })), 'rejected'],
    ['an error with a response', () => Promise.reject({ response: { status: 404 } }), 'not-found'],
    ['a status', () => ({ status: 422 }), 'rejected'],
    ['a plain error', () => Promise.reject(new Error('no network')), 'unavailable'],
  ])('can refuse with %s', async (_, request, kind) => {
    const { runners, deadline } = portsOn({ request });
    await expect(runners.deregister(ORG, 7, deadline)).rejects.toMatchObject({ kind });
  });

  it('is never taken to have no runners when it returns nothing', async () => {
    const { runners, deadline } = portsOn({ request: vi.fn() });
    await expect(runners.list(ORG, 1, deadline)).rejects.toMatchObject({ kind: 'unavailable' });
  });

  it('is told which method it lacks', async () => {
    const { runners, deadline } = portsOn({ actions: { listSelfHostedRunnersForOrg } });
    await expect(runners.get(ORG, 7, deadline)).rejects.toThrow(/needs rest\.actions\.getSelfHostedRunnerForOrg/);
  });
});
