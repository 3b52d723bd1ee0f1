// The module's user data, under real systemd and cloud-init. The tests run in order, and share one deployment.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DescribeImagesCommand, DescribeInstancesCommand, TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { parseUsage } from '../../src/fleet/usage.js';
import { CREDENTIALS } from '../runner/support/aws.js';
import { deploy, POOL } from '../runner/support/deployment.js';
import { describeInstance } from '../runner/support/moto-gateway.js';
import { ADDRESSES, BASE_IMAGE, Machine } from './machine.js';

const WHAT_A_JOB_FINDS = `
echo "user: $(whoami)"
touch "$RUNNER_TOOL_CACHE/tool"
echo "tool cache: $RUNNER_TOOL_CACHE"
echo "/tmp: $(findmnt --noheadings --output SOURCE --target /tmp)"
echo "work: $(findmnt --noheadings --output SOURCE --nofsroot --target .)"
echo "open files: $(ulimit -n)"
echo updaters: $(systemctl is-enabled apt-daily.timer apt-daily-upgrade.timer)
echo "host: $(uname --nodename)"
echo "machine id: $(cat /etc/machine-id)"
echo "token in the environment: $(env | grep --count JITCONFIG)"`;

const AT_HOME = {
  user: 'runner',
  'tool cache': '/opt/hostedtoolcache',
  '/tmp': '/dev/vda',
  'open files': '65536',
  updaters: 'masked masked',
  'machine id': expect.stringMatching(/^[0-9a-f]{32}$/),
  'token in the environment': '0',
};

const findingsOf = ({ output }) => Object.fromEntries(output.split('\n').map((line) => line.split(': ')));

let deployment, scratch, coldBoot;
/** The disks of the images that were baked, by id. */
const disks = new Map();
const stops = [];
beforeAll(async () => {
  scratch = mkdtempSync(join(tmpdir(), 'runner-vm-'));
  stops.push(() => rmSync(scratch, { recursive: true }));
  deployment = await deploy((stop) => stops.push(stop), { addresses: ADDRESSES, withNode: true });
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

const instanceOf = (id) => describeInstance(deployment.moto, id);
const actions = () => deployment.gateway.calls.map(({ action }) => action);
const bootLog = () => deployment.gateway.logOf('boot.log');

/** Gives an instance that moto has launched a machine with its image, until the test ends. */
async function createMachine(id) {
  const image = disks.get((await instanceOf(id)).image) ?? BASE_IMAGE;
  const { gateway, broker, pool, moto } = deployment;
  Object.assign(gateway, { instanceId: id, calls: [] });
  const machine = new Machine(join(scratch, id), { id, image, userData: pool.userData, servers: { gateway, broker } });
  onTestFailed(() => console.error(`Console:\n${machine.console.slice(-6000)}\nLog:\n${bootLog()}`));
  onTestFinished(async () => {
    await machine.kill();
    await moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] }));
    expect(gateway.calls.filter(({ isAllowed }) => !isAllowed)).toEqual([]);
  });
  return machine;
}

/** Starts a machine, and returns the seconds from the start of boot.sh until its listener has a session. */
async function timeBoot(machine, { name }) {
  machine.start();
  await machine.until(() => /Started .*runner-boot/.test(machine.console));
  const from = machine.clocks();
  await machine.until(() => deployment.broker.hasSessionOf(name));
  const to = machine.clocks();
  return { real: to.real - from.real, cpu: to.cpu - from.cpu };
}

/** How much of a boot was our script's. The rest is the listener's own start, which varies widely under emulation. */
function secondsInScript() {
  const timeOf = (line) => Date.parse(new RegExp(`^(\\S+) ${line}$`, 'm').exec(bootLog())[1]);
  return (timeOf('Starting the runner') - timeOf('Booting')) / 1000;
}

async function stopWhenAsked(machine) {
  await machine.until(() => actions().includes('ec2:StopInstances'));
  await machine.stop();
}

test('a standby stops, and is started for a job that finds the local disks and runs out of memory', async () => {
  await deployment.invoke(`${POOL}-warm-pool`, { poolSize: 0, standbySize: 1 });
  const [{ id }] = await deployment.instancesOf(POOL);
  const machine = await createMachine(id);
  machine.start({ localDisks: 2 });
  await stopWhenAsked(machine);
  expect(bootLog()).toMatch(/Stopping as a standby\n.*Ended, because the instance is stopping[^\n]*$/s);

  const queued = await deployment.queueJob();
  expect(queued.runner.name).toBe(id);
  machine.start({ localDisks: 2 });
  const run = await deployment.runJob(queued, `${WHAT_A_JOB_FINDS}\ntail /dev/zero`, machine.until);
  expect(findingsOf(run)).toMatchObject({ ...AT_HOME, host: id, work: '/dev/mapper/local' });
  expect(run.conclusion).toBe('failed');

  await machine.poweredOff();
  expect((await deployment.explain(queued.job)).stdout).toContain('[out-of-memory]');
});

test('a cold boot installs everything, runs its job, records what that used, and powers off', async () => {
  const queued = await deployment.queueJob();
  const machine = await createMachine(queued.runner.name);
  coldBoot = await timeBoot(machine, queued.runner);
  expect(await deployment.tokensUnder(`/${POOL}/tokens`)).toEqual({});

  const script = `${WHAT_A_JOB_FINDS}
sudo apt-get install --yes hello >/dev/null
echo "installed: $(hello)"`;
  const run = await deployment.runJob(queued, script, machine.until);
  expect(findingsOf(run)).toMatchObject({ ...AT_HOME, work: '/dev/vda', installed: 'Hello, world!' });
  expect(run.conclusion).toBe('succeeded');

  await machine.poweredOff();
  coldBoot.script = secondsInScript();
  expect(bootLog()).toMatch(/Downloading runner.*completed with result: Succeeded.*Ended with status 0$/s);
  const { tags } = await instanceOf(queued.runner.name);
  const [usage] = parseUsage(tags['ghr:usage']);
  expect(usage).toMatchObject({ cpus: 1, oomKills: 0 });
  expect(usage.cpuMean).toBeGreaterThan(0);
  expect(usage.memoryMb / 2048).toBeCloseTo(0.95, 1);
});

test('a bake stops with a disk that holds no token, registration, log or identity', async () => {
  const bake = () => deployment.invoke(`${POOL}-bake`);
  await bake();
  const Filters = [{ Name: 'tag-key', Values: ['ghr:bake'] }];
  const { Reservations } = await deployment.moto.ec2.send(new DescribeInstancesCommand({ Filters }));
  const id = Reservations[0].Instances[0].InstanceId;
  const machine = await createMachine(id);
  machine.start();
  await stopWhenAsked(machine);

  // One run makes the image, and the next gives it to the pool.
  await bake();
  await bake();
  const { Images } = await deployment.moto.ec2.send(new DescribeImagesCommand({ Filters }));
  disks.set(Images[0].ImageId, machine.disk);
  const parameters = deployment.gateway.calls.flatMap(({ input }) => input?.Name ?? []);
  expect(new Set(parameters)).toEqual(new Set(['/ci/runner-release']));

  const root = machine.extract('/etc', '/home', '/opt', '/root', '/tmp', '/var');
  const files = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((path) => statSync(path).size > 0);
  const unwanted = /\/var\/log\/|\/_diag\/|\/\.(runner|credentials)|machine-id$|ssh_host_|random-seed|\/lib\/cloud\//;
  const inImage = (path) => path.slice(root.length);
  expect(files.map(inImage)).toContain('/opt/actions-runner/bin/Runner.Listener');
  expect.soft(files.map(inImage).filter((path) => unwanted.test(path))).toEqual([]);
  expect.soft(files.filter((path) => readFileSync(path).includes(id)).map(inImage)).toEqual([]);
  // A snapshot keeps the blocks of deleted files too, so the role's key must never have been written.
  expect(spawnSync('grep', ['--quiet', '--fixed-strings', CREDENTIALS.SecretAccessKey, machine.disk]).status).toBe(1);
});

test('a baked boot installs nothing, and its idle runner retires when scale-down asks', async () => {
  const { job, runner } = await deployment.queueJob();
  const machine = await createMachine(runner.name);
  const bakedBoot = await timeBoot(machine, runner);

  Object.assign(runner, { status: 'online', os: 'linux' });
  await deployment.endJob(job, 'cancelled');
  const tags = async () => (await instanceOf(runner.name)).tags;
  await machine.until(async () => (await tags())['ghr:agent'] === '1');
  for (let sweeps = 0; sweeps < 5 && !(await tags())['ghr:retire']; sweeps++) {
    deployment.clock.advanceSeconds(300);
    await deployment.invoke(`${POOL}-scale-down`);
  }
  expect(await tags()).toHaveProperty('ghr:retire');

  await machine.poweredOff();
  expect(bootLog()).toMatch(/The disk is baked.*Listening for Jobs.*Retired[^\n]*$/s);
  expect(bootLog()).not.toMatch(/Installing|Downloading/);

  bakedBoot.script = secondsInScript();
  const row = (clock) => ({
    cold: Math.round(coldBoot[clock]),
    baked: Math.round(bakedBoot[clock]),
    ratio: Number((bakedBoot[clock] / coldBoot[clock]).toFixed(2)),
  });
  console.table({
    'boot.sh to listener, seconds': row('real'),
    "the same, in qemu's CPU seconds": row('cpu'),
    'until the runner is started': row('script'),
  });
});
