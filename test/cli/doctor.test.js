import { expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { allowDryRuns, deployFunction, startDeployment } from './deployment.js';
import { runnerctl } from './runnerctl.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const LAUNCH = {
  LAUNCH_TEMPLATE_NAME: 'ci',
  SUBNET_IDS: 'subnet-1',
  INSTANCE_TYPES: 'm5.large',
  SSM_TOKEN_PATH: '/t/t',
};

/** EC2 answers each dry run with its entry in `refusals`, or else allows it. */
async function startPatient({ refusals = {}, instances = 1, honoursDryRun = true } = {}) {
  const deployment = await startDeployment();
  for (let count = 0; count < instances; count++) deployment.addInstance();
  if (honoursDryRun) allowDryRuns(deployment.aws, refusals);
  async function examine(changes, flags = ['--sweep-minutes', '1']) {
    const { code, json } = await deployment.run(['doctor', '--json', ...flags], changes);
    const { findings } = json();
    return { code, findings, problems: findings.filter(({ level }) => level === 'fail' || level === 'warn') };
  }
  return { ...deployment, examine };
}

const finding = (level, check, message, fix = '') => ({
  level,
  check,
  message: expect.stringContaining(message),
  fix: expect.stringContaining(fix),
});

it('passes a healthy deployment, having checked each part and written nothing', async () => {
  const { aws, github, examine } = await startPatient();
  const { code, findings, problems } = await examine({ ...LAUNCH, JOB_QUEUE_SCALE_UP_URL: `${aws.url}/1/builds` });

  expect({ code, problems }).toEqual({ code: 0, problems: [] });
  expect(new Set(findings.map(({ check }) => check))).toEqual(
    new Set([
      'settings',
      'window',
      'aws',
      'ssm',
      'queues',
      'launch',
      'spot',
      'github',
      'forks',
      'rate-limit',
      'scan',
      'release',
      'iam',
    ]),
  );
  const writes = aws.calls.filter(({ action }) => !/^(Get|Describe)/.test(action));
  expect(writes.map(({ action, input }) => [action, input.DryRun])).toEqual(
    ['CreateTags', 'DeleteTags', 'TerminateInstances', 'CreateFleet'].map((action) => [action, 'true']),
  );
  expect(github.callsTo(/^(?!GET)(?!.*access_tokens)/)).toEqual([]);
  expect(JSON.stringify(findings)).not.toContain(github.app.keyBase64.slice(0, 40));
});

it('tries no write on an endpoint that ignores DryRun', async () => {
  const { aws, examine } = await startPatient({ honoursDryRun: false });
  expect((await examine(LAUNCH)).problems).toEqual([finding('warn', 'iam', 'ignores DryRun')]);
  expect(aws.calls.filter(({ action }) => !/^(Get|Describe)/.test(action))).toEqual([]);
});

it('names a missing IAM right, unless told not to look', async () => {
  const { examine } = await startPatient({ refusals: { DeleteTags: 'UnauthorizedOperation' } });
  expect(await examine()).toMatchObject({ code: 1, problems: [finding('fail', 'iam', 'ec2:DeleteTags', 'Grant')] });
  expect((await examine({}, ['--no-iam'])).code).toBe(0);
});

it("says whose rights it tested when it cannot ask IAM about the function's role", async () => {
  const { settings, account } = await startPatient();
  account.fault('SimulatePrincipalPolicy', refusal('AccessDenied', 'Denied', 403));
  deployFunction({
    variables: { ...settings, SSM_CONFIG_PATH: '/stock', NODE_TLS_REJECT_UNAUTHORIZED: '1' },
    schedules: [{ expression: 'cron(*/5 * * * ? *)' }],
  });
  const { code, stdout } = await runnerctl(['doctor', '--function', 'ci-scale-down']);
  expect(code).toBe(0);
  expect(stdout).toContain(
    "your own credentials, not the function's role (arn:aws:iam::123456789012:role/ci-scale-down)",
  );
  expect(stdout).toMatch(/skip +role +could not read .* AccessDenied\n +fix: .* iam:SimulatePrincipalPolicy/);
  expect(stdout).toMatch(/ok +window +300 s with a sweep every 5m: /);
  expect(stdout).toContain('0 failures, 0 warnings, 2 checks not made\n');
});

it.each([
  ['5', []],
  ['10', [finding('warn', 'settings', 'SSM deletes 5 at most', 'SSM_WRITES_PER_SECOND to 5')]],
])('compares %s tokens a second with what SSM can delete', async (rate, expected) => {
  const { examine } = await startPatient();
  const { problems } = await examine({ ...LAUNCH, SSM_WRITES_PER_SECOND: rate });
  expect(problems.filter(({ check }) => check === 'settings')).toEqual(expected);
});

it('assumes no schedule for local settings', async () => {
  const { examine } = await startPatient();
  const { findings, problems } = await examine({}, []);
  expect(problems).toEqual([]);
  expect(findings).toContainEqual(finding('skip', 'window', 'is not known', '--sweep-minutes'));
});

it('warns when the environment overrides a setting in the zip', async () => {
  const { settings } = await startPatient();
  deployFunction({
    variables: { ...settings, [WINDOW]: '0' },
    files: { 'settings.env': `${WINDOW}=300` },
    schedules: [{ expression: 'rate(1 minute)' }],
  });
  const { findings } = (await runnerctl(['doctor', '--json', '--function', 'ci-scale-down'])).json();
  expect(findings.filter(({ level }) => level === 'warn')).toEqual([
    finding('warn', 'settings', `${WINDOW}=0, which overrides 300 in settings.env`, "module's input"),
    finding('warn', 'window', 'the window is off', 'scale_down_idle_confirmation_seconds'),
  ]);
});

it.each([
  ['[{"idParamName":"/second/id","keyParamName":"/second/key"}]', 'no such SSM parameter: /second/id'],
  ['hunter2', '/apps does not hold an App manifest'],
])('checks the App manifest %s', async (manifest, problem) => {
  const { aws, examine } = await startPatient();
  aws.addParameter('/apps', manifest);
  const { problems } = await examine({ PARAMETER_GITHUB_APPS_MANIFEST_NAME: '/apps' });
  expect(problems).toEqual([finding('fail', 'github', problem)]);
});

it('checks the installations, and says what it could not, when there is no instance', async () => {
  const { examine, installation } = await startPatient({ instances: 0 });
  installation.permissions = { actions: 'read' };
  const { findings, problems } = await examine();
  expect(problems).toEqual([finding('fail', 'github', 'lacks Self-hosted runners: write or Administration: write')]);
  expect(findings).toContainEqual(finding('skip', 'iam', 'none to try them on'));
});

it('reports every bad, missing and misspelt setting at once, before any call', async () => {
  const { aws, examine } = await startPatient();
  const { code, problems } = await examine({
    ENVIRONMENT: '',
    [WINDOW]: 'soon',
    SCALE_DOWN_JOBCHECK: 'true',
    RUNNER_NAME: 'set by GitHub Actions',
    PATH: '/bin',
  });
  expect(code).toBe(1);
  expect(problems).toEqual([
    finding('fail', 'settings', `${WINDOW}: expected a number`),
    finding('fail', 'settings', 'ENVIRONMENT: is required', 'Set ENVIRONMENT'),
    finding('fail', 'settings', 'SCALE_DOWN_JOBCHECK is not a setting', 'SCALE_DOWN_JOB_CHECK'),
  ]);
  expect(aws.calls).toEqual([]);
});

it.each([
  [{ [WINDOW]: '0' }, '1', 'the window is off'],
  [{ [WINDOW]: '30' }, '1', 'outlast a window this short'],
  [{ [WINDOW]: '120' }, '10', 'after 2 readings, within 20m'],
  [{ SCALE_DOWN_JOB_CHECK: 'no' }, '1', 'the job check is off'],
])('warns of %j with a sweep every %s min', async (changes, minutes, text) => {
  const { examine } = await startPatient();
  const result = await examine(changes, ['--sweep-minutes', minutes]);
  expect(result).toMatchObject({ code: 0, problems: [finding('warn', 'window', text)] });
});

it.each([
  ['a missing parameter', ({ aws }) => aws.parameters.delete('/app/key'), 'ssm', '/app/key', 'Create the parameter'],
  ['a value that is no key', ({ aws }) => aws.addParameter('/app/key', 'x'), 'github', 'PEM private key', 'base64'],
  ["another App's key", (it) => it.aws.addParameter('/app/key', it.github.addApp().keyBase64), 'github', '401', 'key'],
  ['an App that is not installed', ({ github }) => github.installations.pop(), 'github', 'not installed', 'Install'],
  ['no Actions right', (it) => delete it.installation.permissions.actions, 'github', 'lacks Actions: read', 'accept'],
  [
    'a read-only runner right',
    ({ installation }) => (installation.permissions.organization_self_hosted_runners = 'read'),
    'github',
    'lacks Self-hosted runners: write',
    'Permissions & events',
  ],
  ['a spent quota', ({ installation }) => (installation.remaining = 0), 'rate-limit', '0 requests left', 'second App'],
])('fails on %s', async (_, spoil, check, message, fix) => {
  const patient = await startPatient();
  spoil(patient);
  const { code, problems } = await patient.examine();
  expect(code).toBe(1);
  expect(problems).toContainEqual(finding('fail', check, message, fix));
});

it('warns when the quota is down to the reserve', async () => {
  const { examine, installation } = await startPatient();
  installation.remaining = 501;
  expect((await examine()).problems).toEqual([finding('warn', 'rate-limit', '500 requests left')]);
});

it('does not let a good App hide a bad one', async () => {
  const { aws, github, examine } = await startPatient();
  const second = github.addApp();
  aws.addParameter('/two/id', second.id);
  aws.addParameter('/two/key', second.keyBase64);
  const { problems } = await examine({
    PARAMETER_GITHUB_APP_ID_NAME: '/app/id:/two/id',
    PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/app/key:/two/key',
  });
  expect(problems).toEqual([finding('fail', 'github', `App ${second.id} on acme`)]);
});

it('checks the routing table in SSM', async () => {
  const { aws, examine } = await startPatient();
  aws.addParameter('/pools', '[{"key":"x"}]');
  const { problems } = await examine({ PARAMETER_RUNNER_POOLS_NAME: '/pools' });
  expect(problems).toEqual([finding('fail', 'queues', 'queueUrl is missing', '/pools')]);
});
