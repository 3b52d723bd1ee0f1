import { expect, it } from 'vitest';
import { intervalOf } from '../../src/cli/doctor/schedule-interval.js';
import { arnOf } from '../support/fake-aws-account.js';
import { refusal } from '../support/fake-aws.js';
import { allowDryRuns, startDeployment } from './deployment.js';
import { applyIncumbent, applyOurModule, storeRelease } from './modules.js';
import { runnerctl } from './runnerctl.js';

const DENIED = refusal('AccessDeniedException', 'Denied', 403);

async function start({ apply = (world) => applyOurModule(world, 'ci', { linux: {}, arm: {} }), refusals } = {}) {
  const world = await startDeployment();
  apply(world);
  allowDryRuns(world.aws, refusals);
  const addRunner = (version) => world.addInstance({ tags: { 'ghr:environment': 'ci-linux' }, runner: { version } });
  addRunner('2.330.0');
  async function examine(flags = ['--prefix', 'ci']) {
    const { code, json } = await runnerctl(['doctor', '--json', ...flags]);
    const { findings } = json();
    return { code, findings, problems: findings.filter(({ level }) => level !== 'ok') };
  }
  return { ...world, examine, addRunner, fn: (name) => world.account.functionNamed(`ci-${name}`) };
}

const finding = (level, check, message) =>
  expect.objectContaining({ level, check, message: expect.stringContaining(message) });

it("has nothing to say against our module's defaults, and writes nothing", async () => {
  const { aws, examine, fn } = await start();
  // Release 0.1.0 of the module set this.
  fn('linux-scale-up').variables.ENABLE_RECONCILER = 'true';
  const { code, findings, problems } = await examine();
  expect({ code, problems }).toEqual({ code: 0, problems: [] });
  expect([...new Set(findings.map(({ check }) => check))].join(' ')).toBe(
    'deployment settings schedule window aws ssm queues ledger launch spot labels github webhook forks rate-limit scan release alarms role iam',
  );
  expect(aws.calls.filter(({ action, input }) => !/^(Get|Describe)/.test(action) && input.DryRun !== 'true')).toEqual(
    [],
  );

  const { stdout } = await runnerctl(['doctor', '--prefix', 'ci']);
  expect(stdout).toMatch(/ok +window +ci-arm-scale-down, ci-linux-scale-down: 300 s with a sweep every 1m/);
  expect(stdout).toMatch(/ok +role +10 functions: has the rights/);
});

it("checks the incumbent's multi-runner module", async () => {
  const { examine } = await start({ apply: (world) => applyIncumbent(world, 'ci', ['linux', 'arm']) });
  const { findings, problems } = await examine();
  expect(problems).toEqual([]);
  expect(findings).toContainEqual(finding('ok', 'window', '600 s with a sweep every 5m'));
  expect(findings).toContainEqual(finding('ok', 'schedule', 'cron(0 8 * * ? *)'));
});

it("counts the pools' instances on the webhook's function", async () => {
  const { examine } = await start();
  const { findings } = await examine(['--function', 'ci-webhook']);
  expect(findings.filter(({ check }) => check === 'aws').map(({ message }) => message)).toEqual([
    '1 live instance of ci-linux in eu-west-1',
    '0 live instances of ci-arm in eu-west-1',
  ]);
});

const addRepositories = (count) => (world) => {
  for (let index = 1; index < count; index++) world.github.addRepository(`acme/r${index}`);
};
const ledger = ({ account }) => account.tables.get('ci-ledger');

it.each([
  [
    'a slow schedule',
    ({ fn }) => (fn('arm-scale-down').schedules = [{ expression: 'rate(10 minutes)' }]),
    'warn window',
    'every 10m',
  ],
  [
    'a disabled sweep',
    ({ fn }) => (fn('arm-scale-down').schedules = [{ expression: 'rate(1 minute)', enabled: false }]),
    'fail schedule',
    'never removed',
  ],
  ['no schedule', ({ fn }) => (fn('reconciler').schedules = []), 'warn schedule', 'stays queued'],
  [
    'schedules that it may not read',
    ({ account }) => account.fault('ListRuleNamesByTarget', DENIED),
    'skip schedule',
    'AccessDenied',
  ],
  [
    'a missing function',
    ({ account, fn }) => account.functions.splice(account.functions.indexOf(fn('arm-scale-down')), 1),
    'fail deployment',
    'scaleDownHandler for the pool arm',
  ],
  [
    'a bad setting in one pool',
    ({ fn }) => (fn('arm-scale-up').variables.RUNNERS_MAXIMUM_COUNT = 'many'),
    'fail settings',
    'RUNNERS_MAXIMUM_COUNT',
  ],
  [
    'a disabled mapping',
    ({ fn }) => (fn('arm-scale-up').queues[0].enabled = false),
    'warn queues',
    'ci-arm-builds is not being read',
  ],
  [
    'a mapping without partial failures',
    ({ fn }) => (fn('arm-scale-up').queues[0].reportsItemFailures = false),
    'fail queues',
    'are deleted',
  ],
  [
    'a queue that nobody reads',
    ({ fn }) => (fn('arm-scale-up').queues[0].name = 'other'),
    'fail queues',
    'the jobs of pool arm',
  ],
  [
    'dead letters',
    ({ aws }) => aws.messages.push({ queueUrl: `${aws.url}/123456789012/ci-arm-builds-dlq` }),
    'warn queues',
    '1 dead letter',
  ],
  ['no stored release', ({ aws }) => aws.addParameter('/ci/runner-release', '{}'), 'fail release', 'holds no release'],
  [
    'an old pin',
    (world) => storeRelease(world, 'ci', { version: '2.99.0', pinned: true }),
    'warn release',
    '2.330.0 is out',
  ],
  [
    'a stale release',
    (world) => storeRelease(world, 'ci', { checkedAt: '2020-01-01T00:00:00Z' }),
    'warn release',
    'last checked',
  ],
  ['a missing table', ({ account }) => account.tables.clear(), 'fail ledger', 'there is no table ci-ledger'],
  ['a table with one key', (world) => ledger(world).keys.pop(), 'fail ledger', 'has the keys pk (S)'],
  ['a key of the wrong type', (world) => (ledger(world).keys[1][1] = 'N'), 'fail ledger', 'sk (N)'],
  ['no time to live', (world) => delete ledger(world).ttl, 'warn ledger', 'no time to live'],
  ['another time to live', (world) => (ledger(world).ttl = 'ttl'), 'warn ledger', 'on ttl'],
  [
    'a table that it may not read',
    ({ account }) => account.fault('DescribeTable', DENIED),
    'skip ledger',
    'AccessDenied',
  ],
  [
    'a missing launch template',
    ({ aws }) => aws.fault('DescribeLaunchTemplateVersions', refusal('InvalidLaunchTemplateName.NotFoundException')),
    'fail launch',
    'no launch template ci-arm',
  ],
  ['a template without an image', ({ aws }) => (aws.templateImage = undefined), 'fail launch', 'names no image'],
  [
    'a deregistered image',
    ({ aws }) => aws.images.clear(),
    'fail launch',
    'ami-0a1b2c in the launch template ci-arm is missing',
  ],
  ['a disabled image', ({ aws }) => aws.images.set('ami-0a1b2c', 'disabled'), 'fail launch', 'is disabled'],
  [
    'a missing image in the AMI parameter',
    ({ aws, fn }) => {
      aws.addParameter('/ami', 'ami-0dead');
      fn('arm-scale-up').variables.AMI_ID_SSM_PARAMETER_NAME = '/ami';
    },
    'fail launch',
    'ami-0dead in /ami is missing',
  ],
  [
    'an old release',
    ({ addRunner }) => addRunner('2.99.1'),
    'warn release',
    '2.99.1 is on 1 runner, but 2.330.0 is out',
  ],
  [
    'too many repositories for a reconciler that does not redeliver',
    (world) => {
      addRepositories(600)(world);
      world.fn('reconciler').variables.RECONCILE_REDELIVER_WEBHOOKS = 'false';
    },
    'warn scan',
    'the reconciler can scan 564 repositories an hour, and acme has 600',
  ],
  [
    'an App that cannot run a job again',
    ({ fn }) => (fn('reconciler').variables.ENABLE_SPOT_RERUN = 'true'),
    'warn github',
    'lacks Actions: write',
  ],
  [
    "an App without another pool's right",
    ({ fn, installation }) => {
      fn('arm-scale-up').variables.ENABLE_ORGANIZATION_RUNNERS = 'false';
      delete installation.permissions.administration;
    },
    'fail github',
    'lacks Administration: write',
  ],
  [
    'roles that it may not simulate',
    ({ account }) => account.fault('SimulatePrincipalPolicy', DENIED),
    'skip role',
    'simulator',
  ],
])('notices %s', async (_, spoil, kind, message) => {
  const world = await start();
  spoil(world);
  const { code, problems } = await world.examine();
  const [level, check] = kind.split(' ');
  expect(problems).toContainEqual(finding(level, check, message));
  expect(code).toBe(level === 'fail' ? 1 : 0);
});

it("leaves out another fleet's old runners, and the repositories that the allow list does not name", async () => {
  const world = await start();
  world.github.addRunner('acme', { name: 'laptop', version: '2.200.0' });
  addRepositories(140)(world);
  world.fn('reconciler').variables.REPOSITORY_ALLOW_LIST = 'acme/api';
  // The allow list does not stop a repository's jobs from taking a runner, so the job check must read them all.
  const { findings, problems } = await world.examine();
  expect(problems).toEqual([]);
  expect(findings.filter(({ check }) => check === 'scan')).toEqual([
    finding('ok', 'scan', 'the job check can scan 132 repositories, and acme has 140; job events'),
    finding('ok', 'scan', 'an hour, and acme has 1'),
  ]);
});

it("warns of the job check's reach only where no job events are recorded", async () => {
  const world = await start({ apply: (one) => applyIncumbent(one, 'ci', ['linux']) });
  addRepositories(140)(world);
  expect((await world.examine()).problems).toEqual([finding('warn', 'scan', 'the job check can scan 132')]);
  world.account.addFunction('ci-job-events', 'jobEventHandler', {
    ENVIRONMENT: 'ci',
    JOB_EVENT_ENVIRONMENTS: 'ci-linux',
  });
  expect((await world.examine()).problems).toEqual([]);
});

it.each([
  ['arm-scale-down', 'ec2:DeleteTags', 'its instances'],
  ['arm-scale-down', 'dynamodb:Query', arnOf('dynamodb', 'table/ci-ledger')],
  ['arm-scale-up', 'iam:PassRole', 'arn:aws:iam::123456789012:role/runner'],
  ['arm-scale-up', 'ec2:DescribeLaunchTemplateVersions', '*'],
  ['arm-scale-up', 'ssm:PutParameter', arnOf('ssm', 'parameter/ci-arm/tokens/')],
  ['arm-scale-up', 'sqs:DeleteMessage', arnOf('sqs', 'ci-arm-builds')],
  ['arm-housekeeper', 'ssm:DeleteParameter', arnOf('ssm', 'parameter/ci-arm/tokens/')],
  ['runner-release', 'ssm:PutParameter', arnOf('ssm', 'parameter/ci/runner-release')],
  ['webhook', 'sqs:SendMessage', arnOf('sqs', 'ci-arm-builds')],
  ['webhook', 'ssm:GetParameters', arnOf('ssm', 'parameter/app/webhook-secret')],
])('notices that the role of %s lacks %s', async (name, action, resource) => {
  const { fn, examine } = await start();
  fn(name).lacks = [action];
  const { problems } = await examine();
  expect(problems).toContainEqual(finding('fail', 'role', `role/ci-${name} lacks ${action} on ${resource}`));
  expect(new Set(problems.flatMap(({ functions }) => functions))).toEqual(new Set([`ci-${name}`]));
});

async function startWithStandbys() {
  const world = await start();
  const { variables } = world.fn('arm-scale-up');
  variables.ENABLE_STANDBY = 'true';
  const schedules = [{ expression: 'rate(5 minutes)' }];
  world.account.addFunction('ci-arm-warm-pool', 'adjustPool', { ...variables, RUNNER_OWNER: 'acme' }, { schedules });
  // The fake knows only the roles of functions, and this one has the name of the instances' role.
  world.account.addFunction('runner', 'other', {});
  variables.SCALE_UP_EARLY_RETURN_QUEUE_URL = `${world.aws.url}/123456789012/ci-arm-builds`;
  return world;
}

it.each([
  ['ci-arm-scale-up', 'sqs:ChangeMessageVisibility', 'fail'],
  ['ci-arm-scale-up', 'ec2:StartInstances', 'fail'],
  ['ci-arm-warm-pool', 'ec2:DescribeLaunchTemplateVersions', 'fail'],
  ['runner', 'ec2:StopInstances', 'warn'],
])('with standbys and early returns, notices only that %s lacks %s', async (name, action, level) => {
  const { account, fn, examine } = await startWithStandbys();
  account.functionNamed(name).lacks = [action];
  // Every scale-up reads its launch template, for a label that changes a volume.
  if (action !== 'ec2:DescribeLaunchTemplateVersions') fn('linux-scale-up').lacks = [action];
  expect((await examine()).problems).toEqual([finding(level, 'role', action)]);
});

it('notices that dispatches would be brought back on another queue', async () => {
  const { aws, fn, examine } = await start();
  fn('arm-scale-up').variables.SCALE_UP_EARLY_RETURN_QUEUE_URL = `${aws.url}/123456789012/ci-linux-builds`;
  expect((await examine()).problems).toEqual([finding('warn', 'queues', 'no dispatch comes back early')]);
});

it('only warns of a refusal that rests on a condition that it could not simulate', async () => {
  const { account, examine } = await start();
  const missing = '<MissingContextValues><member>aws:SourceVpc</member></MissingContextValues>';
  const result = `<EvalActionName>sqs:SendMessage</EvalActionName><EvalDecision>implicitDeny</EvalDecision>${missing}`;
  account.fault(
    'SimulatePrincipalPolicy',
    { xml: `<EvaluationResults><member>${result}</member></EvaluationResults>` },
    1,
  );
  expect(await examine()).toMatchObject({ code: 0, problems: [finding('warn', 'role', 'aws:SourceVpc')] });
});

it('does not hold read-only credentials against roles that have their rights', async () => {
  const { examine } = await start({ refusals: { CreateFleet: 'UnauthorizedOperation' } });
  expect(await examine()).toMatchObject({ code: 0, problems: [finding('skip', 'iam', 'ec2:CreateFleet')] });
});

it('takes only one way to choose a deployment', async () => {
  expect(await runnerctl(['doctor', '--prefix', 'ci', '--function', 'f'])).toMatchObject({ code: 2 });
});

it.each([
  ['rate(1 minute)', 1],
  ['rate(6 hours)', 360],
  ['cron(*/5 * * * ? *)', 5],
  ['cron(0/7 * * * ? *)', 7],
  ['cron(* * * * ? *)', 1],
  ['cron(0,10 * * * ? *)', 50],
  ['cron(0/5 8-17 ? * MON-FRI *)', 14 * 60 + 5],
  ['cron(soon)', undefined],
  ['cron(61 * * * ? *)', undefined],
  ['at(2030-01-01T00:00:00)', undefined],
])('reads %s as at most %s minutes apart', (expression, minutes) => {
  expect(intervalOf(expression)).toBe(minutes && minutes * 60_000);
});
