// `runnerctl setup` and `doctor` on a deployment that was applied before its App existed.
import { readFileSync } from 'node:fs';
import { GetParameterCommand, PutParameterCommand } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { runnerctl } from '../cli/runnerctl.js';
import { clickThrough, expectNoSecretIn, startSetup } from '../cli/setup-run.js';
import { startFakeGitHub } from '../support/fake-github.js';
import { startServer } from '../support/fake-server.js';
import { deployedExample } from './support/deployment.js';
import { allows } from './support/iam.js';

const stops = [];
let github, deployment;
/** An action that every role's policy is taken to lack. */
let withheld;

/** moto has no policy simulator, so this one applies the deployed policies. Other calls go on to moto. */
function startPolicySimulator(moto) {
  return startServer(async ({ headers: { authorization } }, body) => {
    const form = new URLSearchParams(body);
    if (form.get('Action') !== 'SimulatePrincipalPolicy') {
      const answer = await fetch(moto.url, { method: 'POST', headers: { authorization }, body: form });
      return { status: answer.status, text: await answer.text() };
    }
    const members = (name) => [...form].filter(([key]) => key.startsWith(`${name}.member.`)).map(([, value]) => value);
    const context = {};
    for (let index = 1, entry; form.has(`${(entry = `ContextEntries.member.${index}`)}.ContextKeyName`); index++) {
      const values = members(`${entry}.ContextKeyValues`);
      context[form.get(`${entry}.ContextKeyName`)] =
        form.get(`${entry}.ContextKeyType`) === 'string' ? values[0] : values;
    }
    const role = form.get('PolicySourceArn').split('/').at(-1);
    // Of an instance's rights, the doctor asks only about the one to stop itself, which is in the token's policy.
    const policy = await moto.rolePolicy(role, role.endsWith('-instances') ? 'token' : 'handler');
    const [resource] = members('ResourceArns');
    const results = members('ActionNames').map((action) => {
      const decision =
        action !== withheld && allows(policy, { action, resource, context }) ? 'allowed' : 'implicitDeny';
      return `<member><EvalActionName>${action}</EvalActionName><EvalDecision>${decision}</EvalDecision></member>`;
    });
    const result = `<SimulatePrincipalPolicyResult><EvaluationResults>${results.join('')}</EvaluationResults></SimulatePrincipalPolicyResult>`;
    return { status: 200, text: `<Response>${result}</Response>` };
  });
}

beforeAll(async () => {
  github = await startFakeGitHub();
  stops.push(() => github.close());
  deployment = await deployedExample('complete', { github: github.url });
  const { moto } = deployment;
  const simulator = await startPolicySimulator(moto);
  stops.push(() => simulator.close());

  // Nothing runs the schedules here, so the release is stored as its function would.
  const Value = JSON.stringify({ version: '2.330.0', pinned: false, latest: '2.330.0', checkedAt: new Date() });
  await moto.ssm.send(new PutParameterCommand({ Name: '/ci/runner-release', Value, Type: 'String', Overwrite: true }));

  vi.stubEnv('AWS_ENDPOINT_URL', moto.url);
  vi.stubEnv('AWS_ENDPOINT_URL_IAM', simulator.url);
  // moto's link to a function's zip leads to the real S3, which a test must not call.
  const realFetch = fetch;
  vi.stubGlobal('fetch', (url, options) =>
    new URL(url).hostname === '127.0.0.1'
      ? realFetch(url, options)
      : Promise.resolve(new Response(readFileSync(deployment.zipPath))),
  );
});

afterAll(async () => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  await Promise.all(stops.map(async (stop) => stop()));
});

it("gives the deployment its App, and keeps the secrets out of Terraform's state", async () => {
  const { code, stdout, stderr } = await clickThrough(startSetup('--json'));
  const { findings } = JSON.parse(stdout);
  expect(findings.filter(({ level }) => level === 'fail')).toEqual([]);
  expect(findings.filter(({ message }) => message.includes('StopInstances'))).toEqual([]);
  expect(code).toBe(0);

  const passed = (wanted) => findings.filter(({ check, level }) => check === wanted && level === 'ok');
  expect(passed('deployment')).toMatchObject([{ message: 'ci has 2 pools: large, small' }]);
  expect(passed('window').flatMap(({ functions }) => functions)).toEqual([
    'ci-large-scale-down',
    'ci-small-scale-down',
  ]);
  expect(passed('ledger')).toHaveLength(1);
  expect(new Set(passed('role')[0].functions)).toEqual(
    new Set(Object.keys(deployment.functions).filter((name) => name.startsWith('ci-'))),
  );

  const state = JSON.parse(readFileSync(deployment.statePath, 'utf8'));
  expect(github.apps.at(-1).hook.url).toBe(state.outputs.webhook_url.value);
  expectNoSecretIn(stdout + stderr, { github });
  // A parameter's value gets into the state, now or at a later refresh, only through a resource or data source of its name.
  const parameters = state.resources
    .filter(({ type }) => type.startsWith('aws_ssm_parameter'))
    .flatMap(({ instances }) => instances);
  expect(parameters.map(({ attributes }) => attributes.name)).toContain('/ci/pools');
  expect(parameters.filter(({ attributes }) => (attributes.name ?? attributes.path).startsWith('/github-app'))).toEqual(
    [],
  );
});

it("has left only its organisation on the module's default allow list", async () => {
  const { Parameter } = await deployment.moto.ssm.send(new GetParameterCommand({ Name: '/ci/allow-list/default' }));
  expect(Parameter).toMatchObject({ Type: 'String', Value: '["acme/*"]' });
});

it('names the roles that lack a right', async () => {
  withheld = 'ec2:TerminateInstances';
  const { findings } = (await runnerctl(['doctor', '--json', '--prefix', 'ci'])).json();
  const lacking = findings.filter(({ check, level }) => check === 'role' && level === 'fail');
  const ofPools = ['large', 'small'].flatMap((pool) => [`ci-${pool}-scale-down`, `ci-${pool}-scale-up`]);
  expect(new Set(lacking.flatMap(({ functions }) => functions))).toEqual(
    new Set([...ofPools, 'ci-instance-events', 'ci-removed-pools']),
  );
});
