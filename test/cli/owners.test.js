import { describe, expect, it, vi } from 'vitest';
import { DAY_MS } from '../../src/runtime/clock.js';
import { allowDryRuns, startDeployment } from './deployment.js';
import { applyOurModule } from './modules.js';
import { runnerctl } from './runnerctl.js';
import { clickThrough, startSetup, startWithoutApp } from './setup-run.js';

const BIG = 'enterprises/big';
const LIST = '/ci/allow-list/default';

function storeAllowList({ aws, account }, entries) {
  aws.addParameter(LIST, JSON.stringify(entries));
  for (const name of ['ci-webhook', 'ci-reconciler'])
    account.functionNamed(name).variables.PARAMETER_REPOSITORY_ALLOW_LIST_NAMES = LIST;
  return () => JSON.parse(aws.parameters.get(LIST).value);
}

async function problemsOfDoctor() {
  const { json, stdout } = await runnerctl(['doctor', '--json', '--prefix', 'ci']);
  expect(stdout).not.toContain('ghp_');
  const problems = json().findings.filter(({ level }) => level === 'warn' || level === 'fail');
  return problems.map(({ level, message }) => `${level}: ${message}`);
}

describe('setup', () => {
  async function setUpAcme() {
    const world = await startWithoutApp();
    const allowList = storeAllowList(world, ['*/*']);
    const { code, stderr } = await clickThrough(startSetup());
    expect([code, stderr]).toEqual([0, expect.stringMatching(/doctor --prefix ci --boot linux --owner acme\n$/)]);
    const { id: appId, manifest } = world.github.apps.at(-1);
    const install = (login) => world.github.install(login, { appId, permissions: manifest.default_permissions });
    return { ...world, allowList, install };
  }

  it('leaves only its organisation on the allow list, and so refuses a second at once', async () => {
    const { allowList } = await setUpAcme();
    expect(allowList()).toEqual(['acme/*']);
    const { code, stderr } = await startSetup('--org', 'beta').finished;
    expect([code, stderr]).toEqual([2, expect.stringContaining('repository_allow_list = ["acme/*","beta/*"]')]);
  });

  it('does not ask for a public App while everyone is allowed', async () => {
    storeAllowList(await setUpAcme(), ['*/*']);
    const { code, stderr } = await startSetup('--org', 'beta').finished;
    expect([code, stderr]).toEqual([2, expect.stringContaining('anyone could launch instances')]);
  });

  it('adds a second organisation once both are named', async () => {
    const world = await setUpAcme();
    storeAllowList(world, ['acme/*', 'beta/*']);
    const { finished } = startSetup('--org', 'beta');
    await vi.waitUntil(() => world.github.calls.some(({ scope, status }) => scope === 'beta' && status), 30_000);
    world.install('beta');
    expect(await finished).toMatchObject({ code: 0, stderr: expect.stringContaining('Make public') });
    expect(world.allowList()).toEqual(['acme/*', 'beta/*']);
  });

  it('cuts off no organisation that may be in use, and leaves it to doctor to warn', async () => {
    const world = await setUpAcme();
    storeAllowList(world, ['*/*']);
    world.install('beta');
    expect((await startSetup().finished).stdout).toContain('anyone who installs it can launch instances');
    expect(world.allowList()).toEqual(['*/*']);
  });
});

describe("an enterprise's deployment", () => {
  async function start(token) {
    const world = await startDeployment();
    const { aws, account, github, installation } = world;
    applyOurModule(world, 'ci');
    allowDryRuns(aws);
    for (const { variables } of account.functions)
      Object.assign(variables, { RUNNER_ENTERPRISE: 'big', PARAMETER_GITHUB_TOKEN_NAME: '/app/token' });
    installation.permissions = { actions: 'read' };
    aws.addParameter('/app/token', 'ghp_secret');
    github.addClassicToken('ghp_secret', token);
    return world;
  }
  const inDays = (days) => `${new Date(Date.now() + days * DAY_MS).toISOString().slice(0, 10)} 12:00:00 UTC`;

  it.each([
    [{}, /^$/],
    [{ expires: inDays(60) }, /^$/],
    [{ expires: inDays(5) }, /^warn: the token in \/app\/token expires on 2/],
    [{ scopes: ['repo', 'admin:org'] }, /^fail: .* lacks the scope manage_runners:enterprise; it has repo, admin:org/],
    [{ scopes: undefined }, /^fail: .* cannot list the runners of enterprises\/big/],
  ])('has doctor judge the token %j', async (token, problem) => {
    await start(token);
    expect((await problemsOfDoctor()).join('\n')).toMatch(problem);
  });

  it('has doctor name a function without the token, and an organisation without the App', async () => {
    const { account, github } = await start();
    github.groups.find(({ owner }) => owner === BIG).organizations = ['acme', 'gamma'];
    expect(await problemsOfDoctor()).toEqual([expect.stringMatching(/^warn: the App cannot read the jobs of gamma/)]);
    delete account.functionNamed('ci-linux-scale-down').variables.PARAMETER_GITHUB_TOKEN_NAME;
    expect(await problemsOfDoctor()).toEqual([`fail: there is no token for the runners of ${BIG}`]);
  });

  it('shows its instances in status and explain', async () => {
    const { account, github, addInstance } = await start();
    for (const { variables } of account.functions) delete variables.LEDGER_TABLE;
    const { id } = addInstance({ runner: null, tags: { 'ghr:environment': 'ci-linux', 'ghr:Owner': BIG } });
    github.addRunner(BIG, { name: id, busy: true });
    const status = (await runnerctl(['status', '--prefix', 'ci', '--instances'])).stdout;
    expect(status).toMatch(new RegExp(`${id}.*busy`));
    expect(status).toMatch(/enterprises\/big.*4,99\d/);
    expect((await runnerctl(['explain', id, '--prefix', 'ci'])).stdout).toMatch(/busy/);
  });
});
