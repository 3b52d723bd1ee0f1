import { describe, expect, it, vi } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { deployFunction, minutesAgo, startDeployment } from './deployment.js';
import { runnerctl, scratch } from './runnerctl.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const idleFor = (minutes) => ({ 'ghr:idle_detected_at': new Date(minutesAgo(minutes)).toISOString() });

function addMixedFleet({ addInstance }) {
  return {
    busy: addInstance({ runner: { busy: true }, working: true, tags: idleFor(9) }),
    'window-started': addInstance(),
    'window-open': addInstance({ tags: idleFor(2) }),
    idle: addInstance({ tags: idleFor(9) }),
    'job-running': addInstance({ tags: idleFor(9), working: true }),
    booting: addInstance({ runner: null, launchedAt: minutesAgo(1) }),
    'orphan-suspected': addInstance({ runner: null }),
    bypassed: addInstance({ tags: { 'ghr:bypass-removal': 'true' } }),
  };
}

describe('status', () => {
  it('gives each instance of the environment its decision, job and earliest end', async () => {
    const deployment = await startDeployment();
    const fleet = addMixedFleet(deployment);
    deployment.addInstance({ tags: { 'ghr:environment': 'other' } });

    const { code, json } = await deployment.run(['status', '--json', '--job-lookup']);
    const byReason = Object.fromEntries(json().pools[0].instances.map((view) => [view.reason, view]));

    expect(code).toBe(0);
    expect(json().pools[0].census).toMatchObject({ evaluated: 8, busy: 2, 'would-terminate': 1, terminated: 0 });
    for (const [reason, { id, job = null }] of Object.entries(fleet)) {
      expect(byReason[reason]).toMatchObject({
        instanceId: id,
        job,
        verdict: reason === 'idle' ? 'terminate' : 'keep',
      });
    }
    const { since, removableAt } = byReason['window-open'];
    expect(Date.parse(removableAt) - Date.parse(since)).toBe(300_000);
  });

  it('prints a row for each, and what the reasons mean', async () => {
    const deployment = await startDeployment();
    const { busy, idle } = addMixedFleet(deployment);
    const { stdout, stderr } = await deployment.run(['status', '--job-lookup']);
    expect(stdout).toMatch(new RegExp(`${busy.id} +1h +acme +busy #\\d+ +${busy.job} +keep +busy +-\n`));
    expect(stdout).toMatch(new RegExp(`${idle.id} .* terminate +idle +now\n`));
    expect(stdout).toMatch(/job-running +a job in progress names the runner/);
    expect(stdout).toContain('8 instances: 2 busy, 2 idle-deferred, 1 would-terminate, 1 kept, 1 booting, 1 suspect');
    expect(stderr).toBe('');
  });

  it('writes nothing, as explain does not, even with DRY_RUN=false', async () => {
    const deployment = await startDeployment();
    const { aws, github } = deployment;
    const { idle } = addMixedFleet(deployment);
    deployment.addInstance({ state: 'terminated', runner: { status: 'offline' } });

    await deployment.run(['status', '--job-lookup'], { DRY_RUN: 'false' });
    await deployment.run(['explain', idle.id], { DRY_RUN: 'false' });

    expect(new Set(aws.calls.map(({ action }) => action))).toEqual(new Set(['DescribeInstances', 'GetParameters']));
    expect(new Set(github.callsTo(/^(?!GET)/).map(({ route }) => route))).toEqual(
      new Set(['POST /app/installations/{installation_id}/access_tokens']),
    );
  });

  it('warns when the settings in force would kill a job', async () => {
    const { addInstance, run } = await startDeployment();
    const { id, job } = addInstance({ working: true });
    expect(await run(['status', '--job-lookup'], { [WINDOW]: '0', SCALE_DOWN_JOB_CHECK: 'false' })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`would kill ${job} on ${id}`),
    });
  });

  it('asks for no job without --job-lookup', async () => {
    const { addInstance, github, run } = await startDeployment();
    addInstance({ runner: { busy: true }, working: true });
    const { json } = await run(['status', '--json']);
    expect(json().pools[0].instances).toMatchObject([{ job: null, jobLookup: 'not-asked' }]);
    expect(github.callsTo(/runs|jobs|repositories/)).toEqual([]);
  });

  it('says so when the fleet is empty', async () => {
    const { run } = await startDeployment();
    expect((await run(['status', '--instances'])).stdout).toContain(
      'No pending or running instance has ghr:environment=ci.',
    );
  });

  it('exits 3, and shows no empty fleet, when EC2 refuses', async () => {
    const { aws, run } = await startDeployment();
    aws.fault('DescribeInstances', refusal('UnauthorizedOperation', 'no', 403));
    const result = await run(['status']);
    expect(result).toMatchObject({ code: 3, stdout: expect.stringMatching(/^ci +\? +\? +\? +\?$/m) });
    expect(result.stderr).toMatch(/could not list the instances: .*UnauthorizedOperation: no\n$/);
  });

  it('says what to do when it may not look for the deployment', async () => {
    const { account } = await startDeployment();
    account.fault('ListFunctions', refusal('AccessDeniedException', 'no', 403));
    const { code, stderr } = await runnerctl(['status', '--prefix', 'ci']);
    expect(code).toBe(3);
    expect(stderr).toMatch(/ListFunctions.*\n {2}Check your credentials/);
  });

  it('exits 3, and still shows the instances, when GitHub cannot be read', async () => {
    const { addInstance, github, run } = await startDeployment();
    const { id } = addInstance();
    github.installations.length = 0;
    const { code, stdout, stderr } = await run(['status', '--instances']);
    expect(code).toBe(3);
    expect(stdout).toMatch(new RegExp(`${id} .* keep +reading-failed`));
    expect(stderr).toContain('not installed on acme');
  });
});

describe('explain', () => {
  it("says why, and when it could go, given an id or a runner's name", async () => {
    const { addInstance, run } = await startDeployment();
    const { id } = addInstance({ tags: idleFor(1), runner: { labels: ['gpu'] } });
    const { code, stdout } = await run(['explain', `ci_${id}`]);
    expect(code).toBe(0);
    expect(stdout).toMatch(new RegExp(`^The next sweep would keep ${id}: not busy, but .* \\[window-open\\]`));
    expect(stdout).toMatch(/Could go +at the first sweep after \S+Z \(in \dm/);
    expect(stdout).toMatch(/Labels +gpu/);
  });

  it.each([
    ['retirement-requested', {}],
    ['retirement-pending', { 'ghr:retire': new Date(minutesAgo(1)).toISOString() }],
  ])('does not say that a sweep would keep an instance that is due: %s', async (reason, tags) => {
    const { addInstance, run } = await startDeployment();
    const { id } = addInstance({ tags: { ...idleFor(9), 'ghr:agent': '1', ...tags } });
    expect((await run(['explain', id])).stdout).toMatch(new RegExp(`^The next sweep would retire ${id}: .*${reason}`));
    expect((await run(['status', '--json'])).json().pools[0].instances).toMatchObject([{ verdict: 'retire', reason }]);
  });

  it('judges it as part of the fleet', async () => {
    const { addInstance, run } = await startDeployment();
    const older = addInstance({ tags: idleFor(9), launchedAt: minutesAgo(90) });
    const newer = addInstance({ tags: idleFor(9) });
    const reserve = { SCALE_DOWN_CONFIG: '[{"cron":"* * * * *","idleCount":1}]' };
    expect((await run(['explain', older.id, '--json'], reserve)).json().reason).toBe('idle');
    expect((await run(['explain', newer.id, '--json'], reserve)).json().reason).toBe('idle-reserve');
  });

  it.each([
    ['unknown', undefined, 'is not known to EC2 in eu-west-1'],
    ['terminated', { state: 'terminated' }, 'is terminated'],
    ['stopped', { state: 'stopped' }, 'is stopped'],
    ['other-environment', { tags: { 'ghr:environment': 'staging' } }, 'in environment staging, not ci'],
    ['not-a-runner', { tags: { 'ghr:Application': 'database' } }, 'sees only instances tagged'],
  ])('answers for an instance that is %s', async (reason, fields, text) => {
    const { addInstance, run } = await startDeployment();
    const id = fields ? addInstance(fields).id : 'i-0123456789abcdef0';
    expect(await run(['explain', id])).toMatchObject({ code: 4, stdout: expect.stringContaining(text) });
    expect((await run(['explain', id, '--json'])).json()).toMatchObject({ instanceId: id, inFleet: false, reason });
  });

  it('keeps names, labels and tags as text', async () => {
    const { addInstance, run } = await startDeployment();
    const labels = ['\x1b]0;title\x07', '\x9b2J', 'a\nb', '\u202egnp'];
    const { id } = addInstance({ runner: { labels }, tags: { 'ghr:runner_labels': '\x9b31m' } });
    const { stdout } = await run(['explain', id]);
    expect(stdout).toContain(String.raw`\u001b]0;title\u0007, \u009b2J, a\u000ab, \u202egnp`);
    const asJson = await run(['explain', id, '--json']);
    expect(stdout + asJson.stdout).toMatch(/^[\n -~]+$/);
    expect(asJson.json().runners[0].labels).toEqual(labels);
  });
});

describe('settings', () => {
  const fromFunction = (name = 'ci-scale-down') => runnerctl(['status', '--function', name, '--json']);

  it("come from a function's environment, over the defaults in its zip", async () => {
    const { settings } = await startDeployment();
    const files = { 'settings.env': `${WINDOW}=120\nENVIRONMENT=loses\n` };
    deployFunction({ variables: { ...settings, [WINDOW]: '' }, files });
    expect((await fromFunction()).json().pools[0]).toMatchObject({
      environment: 'ci',
      windowSeconds: 120,
      warnings: [],
    });
  });

  it.each(['GetFunction', 'download'])('come with a warning when the %s is refused', async (refuse) => {
    const { settings } = await startDeployment();
    deployFunction({ variables: settings, refuse });
    const { code, stderr, json } = await fromFunction();
    expect(code).toBe(0);
    expect(stderr).toContain('could not read settings.env');
    expect(stderr).not.toContain('signature');
    expect(json().pools[0].warnings).toHaveLength(1);
  });

  it('come with a warning when the function runs other code', async () => {
    const { settings } = await startDeployment();
    deployFunction({ variables: settings, files: { 'package.json': '{}' } });
    expect((await fromFunction()).stderr).toContain("does not run this project's zip");
  });

  it.each([
    ['is missing', 'nope', {}, 2, 'there is no Lambda function nope in eu-west-1'],
    ['is not scale-down', undefined, { handler: 'scaleUpHandler' }, 2, 'runs scaleUpHandler'],
    ['cannot be decrypted', undefined, { environmentError: 'KMS said no' }, 3, 'KMS said no'],
  ])('are refused from a function that %s', async (_, name, fields, code, text) => {
    const { settings } = await startDeployment();
    deployFunction({ variables: settings, ...fields });
    expect(await fromFunction(name)).toMatchObject({ code, stderr: expect.stringContaining(text) });
  });

  it('come from a file as Windows saves it, over the environment', async () => {
    const { run } = await startDeployment();
    const file = scratch('ci.env', Buffer.from(`\ufeff# ours\r\nexport ${WINDOW} = "90"\r\n`, 'utf16le'));
    expect((await run(['status', '--env-file', file, '--json'])).json().pools[0].windowSeconds).toBe(90);
  });

  it.each([
    [`ENVIRONMENT=ci\noops\n${WINDOW}=90\n`, 'line 2: expected NAME=value'],
    [`ENVIRONMENT=ci\n${WINDOW}: 90\n`, 'line 2: expected NAME=value'],
    ['', 'holds no NAME=VALUE line'],
    [`ENVIRONMENT=ci\n${WINDOW}=5m\n`, `${WINDOW}: expected a number`],
  ])('are refused from the file %j', async (content, text) => {
    const result = await runnerctl(['status', '--env-file', scratch('ci.env', content)]);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(text) });
  });

  it('follow --profile and --region', async () => {
    const { run } = await startDeployment();
    const profile = '[profile prod]\nregion=us-east-2\naws_access_key_id=testing\naws_secret_access_key=testing\n';
    vi.stubEnv('AWS_CONFIG_FILE', scratch('config', profile));
    vi.stubEnv('AWS_REGION', undefined);
    const regionOf = async (...flags) => (await run(['status', '--json', ...flags])).json().region;
    expect(await regionOf('--profile', 'prod')).toBe('us-east-2');
    expect(await regionOf('--profile', 'prod', '--region', 'eu-north-1')).toBe('eu-north-1');
    expect((await run(['status', '--profile', 'prd', '--region', 'eu-north-1'])).stderr).toContain(
      'no AWS credentials for profile prd',
    );
  });
});
