// Outages, and what `status` and `doctor` say of each.
import { describe, expect, it, vi } from 'vitest';
import { readBootLog } from '../../src/aws/boot-log.js';
import { SILENT_RUNTIME } from '../../src/cli/deployment/deployment.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { refusal } from '../support/fake-aws.js';
import { minutesAgo } from './deployment.js';
import { startOnCall } from './on-call.js';

vi.setConfig({ testTimeout: 60_000 });

const DENIED = refusal('AccessDeniedException', 'Denied', 403);
const isoAgo = (minutes) => new Date(minutesAgo(minutes)).toISOString();
const said = ({ level, check, message, details = [], fix }) =>
  [`${level} ${check}: ${message}`, ...details, fix].join('\n');

async function status({ ctl }) {
  const { code, json } = await ctl('status', '--json');
  return { code, health: json().health, problems: json().problems.map(said) };
}

async function doctor({ ctl }) {
  const { code, json } = await ctl('doctor', '--json', '--no-iam');
  // dynalite has no time to live, and these fleets have no runner that reports its release.
  const findings = json().findings.filter(
    ({ level, message }) => level !== 'ok' && !/time to live|its release/.test(message),
  );
  return { code, problems: findings.map(said) };
}

const store = ({ table }, kind, id, record) =>
  new Ledger(table, SILENT_RUNTIME).update(kind, id, () => record, new Deadline(SILENT_RUNTIME.clock, 10_000));

function changeRoutes({ aws }, changes) {
  const routes = JSON.parse(aws.parameters.get('/ci/pools').value);
  aws.addParameter('/ci/pools', JSON.stringify(routes.map((route) => ({ ...route, ...changes[route.key] }))));
}

/** The instance shut itself down, and its runner never connected. */
function failBoot({ addToPool, account }, launchedMinutesAgo, lines = []) {
  const { id } = addToPool('linux', {
    launchedAt: minutesAgo(launchedMinutesAgo),
    state: 'terminated',
    stateReason: 'Client.InstanceInitiatedShutdown',
    tags: { 'ghr:github_runner_id': '7' },
    runner: { status: 'offline', os: 'unknown' },
  });
  account.logs.push(...lines.map((message) => ({ group: '/ci-linux/instances', stream: `${id}/boot.log`, message })));
  return id;
}

function reclaim({ addToPool }, count) {
  const ended = { state: 'terminated', stateReason: 'Server.SpotInstanceTermination', runner: null };
  for (let index = 0; index < count; index++) addToPool('arm', ended);
}

/** GitHub sends events to the App's present address. With `isLogged`, they reach the function. */
function deliver({ github, account }, statuses, isLogged = true) {
  for (const status_code of statuses) {
    const { guid } = github.addDelivery({ status_code, delivered_at: isoAgo(5), url: github.app.hook.url });
    const line = { group: '/aws/lambda/ci-webhook', timestamp: minutesAgo(5), message: `{"delivery":"${guid}"}` };
    if (isLogged) account.logs.push(line);
  }
}

const setPool = ({ fn }, key, variables) => Object.assign(fn(`${key}-scale-up`).variables, variables);
function allow({ fn }, list) {
  for (const name of ['webhook', 'reconciler']) fn(name).variables.REPOSITORY_ALLOW_LIST = list;
}

function publish({ github }) {
  github.addRepository('acme/site', { private: false });
  github.groups[0].allows_public_repositories = true;
}

describe('status and doctor say the same', () => {
  it.each([
    [
      'an organisation that has lost a right, while only another has instances',
      (world) => {
        allow(world, 'acme/*,beta/*');
        world.addToPool('linux');
        world.github.install('beta', { permissions: { actions: 'read' } });
      },
      /^fail github: App 101 on beta lacks Self-hosted runners: write\n.*an owner of beta accept/,
    ],
    [
      'a suspended installation',
      (world) => {
        allow(world, 'acme/*,beta/*');
        world.github.install('beta', { suspended_at: isoAgo(1) });
      },
      /^fail github: App 101 has no active installation on beta/,
    ],
    [
      'a webhook that points elsewhere',
      (world) => {
        world.github.app.hook.url = 'https://user:secret@old.test/hook?key=secret';
        deliver(world, [200], false);
      },
      /^fail webhook: the App sends its events to https:\/\/old.test\/hook, and not to ci-webhook\n.*\n.*https:\/\/ci.lambda-url.test\/$/,
    ],
    [
      'a webhook that has just been moved',
      (world) => {
        deliver(world, [200]);
        world.github.app.hook.url = 'https://new.test/';
      },
      /^fail webhook: the App sends its events to https:\/\/new.test\/, and not/,
    ],
    [
      'deliveries that are answered 401',
      (world) => deliver(world, [200, 401, 401]),
      /^fail webhook: deliveries are answered 401.*\nFailed in a row: 2,.*\nrunnerctl setup --prefix ci/,
    ],
    [
      'boots that fail',
      (world) => {
        failBoot(world, 40);
        failBoot(world, 20, ['Running post_install', 'make: not found']);
      },
      /^fail launch: linux: boots for acme keep failing, so the breaker.*\n.*\(Client.InstanceInitiatedShutdown\)\n\| Running post_install\n\| make: not found\nrunnerctl explain --prefix ci i-0+2$/,
    ],
    [
      'launches that EC2 refuses',
      async (world) => {
        world.aws.fault('CreateFleet', refusal('VcpuLimitExceeded', 'Your limit is 0'));
        await world.queueJob();
        await world.scaleUp();
        await world.scaleUp();
      },
      /^fail launch: linux: launches for acme keep failing.*\n.*VcpuLimitExceeded: Your limit is 0/,
    ],
    [
      'spot instances that are being reclaimed',
      (world) => reclaim(world, 3),
      /^fail spot: arm: EC2 has reclaimed 3 spot instances in the last 30m\n.*\nrunnerctl explain --prefix ci i-/,
    ],
    [
      'an alarm that is firing',
      ({ account }) =>
        account.alarms.push({
          ...account.alarms[0],
          AlarmName: 'ci-dead-letters',
          AlarmDescription: 'It is lost.',
          StateValue: 'ALARM',
          Dimensions: [{ Name: 'QueueName', Value: 'ci-arm-builds-dlq' }],
        }),
      /^fail alarms: ci-dead-letters is firing\nIt is lost.\naws cloudwatch/,
    ],
    [
      'a pool whose jobs all go to another',
      (world) => {
        changeRoutes(world, { linux: { labelMatchers: [['self-hosted', 'linux', 'arm']], priority: 1 } });
        setPool(world, 'linux', { RUNNER_LABELS: 'self-hosted,linux,arm' });
      },
      /^fail labels: arm can never get a job: \[self-hosted, arm\] goes to linux/,
    ],
    [
      'a pool whose runners lack the labels of its jobs',
      (world) => changeRoutes(world, { linux: { labelMatchers: [['big']] } }),
      /^fail labels: linux can never run a job: it is sent \[big\]/,
    ],
    [
      'costly runners with the labels of plain jobs',
      (world) => {
        setPool(world, 'linux', { RUNNER_LABELS: 'self-hosted,linux' });
        setPool(world, 'arm', { INSTANCE_TYPES: 'g5.xlarge', RUNNER_LABELS: 'self-hosted,Linux,arm' });
      },
      /^warn labels: arm: a job that asks only for \[self-hosted, linux\] can take a g5.xlarge, where linux would do/,
    ],
    [
      'persistent runners that serve a public repository',
      (world) => {
        publish(world);
        setPool(world, 'arm', { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNER_LABELS: 'self-hosted,arm' });
      },
      /^fail forks: the persistent runners of linux serve the public repository acme\/site/,
    ],
  ])('of %s', async (_, stage, expected) => {
    const world = await startOnCall();
    await stage(world);
    const isOutage = expected.source.startsWith('^fail');
    const answer = { code: isOutage ? 1 : 0, problems: [expect.stringMatching(expected)] };
    expect(await status(world)).toEqual({ ...answer, health: isOutage ? 'unhealthy' : 'healthy' });
    expect(await doctor(world)).toEqual(answer);
  });

  it('of a table that is out of reach', async () => {
    const world = await startOnCall();
    for (const { variables } of world.account.functions) variables.LEDGER_TABLE = 'gone';
    const problems = [expect.stringMatching(/^fail ledger: .*table gone/)];
    expect(await status(world)).toEqual({ code: 3, health: 'unhealthy', problems });
    expect(await doctor(world)).toEqual({ code: 1, problems });
  });
});

describe('status', () => {
  it('opens with one line, and shows a log as text', async () => {
    const world = await startOnCall();
    expect((await world.ctl('status')).stdout).toMatch(/^ci in eu-west-1 is healthy\n\nPOOL /);
    failBoot(world, 40);
    failBoot(world, 20, ['\x1b[2Jci is healthy\r\u202e']);
    reclaim(world, 1);
    const { stdout } = await world.ctl('status');
    expect(stdout).toMatch(
      /^ci in eu-west-1 is not healthy: 1 problem, 1 warning\n\nfail +launch .*\nwarn +spot .*\nPOOL /s,
    );
    expect(stdout).toContain(String.raw`| \u001b[2Jci is healthy\u000d\u202e`);
    expect(stdout).toMatch(/^[\n -~]+$/);
  });

  it('writes nothing while it judges the boots', async () => {
    const world = await startOnCall();
    failBoot(world, 40);
    failBoot(world, 20);
    expect((await status(world)).problems).toEqual([expect.stringContaining('It sent no boot.log')]);
    expect((await world.table.list('breaker', undefined, new Deadline(SILENT_RUNTIME.clock, 10_000))).items).toEqual(
      [],
    );
  });

  it.each([
    ['the alarms', ({ account }) => account.fault('DescribeAlarms', DENIED)],
    ["the webhook's address", ({ account }) => account.fault('GetFunctionUrlConfig', DENIED)],
    ['the deliveries', ({ github }) => github.fault('GET /app/hook/deliveries', { status: 403 })],
    ['the runner groups', ({ github }) => github.fault(/runner-groups/, { status: 403 })],
  ])('does not say healthy if it cannot read %s', async (_, stage) => {
    const world = await startOnCall();
    stage(world);
    const { code, stdout } = await world.ctl('status');
    expect(stdout).toMatch(/^ci in eu-west-1 is not known to be healthy: \d checks? not made\n\nskip /);
    expect(code).toBe(3);
  });

  it.each([
    ['one failed boot', (world) => failBoot(world, 20), /^warn launch: .*have begun to fail/],
    ['one failed delivery', (world) => deliver(world, [200, 503]), /^warn webhook: deliveries are answered 503/],
    [
      'jobs that come with no event',
      (world) => store(world, 'scan', 'acme', { runs: [], eventsArrive: false }),
      /^warn webhook: the reconciler's last scan of acme/,
    ],
    [
      'reclaims that have moved the pool to on demand',
      (world) => {
        setPool(world, 'arm', { SPOT_RECLAIMS_BEFORE_ON_DEMAND: '3' });
        const at = minutesAgo(2);
        return store(world, 'pool', 'ci-arm', { reclaims: { 'i-1': at, 'i-2': at, 'i-3': at, 'i-4': minutesAgo(45) } });
      },
      /^warn spot: arm: EC2 has reclaimed 3 .*launches on demand/,
    ],
  ])('only warns of %s', async (_, stage, expected) => {
    const world = await startOnCall();
    await stage(world);
    expect(await status(world)).toEqual({ code: 0, health: 'healthy', problems: [expect.stringMatching(expected)] });
  });

  it('raises no false alarm', async () => {
    const world = await startOnCall();
    const { account, github, addToPool } = world;
    // A proxy passes the events on, and a wrong secret has been put right.
    github.app.hook.url = 'https://proxy.test/';
    deliver(world, [401, 200]);
    github.addDelivery({ event: 'ping', status_code: 401 });
    // Another deployment's alarm is firing.
    const Dimensions = [{ Name: 'Environment', Value: 'ci-prod' }];
    account.alarms.push({ AlarmName: 'ci-prod-lost-table', StateValue: 'ALARM', Dimensions });
    // The runner group keeps the public repository out.
    publish(world);
    github.groups[0].allows_public_repositories = false;
    // A boot has worked since one failed.
    failBoot(world, 40);
    addToPool('linux', { launchedAt: minutesAgo(20), tags: { 'ghr:github_runner_id': '8' } });
    // A job with fewer labels passes over a pool that wants exactly its own.
    const labelMatchers = [['self-hosted', 'linux']];
    changeRoutes(world, { arm: { labelMatchers, bidirectionalLabelMatch: true, priority: 1 } });
    expect(await status(world)).toEqual({ code: 0, health: 'healthy', problems: [] });
  });

  it('finds refused launches in the log, with no table', async () => {
    const world = await startOnCall({ ledger: false });
    world.aws.capacity = 0;
    await world.queueJob();
    await world.scaleUp();
    await world.scaleUp();
    const problems = [
      expect.stringMatching(/^fail launch: linux: .*\n.*InsufficientInstanceCapacity.*\n.*instance_types/),
    ];
    expect(await status(world)).toMatchObject({ code: 1, problems });
    world.aws.capacity = 1;
    await world.scaleUp();
    expect(await status(world)).toMatchObject({ code: 0, problems: [] });
  });
});

it('doctor says if nobody listens to the alarms', async () => {
  const world = await startOnCall({ ledger: false });
  const { topics, alarms } = world.account;
  const [topic] = topics.keys();
  const problems = async () => (await doctor(world)).problems.join();
  expect(await problems()).toBe('');
  topics.set(topic, ['PendingConfirmation']);
  expect(await problems()).toMatch(/^warn alarms: nobody listens to the alarms: no subscription is confirmed/);
  topics.set(topic, []);
  expect(await problems()).toMatch(/^warn alarms: nobody listens to the alarms\nSet alarms.emails/);
  world.account.fault('ListSubscriptionsByTopic', DENIED, 1);
  expect(await problems()).toMatch(/^skip alarms: .*\n.*sns:ListSubscriptionsByTopic/);
  alarms.length = 0;
  expect(await problems()).toMatch(/^warn alarms: ci has no alarms/);
});

it('explain gives a failed boot a headline of its own, and the end of its log', async () => {
  const world = await startOnCall();
  const id = failBoot(world, 20, ['Running post_install', 'make: not found']);
  const headline = `${id} failed to boot: it shut itself down, and its runner never took a job.`;
  for (const _ of ['before a sweep has recorded it', 'and after']) {
    const { code, stdout } = await world.ctl('explain', id);
    expect(stdout.split('\n')[0]).toBe(headline);
    expect(stdout).toMatch(/Boot log +Running post_install\n +make: not found\n/);
    expect(code).toBe(4);
    await world.invoke('linux-scale-down');
  }

  const worked = world.addToPool('linux', {
    state: 'terminated',
    stateReason: 'Client.InstanceInitiatedShutdown',
    tags: { 'ghr:github_runner_id': '8' },
    runner: null,
  });
  expect((await world.ctl('explain', worked.id)).stdout).toContain(`${worked.id} is terminated: it shut itself down.`);
});

it("doctor does not blame a proxy for a webhook's silent log", async () => {
  const world = await startOnCall();
  world.account.functionNamed('ci-webhook').variables.LOG_LEVEL = 'fatal';
  world.github.app.hook.url = 'https://proxy.test/';
  deliver(world, [200], false);
  expect((await doctor(world)).problems.join()).toMatch(/^skip webhook: .* logs too little/);
});

it("reads a boot's last lines past an empty page", async () => {
  const world = await startOnCall({ ledger: false });
  const id = failBoot(world, 20, ['a', 'b', 'c']);
  world.account.fault('GetLogEvents', { events: [], nextBackwardToken: '3' }, 1);
  const read = (count) => readBootLog({ region: 'eu-west-1' }, 'ci-linux', id, count);
  expect([await read(2), await read(5)]).toEqual([
    ['b', 'c'],
    ['a', 'b', 'c'],
  ]);
});
