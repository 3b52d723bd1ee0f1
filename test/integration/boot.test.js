// The boot scripts, as the module renders them, with stand-ins for the machine and AWS.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { configArguments } from '../../src/launch/runner-config.js';
import { until } from '../agent/host.js';
import { allows } from './support/iam.js';
import {
  CREDENTIALS,
  INSTANCE_ID,
  parameterRequest,
  refusal,
  stopRequest,
  tagRequest,
  VERSION,
} from './support/instance-services.js';
import { createInstance, JIT_CONFIG, PROXY_HOST } from './support/instance.js';
import { applyInstances } from './support/own-configuration.js';

const SHUTDOWN = 'shutdown -h now';
const NAME_PREFIX = "it's-$(x)-";

const LINUX = { os: 'amazon-linux-2023', runner_name_prefix: NAME_PREFIX };
const WINDOWS = { os: 'windows-server-2025', runner_name_prefix: NAME_PREFIX };
// Each hook was saved on Windows, notes whether the runner is unpacked, and fails if the test asks it to.
const linuxHook = (name) =>
  `\uFEFFecho "${name} $([[ -d $RUNNER_HOME/bin ]] && echo True || echo False)" >>"$SANDBOX/calls"\r\n[[ ! -e $SANDBOX/stand-ins/${name} ]]\r\n`;
const windowsHook = (name) =>
  `\uFEFFAdd-Content "$env:SANDBOX/calls" "${name} $(Test-Path $env:RUNNER_HOME/bin)"\r\nif (Test-Path $env:SANDBOX/stand-ins/${name}) { Write-Error '</powershell>' }\r\n`;
const STANDBY = {
  capacity_type: 'on-demand',
  warm_pool: { owner: 'acme/api', schedules: [{ expression: 'rate(5 minutes)', size: 0, standby: 1 }] },
};
const hooks = (hook) => ({ pre_install: hook('before'), post_install: hook('after'), pre_start: hook('start') });

const EVERY_OPTION = {
  build_tools: true,
  session_manager: true,
  proxy: { url: `\${sensitive("http://me:secret-p%40ss@${PROXY_HOST}")}`, no_proxy: ['.example.com'] },
};

let pools;
const stops = [];
beforeAll(async () => {
  const ci = {
    runner_config: {
      linux: { ...LINUX, ...STANDBY, ...hooks(linuxHook) },
      windows: { ...WINDOWS, ...STANDBY, ...hooks(windowsHook) },
      // Their hooks were written for the incumbent.
      'full-linux': {
        ...LINUX,
        ...EVERY_OPTION,
        docker: true,
        pre_install: 'mkdir /opt/actions-runner',
        post_install: 'chown "$user_name" .',
      },
      'full-windows': {
        ...WINDOWS,
        ...EVERY_OPTION,
        pre_install: 'New-Item -ItemType Directory $env:SANDBOX/runner',
      },
      ubuntu: {
        os: 'ubuntu-24.04',
        architecture: 'arm64',
        instance_types: ['m7g.large'],
        docker: true,
        agent: false,
        sudo: false,
      },
    },
  };
  const offline = { runner_release: { enabled: false }, runner_config: { linux: LINUX, windows: WINDOWS } };
  pools = await applyInstances({ ci, offline }, (stop) => stops.push(stop));
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

/** What the control plane stores for a runner that is not JIT. */
const argumentsFor = (system, labels, settings) =>
  configArguments(
    { runnerLabels: [system], runnerGroup: 'Default', ephemeral: false, ...settings },
    { type: 'Org', name: 'acme' },
    'secret-registration',
    labels,
  );

describe.each([
  ['linux', 'linux-x64'],
  ['windows', 'win-x64'],
])('an instance of %s', (system, platform) => {
  const download = `/download/${platform}`;
  const launch = (options) => createInstance(pools[`ci-${system}`], options);

  it('installs the runner between its hooks, deletes its token, runs the job and shuts down', async () => {
    const instance = await launch();
    const { calls } = await instance.boot();
    const deleted = `DeleteParameter ${instance.tokenName}`;
    const steps = ['before False', download, 'after True', deleted, 'start True', 'run', SHUTDOWN];
    expect(calls.filter((call) => steps.includes(call))).toEqual(steps);
    expect(instance.linesOf('run.inputs')).toEqual([`ACTIONS_RUNNER_INPUT_JITCONFIG=${JIT_CONFIG}`]);
  });

  it.each([JIT_CONFIG, '--token secret-registration'])('leaves its logs behind, without %s', async (token) => {
    const instance = await launch({ token });
    const { output } = await instance.boot();
    expect(instance.logOf('boot.log').join('\n')).toContain(`Downloading runner ${VERSION}`);
    expect(instance.logOf('Runner_1.log')).toEqual(['diagnosis']);
    expect(instance.allLogs()).toContain(`Runner ${VERSION} is listening`);
    expect(instance.allLogs() + output).not.toMatch(new RegExp(`secret-|${CREDENTIALS.AccessKeyId}`));
  });

  it('sends each line of a long log once, though CloudWatch fails at first', async () => {
    const run = `mkdir -p _diag; for line in {1..450}; do echo "é $line"; done >_diag/Runner_2.log; printf '\\n%09000d\\n' 0 >>_diag/Runner_2.log`;
    const instance = await launch({ standIns: { run } });
    instance.fault('PutLogEvents', refusal('ThrottlingException'), 1);
    await instance.boot();
    const numbered = Array.from({ length: 450 }, (_, index) => `é ${index + 1}`);
    expect(instance.logOf('Runner_2.log')).toEqual([...numbered, ' ', '0'.repeat(1200)]);
  });

  it('runs its job while CloudWatch is down', async () => {
    const instance = await launch();
    instance.fault('CreateLogStream', { status: 503, text: '' });
    expect((await instance.boot()).calls.slice(-2)).toEqual(['run', SHUTDOWN]);
  });

  it('waits for the first release after an apply and for a late token, and repeats what fails once', async () => {
    const instance = await launch();
    instance.fault(`GetParameter ${instance.releaseName}`, { status: 200, text: '{"Parameter":{"Value":"{}"}}' }, 5);
    instance.fault(download, { status: 200, text: 'cut short' }, 1);
    instance.fault(`GetParameter ${instance.tokenName}`, refusal('AccessDeniedException'), 3);
    instance.fault(`DeleteParameter ${instance.tokenName}`, refusal('ThrottlingException'), 2);
    const { calls } = await instance.boot();
    expect(calls.filter((call) => call.startsWith('sleep'))).toHaveLength(5 + 1 + 3 + 2);
    expect(calls).toContain('run');
    expect(instance.parameters.has(instance.tokenName)).toBe(false);
  });

  it.each([
    ['at once', 0],
    ['though SSM then fails for a while', 2],
  ])('runs its job when the answer to the delete of its token is lost, %s', async (_, failures) => {
    const instance = await launch();
    instance.loseAnswerToDelete(failures);
    expect((await instance.boot()).calls.slice(-2)).toEqual(['run', SHUTDOWN]);
    expect(instance.allLogs()).not.toContain(JIT_CONFIG);
  });

  it.each([
    ['a hook fails', { before: '' }, () => {}, 'pre_install'],
    ['the start hook fails', { start: '' }, () => {}, 'pre_start'],
    ['no release is stored', {}, (one) => one.parameters.set(one.releaseName, '{}'), 'No release'],
    ['the archive is another', {}, (one) => one.fault(download, { status: 200, text: 'other' }), 'checksum'],
    ['no token arrives', {}, (one) => one.parameters.delete(one.tokenName), 'AccessDenied'],
    [
      'the role may read its token but not delete it',
      {},
      (one) => one.fault(/^Delete/, refusal('AccessDeniedException')),
      'AccessDenied',
    ],
    ['the token cannot be deleted', {}, (one) => one.fault(/^Delete/, refusal('Throttling')), 'Throttling'],
    [
      'GitHub refuses the registration',
      { config: 'echo refused; exit 1' },
      (one) => one.parameters.set(one.tokenName, '--token x'),
      'refused',
    ],
  ])('starts no runner, says why and shuts down when %s', async (_, standIns, arrange, cause) => {
    const instance = await launch({ standIns });
    arrange(instance);
    const { calls } = await instance.boot();
    expect(calls).not.toContain('run');
    expect(calls.at(-1)).toBe(SHUTDOWN);
    expect(instance.allLogs()).toContain(cause);
  });

  it('shuts down when the metadata service is down', async () => {
    const instance = await launch();
    instance.fault('/latest/api/token', { status: 500 });
    expect((await instance.boot()).calls.filter((call) => !call.startsWith('sleep'))).toEqual([SHUTDOWN]);
  });

  it('shuts down after a runner that fails', async () => {
    const instance = await launch({ standIns: { run: 'exit 3' } });
    expect((await instance.boot()).calls.slice(-2)).toEqual(['run', SHUTDOWN]);
    expect(instance.logOf('boot.log').at(-1)).toContain('with status 3');
  });

  it('downloads nothing if the image has the current runner', async () => {
    const { calls } = await (await launch({ baked: VERSION })).boot();
    expect(calls).not.toContain(download);
    expect(calls).toContain('run');
  });

  it('replaces an old runner in the image, leaving none of its programs', async () => {
    const instance = await launch({ baked: '2.300.0' });
    await instance.boot();
    expect(instance.allLogs()).toContain(`Runner ${VERSION} is listening`);
    expect(instance.has('runner/bin/only-in-2.300.0')).toBe(false);
  });

  it.each([
    ['the download fails', 'ci', (one) => one.fault(download, { status: 502 })],
    ['the release cannot be read', 'ci', (one) => one.parameters.delete(one.releaseName)],
    ['releases are not followed', 'offline', () => {}],
  ])("uses the image's runner when %s", async (_, prefix, arrange) => {
    const instance = await createInstance(pools[`${prefix}-${system}`], { baked: '2.300.0' });
    arrange(instance);
    await instance.boot();
    expect(instance.allLogs()).toContain('Runner 2.300.0 is listening');
  });

  it('carries on with a persistent runner after a reboot', async () => {
    const instance = await launch({ token: argumentsFor(system, ['big']) });
    await instance.boot();
    const { calls } = await instance.boot();
    expect(calls.filter((call) => !call.startsWith('runuser'))).toEqual(['start True', 'run', SHUTDOWN]);
  });

  it('does not start an ephemeral runner a second time', async () => {
    const instance = await launch({ token: argumentsFor(system, ['big'], { ephemeral: true }) });
    expect((await instance.boot()).calls).toContain('run');
    expect((await instance.boot()).calls).not.toContain('run');
  });

  describe('that is a standby', () => {
    const STOP = `StopInstances ${INSTANCE_ID}`;
    const CLAIMED = ['ghr:standby', 'ghr:standby_claimed_at'];

    async function launchStandby() {
      const instance = await launch();
      instance.tagKeys.push('ghr:standby');
      instance.parameters.delete(instance.tokenName);
      return instance;
    }

    it('installs and stops, and once started only collects its token, though the claim does not show yet', async () => {
      const instance = await launchStandby();
      const first = await instance.boot();
      const steps = [download, 'after True', STOP, 'start True', 'run', SHUTDOWN];
      expect(first.calls.filter((call) => steps.includes(call))).toEqual([download, 'after True', STOP]);
      expect(instance.logOf('boot.log').join('\n')).toContain('Stopping as a standby');

      instance.parameters.set(instance.tokenName, JIT_CONFIG);
      const { calls } = await instance.boot();
      expect(calls.filter((call) => !call.startsWith('runuser'))).toEqual([
        `GetParameter ${instance.tokenName}`,
        `DeleteParameter ${instance.tokenName}`,
        'start True',
        'run',
        SHUTDOWN,
      ]);
      expect(instance.linesOf('run.inputs')).toEqual([`ACTIONS_RUNNER_INPUT_JITCONFIG=${JIT_CONFIG}`]);
    });

    it('stops though its tag shows late and EC2 refuses at first', async () => {
      const instance = await launchStandby();
      instance.fault('/latest/meta-data/tags/instance', { status: 404 }, 1);
      instance.fault('/latest/meta-data/tags/instance', { status: 200, text: 'Name' }, 2);
      instance.fault('StopInstances', { status: 503, text: 'RequestLimitExceeded' }, 2);
      const { calls } = await instance.boot();
      expect(calls.filter((call) => call === `GetParameter ${instance.tokenName}`)).toHaveLength(3);
      expect(calls.filter((call) => [STOP, SHUTDOWN].includes(call))).toEqual([STOP, STOP, STOP]);
    });

    it('shuts down if EC2 will not stop it', async () => {
      const instance = await launchStandby();
      instance.fault('StopInstances', { status: 403, text: 'UnauthorizedOperation' });
      expect((await instance.boot()).calls.slice(-2)).toEqual([STOP, SHUTDOWN]);
      expect(instance.allLogs()).toContain('UnauthorizedOperation');
    });

    it('shuts down if it is started and no token comes', async () => {
      const instance = await launchStandby();
      await instance.boot();
      const { calls } = await instance.boot();
      expect(calls.filter((call) => [STOP, 'run', SHUTDOWN].includes(call))).toEqual([SHUTDOWN]);
    });

    it('does not stop once it has been claimed', async () => {
      const instance = await launch();
      instance.tagKeys.push(...CLAIMED);
      expect((await instance.boot()).calls.slice(-2)).toEqual(['run', SHUTDOWN]);
    });

    it.each([
      ['itself', true, 'ci', INSTANCE_ID, ['ghr:standby']],
      ['another standby', false, 'ci', 'i-0ther', ['ghr:standby']],
      ['itself after the claim', false, 'ci', INSTANCE_ID, CLAIMED],
      ['itself without the tag', false, 'ci', INSTANCE_ID, []],
      ['itself in a pool that keeps no standbys', false, 'offline', INSTANCE_ID, ['ghr:standby']],
    ])('may stop %s: %s', (_, allowed, prefix, id, tagKeys) => {
      expect(allows(pools[`${prefix}-${system}`].policy, stopRequest(id, tagKeys))).toBe(allowed);
    });
  });

  it("runs a hook of the incumbent's that makes the runner's folder, and gives jobs the proxy but not the logs", async () => {
    const run = 'echo "$https_proxy $no_proxy" | { read -r line; echo "$line" >"$SANDBOX/proxy"; echo "Using $line"; }';
    const instance = await createInstance(pools[`ci-full-${system}`], { standIns: { run } });
    const { output } = await instance.boot();
    const proxy = `${new URL(instance.url).host} localhost,127.0.0.1,169.254.169.254,.example.com`;
    expect(instance.linesOf('proxy')).toEqual([`http://me:secret-p%40ss@${proxy}`]);
    expect(instance.allLogs()).toContain(`Using http://***@${proxy}`);
    expect(instance.allLogs() + output).not.toContain('secret-');
  });

  it.each([
    [INSTANCE_ID, ['ghr:usage'], system === 'linux'],
    ['i-0ther', ['ghr:usage'], false],
    ['i-0ther', ['ghr:sealed'], false],
    [INSTANCE_ID, ['ghr:usage', 'ghr:bypass-removal'], false],
  ])('may tag %s with %j: %s', (id, keys, allowed) => {
    expect(allows(pools[`ci-${system}`].policy, tagRequest(id, keys))).toBe(allowed);
  });

  it("has Session Manager's rights only if its pool asks, and with them no other parameter", () => {
    const shell = { action: 'ssmmessages:OpenDataChannel', resource: '*' };
    const { policy } = pools[`ci-full-${system}`];
    expect([allows(pools[`ci-${system}`].policy, shell), allows(policy, shell)]).toEqual([false, true]);
    for (const action of ['GetParameter', 'GetParameters', 'GetParametersByPath'])
      expect(allows(policy, parameterRequest(action, '/some/other'))).toBe(false);
  });

  it.each([`/ci-${system}/tokens/i-0ther`, `/ci-ubuntu/tokens/${INSTANCE_ID}`])('may not read %s', (name) => {
    expect(allows(pools[`ci-${system}`].policy, parameterRequest('GetParameter', name))).toBe(false);
  });
});

describe('on Linux', () => {
  it('gives config.sh the labels of a workflow as text', async () => {
    const labels = ['a;b', '$(id)', '`id`', "it's", '"x"', '[rc]un.sh', '{a}', 'back\\slash', '~', 'größe'];
    const token = argumentsFor('linux', labels, { ephemeral: true, disableAutoUpdate: true });
    const instance = await createInstance(pools['ci-linux'], { token });
    await instance.boot();
    expect(instance.linesOf('config.arguments')).toEqual([
      '--unattended',
      '--name',
      NAME_PREFIX + INSTANCE_ID,
      ...token.split(' '),
    ]);
    expect(instance.linesOf('config.arguments')).toContain(labels.join(','));
    expect(instance.linesOf('run.inputs')).toEqual([]);
  });

  it('installs the agent, and runs the runner as a user with sudo', async () => {
    const instance = await createInstance(pools['ci-linux'], {});
    const { calls } = await instance.boot();
    expect(instance.logOf('boot.log').join('\n')).not.toContain('agent was not installed');
    expect(calls).toContain('runuser --user runner -- ./run.sh');
    expect(calls).toContain('systemctl start --no-block runner-agent.service');
    expect(instance.logOf('agent.log')).toEqual(['Ready']);
    expect(instance.linesOf('etc/sudoers.d/runner')).toEqual(['runner ALL=(ALL) NOPASSWD:ALL']);
  });

  it('sets up Ubuntu on arm64 with Docker, and with neither the agent nor sudo', async () => {
    const instance = await createInstance(pools['ci-ubuntu']);
    const { calls } = await instance.boot();
    expect(calls).toContainEqual(expect.stringMatching(/^apt-get install .* libicu74 docker\.io /));
    expect(calls).toEqual(
      expect.arrayContaining([
        'systemctl enable --now docker',
        'usermod --append --groups docker runner',
        '/download/linux-arm64',
        'run',
      ]),
    );
    expect(instance.has('agent')).toBe(false);
    expect(instance.linesOf('etc/sudoers.d/runner')).toEqual([]);
  });

  it.each([
    ['ci-linux', 'dnf', 3, true],
    ['ci-ubuntu', 'apt-get', 3, true],
    ['ci-linux', 'dnf', 100, false],
  ])('in %s, when %s finds its lock held %i times, the job runs: %s', async (pool, manager, times, runs) => {
    const locked = `(($(grep -c ^${manager} "$SANDBOX/calls") > ${times})) || exit 1`;
    const { calls } = await (await createInstance(pools[pool], { standIns: { [manager]: locked } })).boot();
    expect(calls.includes('run')).toBe(runs);
    expect(calls.at(-1)).toBe(SHUTDOWN);
  });

  it.each([
    ['ci-linux', /^systemctl mask .*--now dnf-makecache.timer/, 'before False'],
    ['ci-ubuntu', /^systemctl mask .*--now apt-daily.timer apt-daily-upgrade.timer/, 'apt-get update --quiet'],
  ])('in %s, stops the updaters before anything needs their lock', async (pool, mask, firstUse) => {
    const { calls } = await (await createInstance(pools[pool])).boot();
    expect(calls.slice(0, calls.indexOf(firstUse))).toContainEqual(expect.stringMatching(mask));
  });

  it("gives jobs a tool cache of the runner's, and a /tmp that is not in memory", async () => {
    const standIns = { findmnt: 'exit 0', run: 'echo "$RUNNER_TOOL_CACHE" >"$SANDBOX/cache"' };
    const instance = await createInstance(pools['ci-linux'], { standIns });
    instance.write({ 'tmp/file': '' });
    const { calls } = await instance.boot();
    const cache = instance.pathOf('opt/hostedtoolcache');
    expect(instance.linesOf('cache')).toEqual([cache]);
    expect(instance.has('opt/hostedtoolcache')).toBe(true);
    expect(calls).toContain(`chown --recursive runner: . ${cache}`);
    expect(calls).toContain(`umount --lazy ${instance.pathOf('tmp')}`);
  });

  it('downloads the runner while the packages are installed', async () => {
    // Each of the two waits until the other has begun.
    const dnf = 'until grep -q ^/download "$SANDBOX/calls"; do :; done';
    const instance = await createInstance(pools['ci-linux'], { standIns: { dnf } });
    instance.fault('/download/linux-x64', () =>
      until(() => instance.linesOf('calls').some((call) => call.startsWith('dnf'))),
    );
    expect((await instance.boot()).calls).toContain('run');
  });

  it('resumes a download that breaks', async () => {
    const instance = await createInstance(pools['ci-linux']);
    const headers = { 'content-length': instance.archive.length, connection: 'close' };
    instance.fault('/download/linux-x64', { status: 200, headers, text: instance.archive.subarray(0, 100) }, 1);
    expect((await instance.boot()).calls).toContain('run');
    const downloads = instance.requests.filter(({ url }) => url.startsWith('/download'));
    expect(downloads.map((request) => request.headers.range)).toEqual([undefined, 'bytes=100-']);
  });

  it('installs the build tools and Compose on Amazon Linux', async () => {
    const instance = await createInstance(pools['ci-full-linux']);
    const { calls } = await instance.boot();
    expect(calls).toContainEqual(expect.stringMatching(/^dnf install .* docker gcc gcc-c\+\+ make zip git-lfs gh$/));
    expect(instance.has('etc/yum.repos.d/gh-cli.repo')).toBe(true);
    expect(instance.has('usr/local/lib/docker/cli-plugins/docker-compose')).toBe(true);
    expect(calls).toContain('chown runner .');
  });

  it('boots without a Compose whose checksum is wrong', async () => {
    const instance = await createInstance(pools['ci-full-linux']);
    instance.fault(/compose/, { status: 200, text: 'other' });
    expect((await instance.boot()).calls).toContain('run');
    expect(instance.has('usr/local/lib/docker/cli-plugins/docker-compose')).toBe(false);
    expect(instance.allLogs()).toContain('Could not get Docker Compose');
  });

  it('reaches AWS through its proxy, and the metadata service directly', async () => {
    const instance = await createInstance(pools['ci-full-linux'], { env: { AWS_ENDPOINT_URL: 'http://aws.invalid' } });
    expect((await instance.boot()).calls).toContain('run');
    const loginsFor = (pattern) =>
      new Set(
        instance.requests.filter(({ url }) => pattern.test(url)).map(({ headers }) => headers['proxy-authorization']),
      );
    expect(loginsFor(/aws.invalid/)).toEqual(new Set([`Basic ${btoa('me:secret-p@ss')}`]));
    expect(loginsFor(/latest/)).toEqual(new Set([undefined]));
    for (const service of ['runner-agent', 'docker'])
      expect(instance.linesOf(`etc/systemd/system/${service}.service.d/proxy.conf`)).toContain(
        'EnvironmentFile=/etc/runner-proxy.env',
      );
    expect(instance.linesOf('etc/runner-proxy.env')).toContainEqual(expect.stringMatching(/^HTTPS_PROXY=http:.*@127/));
  });

  describe('with local disks', () => {
    const LOCAL = 'Amazon EC2 NVMe Instance Storage';

    /** Each disk is a name, a size in MiB, a model, and what is mounted from it. Resolves to what was done to them. */
    async function bootWith(pool, disks, standIns) {
      const rows = disks.map(([name, size, model]) => `${name} ${size * 2 ** 20} ${model}`);
      const uses = disks.map(([name, , , use = '']) => `*\\ ${name}) echo 'disk ${use}' ;;`);
      const lsblk = `case $* in ${uses.join(' ')} *) echo '${rows.join('\n')}' ;; esac`;
      const instance = await createInstance(pools[pool], { standIns: { lsblk, ...standIns } });
      instance.write({ 'var/lib/docker/pulled': '' });
      const { calls } = await instance.boot();
      const steps = calls.filter((call) => /^(dmsetup|mkfs|mount|systemctl st(op|art) docker|start|run$)/.test(call));
      return {
        instance,
        steps: steps.map((call) => call.replaceAll(instance.pathOf(''), '').replace(/ -[qo] .* (?=\/dev)/, ' ')),
      };
    }

    it("stripes the free ones, and moves the work folder and Docker's data there", async () => {
      const { instance, steps } = await bootWith('ci-full-linux', [
        ['/dev/root', 40, 'Amazon Elastic Block Store'],
        ['/dev/a', 11, LOCAL],
        ['/dev/b', 10, LOCAL],
        ['/dev/taken', 10, LOCAL, '/scratch'],
      ]);
      expect(steps).toEqual([
        'dmsetup create local --table 0 40960 striped 2 1024 /dev/a 0 /dev/b 0',
        'mkfs.ext4 /dev/mapper/local',
        'mount /dev/mapper/local /mnt/local',
        'mount --bind /mnt/local/_work /runner/_work',
        'systemctl stop docker.socket docker containerd',
        'mount --bind /mnt/local/docker /var/lib/docker',
        'mount --bind /mnt/local/containerd /var/lib/containerd',
        'systemctl start docker',
        'run',
      ]);
      expect(instance.has('mnt/local/docker/pulled')).toBe(true);
    });

    it('sets one up at every start, before the hook', async () => {
      const { instance, steps } = await bootWith('ci-linux', [['/dev/a', 10, LOCAL]]);
      expect(steps.map((step) => step.split(' ')[0])).toEqual(['mkfs.ext4', 'mount', 'mount', 'start', 'run']);
      instance.parameters.set(instance.tokenName, JIT_CONFIG);
      expect((await instance.boot()).calls).toContainEqual(expect.stringMatching(/^mkfs.ext4 .* \/dev\/a$/));
    });

    it('runs the job on the root volume if they cannot be formatted', async () => {
      const { steps } = await bootWith('ci-linux', [['/dev/a', 10, LOCAL]], { 'mkfs.ext4': 'exit 1' });
      expect(steps).toEqual(['mkfs.ext4 /dev/a', 'start True', 'run']);
    });
  });

  it('installs no package that the image has', async () => {
    const { calls } = await (await createInstance(pools['ci-linux'], { standIns: { rpm: 'exit 0' } })).boot();
    expect(calls.filter((call) => /^(dnf|run$)/.test(call))).toEqual(['run']);
  });

  it('sends its logs when systemd stops it, and does not turn a reboot into a shutdown', async () => {
    const standIns = { run: 'echo last words; kill -TERM 0', systemctl: 'echo stopping' };
    const instance = await createInstance(pools['ci-linux'], { standIns });
    expect((await instance.boot()).calls.at(-1)).toBe('run');
    expect(instance.logOf('boot.log').slice(-2)).toEqual(['last words', expect.stringContaining('shutting down')]);
  });

  it.each(['KILL', 'TERM'])('says so and shuts down when its script gets %s', async (signal) => {
    const instance = await createInstance(pools['ci-linux'], { standIns: { run: `kill -${signal} $PPID` } });
    expect((await instance.boot()).calls.slice(-2)).toEqual(['run', SHUTDOWN]);
    expect(instance.logOf('boot.log').at(-1)).toContain(`with status ${signal}`);
  });

  it('does not log a retirement as a failure', async () => {
    const run = 'chmod a-x bin/Runner.Listener; exit 137';
    const instance = await createInstance(pools['ci-linux'], { standIns: { run } });
    await instance.boot();
    expect(instance.logOf('boot.log').at(-1)).toContain('Retired');
  });
});

describe('a bake', () => {
  const STOP = `StopInstances ${INSTANCE_ID}`;
  const DOWNLOAD = '/download/linux-x64';
  const IDENTITY = [
    'etc/hostname',
    'etc/ssh/ssh_host_ed25519_key',
    'var/lib/amazon/ssm/Vault/Store/RegistrationKey',
    'var/lib/cloud/instances/i-1/user-data.txt',
    'var/lib/systemd/random-seed',
    'var/log/cloud-init.log',
    'var/log/journal/1/system.journal',
    'runner/_diag/Runner_0.log',
  ];
  const SEALED = 'CreateTags ghr:sealed';
  const endings = (calls) => calls.filter((call) => [SEALED, STOP, 'run', SHUTDOWN].includes(call));

  async function launchBake(options) {
    const instance = await createInstance(pools['ci-linux'], options);
    // The role may stop a standby too, and the bake must come first.
    instance.tagKeys.push('ghr:standby', 'ghr:bake_pool', 'ghr:bake');
    return instance;
  }

  async function bakeImage() {
    const imageOf = await launchBake();
    await imageOf.boot();
    return imageOf;
  }

  it('installs, rehearses, seals its disk and only then stops, with no look at a token', async () => {
    const instance = await launchBake();
    instance.write(Object.fromEntries([...IDENTITY, 'etc/machine-id'].map((name) => [name, 'of this instance'])));
    let leftAtStop;
    instance.fault('StopInstances', () => void (leftAtStop = IDENTITY.filter(instance.has)));
    const { calls } = await instance.boot();
    const steps = [DOWNLOAD, 'after True', 'listener warmup', 'node', 'systemctl disable', 'sync', SEALED, STOP];
    expect(calls.flatMap((call) => steps.filter((step) => call.startsWith(step)))).toEqual(steps);
    expect(endings(calls)).toEqual([SEALED, STOP]);
    expect(calls.join()).not.toContain(instance.tokenName);
    expect(leftAtStop).toEqual([]);
    expect(instance.linesOf('etc/machine-id')).toEqual([]);
    expect(instance.has(`opt/runner-boot/installed-${INSTANCE_ID}`)).toBe(false);
    expect(instance.logOf('boot.log').join('\n')).toContain('Stopping as a bake');
  });

  it.each([
    ['a hook fails', { standIns: { after: '' } }, () => {}],
    ['the runner does not start', { standIns: { listener: 'exit 1' } }, () => {}],
    ['the seal fails', { standIns: { journalctl: 'exit 1' } }, () => {}],
    ['it has only an older runner', { baked: '2.300.0' }, (one) => one.fault(DOWNLOAD, { status: 502 })],
  ])('terminates, and never stops, when %s', async (_, options, arrange) => {
    const instance = await launchBake(options);
    arrange(instance);
    expect(endings((await instance.boot()).calls)).toEqual([SHUTDOWN]);
  });

  it('makes an image that goes straight to its token', async () => {
    const instance = await createInstance(pools['ci-linux'], { imageOf: await bakeImage() });
    instance.tagKeys.push('ghr:image', 'ghr:bake_pool');
    expect((await instance.boot()).calls).toEqual([
      `GetParameter ${instance.releaseName}`,
      `GetParameter ${instance.tokenName}`,
      `DeleteParameter ${instance.tokenName}`,
      'start True',
      'runuser --user runner -- ./run.sh',
      'run',
      SHUTDOWN,
    ]);
  });

  it('makes an image that replaces only its runner after a new release', async () => {
    const instance = await createInstance(pools['ci-linux'], { imageOf: await bakeImage() });
    const { parameters, releaseName } = instance;
    parameters.set(releaseName, parameters.get(releaseName).replace(VERSION, '2.400.0'));
    const { calls } = await instance.boot();
    expect(calls.filter((call) => /^(\/download|chown|dnf|after|run$)/.test(call))).toEqual([
      DOWNLOAD,
      `chown --recursive runner: ${instance.pathOf('runner')}`,
      'run',
    ]);
  });

  it('makes an image that a pool with other hooks installs on', async () => {
    const instance = await createInstance(pools['offline-linux'], { imageOf: await bakeImage() });
    expect((await instance.boot()).calls).toEqual(expect.arrayContaining([expect.stringMatching(/^dnf /), 'run']));
  });
});

it.each(['ci-linux', 'ci-windows'])('%s leaves a quarter of the user data for hooks', (pool) => {
  expect(pools[pool].userData.length).toBeLessThan(12 * 1024);
});

describe('on Windows', () => {
  it('installs git with the build tools', async () => {
    const instance = await createInstance(pools['ci-full-windows']);
    const { calls } = await instance.boot();
    expect(calls).toContainEqual(expect.stringMatching(/^\/tools\/git-for-windows\/.*PortableGit/));
    expect(calls).toEqual(expect.arrayContaining([`tool -y -o${instance.pathOf('Git')}`, 'run']));
  });

  it('gives config.cmd the labels of a workflow as text, and leaves the token out of the job', async () => {
    const labels = ['a;b', '$(Get-Date)', "it's", 'curly’s', 'a & b', '%PATH%', "' --url x '", 'größe'];
    const token = argumentsFor('windows', labels, {
      runnerGroup: 'Big machines',
      ephemeral: true,
      disableAutoUpdate: true,
    });
    const instance = await createInstance(pools['ci-windows'], { token });
    await instance.boot();
    expect(instance.linesOf('config.arguments')).toEqual(['--unattended', '--disableupdate', '--ephemeral']);
    expect(instance.linesOf('config.inputs')).toEqual([
      `ACTIONS_RUNNER_INPUT_LABELS=${labels.join(',')}`,
      `ACTIONS_RUNNER_INPUT_NAME=${NAME_PREFIX}${INSTANCE_ID}`,
      'ACTIONS_RUNNER_INPUT_RUNNERGROUP=Big machines',
      'ACTIONS_RUNNER_INPUT_TOKEN=secret-registration',
      'ACTIONS_RUNNER_INPUT_URL=https://github.com/acme',
    ]);
    expect(instance.linesOf('run.inputs')).toEqual([]);
  });
});
