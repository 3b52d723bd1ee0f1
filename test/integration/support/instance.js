// Runs a pool's real user data in a folder. The PATH holds only stand-ins and harmless programs, so nothing is
// installed or shut down, and every address is a loopback server's.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { onTestFinished } from 'vitest';
import { killGroup } from '../../agent/host.js';
import { startInstanceServices, TOOL, VERSION } from './instance-services.js';
import { SEALED_ENVIRONMENT, TOOLS } from './tools.js';

export const JIT_CONFIG = 'secret-jit-config';
export const PROXY_HOST = 'proxy.invalid:3128';

const HARMLESS =
  'bash cat chmod cp curl df dirname env fallocate find grep gzip jq ln mkdir mv nproc realpath rm sed sha256sum sort stat tail tar timeout touch wc';
const LINUX_STAND_INS = {
  'apt-get': '',
  chown: '',
  'cloud-init': '',
  dmsetup: '',
  dnf: '',
  dpkg: 'exit 1',
  findmnt: 'exit 1',
  id: 'exit 1',
  journalctl: 'echo Ready',
  lsblk: '',
  'mkfs.ext4': '',
  mount: '',
  rpm: 'exit 1',
  runuser: 'shift 3; exec "$@"',
  shutdown: '',
  sleep: '',
  sync: '',
  systemctl: '',
  umount: '',
  useradd: '',
  usermod: '',
};

const locate = (program) =>
  execFileSync('sh', ['-c', `command -v ${program}`], { encoding: 'utf8', env: SEALED_ENVIRONMENT }).trim();

/** A program that notes its call, and then does what the test's `standIns` or `body` say. */
const program = (name, body) => `#!/bin/bash
echo "${name} $*" >>"$SANDBOX/calls"
[[ ! -f $SANDBOX/stand-ins/${name} ]] || source "$SANDBOX/stand-ins/${name}"
${body}
`;

/** Both systems' programs, as shell scripts. Each keeps the arguments and inputs that it was given. */
function runnerFiles(version) {
  const keepInputs = (name) =>
    `printf '%s\\n' "$@" >"$SANDBOX/${name}.arguments"; env | grep ^ACTIONS_RUNNER_INPUT_ | sort >"$SANDBOX/${name}.inputs"; :`;
  const listener = program('listener', `echo ${version}`);
  const config = program('config', keepInputs('config'));
  const run = program(
    'run',
    `${keepInputs('run')}; mkdir -p _diag; echo "diagnosis" >>_diag/Runner_1.log; echo "Runner ${version} is listening"`,
  );
  return {
    'bin/Runner.Listener': listener,
    'bin/Runner.Listener.exe': listener,
    'bin/Runner.Listener.dll': version,
    'bin/Runner.Common.dll': version,
    'externals/node20/bin/node': program('node', ''),
    [`bin/only-in-${version}`]: '',
    'config.sh': config,
    'config.cmd': config,
    'run.sh': run,
    'run.cmd': run,
  };
}

function writeFiles(directory, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text, { mode: 0o755 });
  }
}

/** Each try starts a dozen programs, so a wait of up to 90 tries is cut to 8. That is more than any test needs to succeed. */
const withFewerTries = (script) => script.replace(/(?<=[Rr]etry |tries=|else \{ )[2-9]\d\b/g, '8');

const LINUX = {
  pack(sandbox, files) {
    writeFiles(join(sandbox, 'release'), files);
    return execFileSync('tar', ['-cz', '-C', join(sandbox, 'release'), '.']);
  },
  prepare(sandbox, userData, edited) {
    const { write_files: files } = JSON.parse(gunzipSync(userData).toString().replace('#cloud-config\n', ''));
    // The agent's installer has the runner's directory written into it.
    const relocated = (text) => edited(text).replaceAll('/opt/actions-runner', join(sandbox, 'runner'));
    writeFiles(
      sandbox,
      Object.fromEntries(files.map(({ path, content }) => [path, withFewerTries(relocated(content))])),
    );
    for (const [name, body] of Object.entries(LINUX_STAND_INS))
      writeFiles(sandbox, { [`bin/${name}`]: program(name, body) });
    const unit = readFileSync(join(sandbox, 'etc/systemd/system/runner-boot.service'), 'utf8');
    mkdirSync(join(sandbox, 'var/log'), { recursive: true });
    const commands = [...unit.matchAll(/^Exec(?:Start|StopPost)=(\S+) (\S+)$/gm)];
    return commands.map(([, shell, script]) => [shell, [join(sandbox, script)]]);
  },
};

const WINDOWS = {
  pack(_, files) {
    const executable = { os: 3, attrs: 0o100755 * 2 ** 16 };
    return zipSync(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [name, [Buffer.from(text), executable]])),
    );
  },
  prepare(sandbox, userData, edited) {
    const [, original] = /^<powershell>(.*)<\/powershell>/s.exec(userData.toString());
    const script = original.replace(/(?<=FromBase64String\(')[^']+/, (settings) =>
      Buffer.from(edited(Buffer.from(settings, 'base64').toString())).toString('base64'),
    );
    const standIns = readFileSync(join(import.meta.dirname, 'windows-stand-ins.ps1'), 'utf8');
    writeFiles(sandbox, { 'user-data.ps1': standIns + withFewerTries(script) });
    return [[join(TOOLS, 'bin/pwsh'), ['-NoProfile', '-NonInteractive', '-File', join(sandbox, 'user-data.ps1')]]];
  },
};

/** Runs a command as systemd does: when it ends, whatever it has started gets TERM, and is waited for. */
async function runAsService([command, args], options) {
  const child = spawn(command, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const limit = setTimeout(() => killGroup(child.pid), 120_000);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  child.on('exit', () => killGroup(child.pid, 'SIGTERM'));
  const [status, signal] = await once(child, 'close');
  clearTimeout(limit);
  return { output, status: signal?.slice('SIG'.length) ?? String(status) };
}

/**
 * `baked` is the version of a runner in the image, and `imageOf` an instance whose disk is the image. `standIns` has shell
 * commands to run first in a program, by its name.
 */
export async function createInstance(pool, { token = JIT_CONFIG, baked, imageOf, standIns = {}, env: more } = {}) {
  const sandbox = mkdtempSync(join(tmpdir(), 'instance-'));
  onTestFinished(() => rmSync(sandbox, { recursive: true }));
  const system = pool.userData.includes('<powershell>') ? WINDOWS : LINUX;

  mkdirSync(join(sandbox, 'bin'));
  for (const name of HARMLESS.split(' ')) symlinkSync(locate(name), join(sandbox, 'bin', name));
  writeFiles(join(sandbox, 'stand-ins'), standIns);
  if (baked) writeFiles(join(sandbox, 'runner'), runnerFiles(baked));
  for (const name of imageOf ? ['opt', 'runner', 'agent'] : [])
    cpSync(imageOf.pathOf(name), join(sandbox, name), { recursive: true });

  const services = await startInstanceServices({
    pool,
    token,
    archive: system.pack(sandbox, runnerFiles(VERSION)),
    onCall: (name) => appendFileSync(join(sandbox, 'calls'), `${name}\n`),
  });
  // The server also plays the pool's proxy, and the makers of the tools, whose every file is TOOL.
  const edited = (text) =>
    text
      .replaceAll(PROXY_HOST, new URL(services.url).host)
      .replace(/https:\/\/(cli\.)?github\.com/g, `${services.url}/tools`)
      .replace(/(?<=SHA256='|"sha256":")[\da-f]{64}/g, createHash('sha256').update(TOOL).digest('hex'));
  const commands = system.prepare(sandbox, pool.userData, edited);
  const env = {
    ...SEALED_ENVIRONMENT,
    PATH: join(sandbox, 'bin'),
    HOME: sandbox,
    SANDBOX: sandbox,
    AWS_ENDPOINT_URL: services.url,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: services.url,
    RUNNER_HOME: join(sandbox, 'runner'),
    RUNNER_AGENT_HOME: join(sandbox, 'agent'),
    ProgramData: sandbox,
    ProgramFiles: sandbox,
    POWERSHELL_TELEMETRY_OPTOUT: '1',
    POWERSHELL_UPDATECHECK: 'Off',
    ...more,
  };
  const linesOf = (name) => readFileSync(join(sandbox, name), 'utf8').split('\n').filter(Boolean);

  /** Resolves to what this boot called, in order, and what it wrote to the console. */
  async function boot() {
    writeFileSync(join(sandbox, 'calls'), '');
    rmSync(join(sandbox, 'run'), { recursive: true, force: true });
    let output = '';
    let status;
    for (const command of commands) {
      const result = await runAsService(command, { env: { ...env, EXIT_STATUS: status }, cwd: sandbox });
      output += result.output;
      status = result.status;
    }
    const calls = linesOf('calls').map((call) => call.trim());
    return { calls: calls.filter((call) => !/^(journalctl|lsblk|systemctl is-)/.test(call)), output };
  }

  const pathOf = (name) => join(sandbox, name);
  const write = (files) => writeFiles(sandbox, files);
  return { ...services, boot, linesOf, pathOf, write, has: (name) => existsSync(pathOf(name)) };
}
