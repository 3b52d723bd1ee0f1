// Runs a pool's real user data in a folder. The PATH holds only stand-ins and harmless programs, so nothing is
// installed or shut down, and every address is a loopback server's.
import { execFile, execFileSync } from 'node:child_process';
import {
  appendFileSync,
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
import { startInstanceServices, VERSION } from './instance-services.js';
import { SEALED_ENVIRONMENT, TOOLS } from './tools.js';

export const JIT_CONFIG = 'secret-jit-config';

const HARMLESS =
  'bash cat chmod curl dirname env fallocate grep gzip jq ln mkdir realpath rm sed sha256sum sort tail tar touch wc';
const LINUX_STAND_INS = {
  'apt-get': '',
  chown: '',
  dnf: '',
  dpkg: 'exit 1',
  id: 'exit 1',
  journalctl: 'echo Ready',
  rpm: 'exit 1',
  runuser: 'shift 3; exec "$@"',
  shutdown: '',
  sleep: '',
  systemctl: '',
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
  prepare(sandbox, userData) {
    const { write_files: files } = JSON.parse(gunzipSync(userData).toString().replace('#cloud-config\n', ''));
    // The agent's installer has the runner's directory written into it.
    const relocated = (text) => text.replaceAll('/opt/actions-runner', join(sandbox, 'runner'));
    writeFiles(
      sandbox,
      Object.fromEntries(files.map(({ path, content }) => [path, withFewerTries(relocated(content))])),
    );
    for (const [name, body] of Object.entries(LINUX_STAND_INS))
      writeFiles(sandbox, { [`bin/${name}`]: program(name, body) });
    const unit = readFileSync(join(sandbox, 'etc/systemd/system/runner-boot.service'), 'utf8');
    const [, shell, script] = /^ExecStart=(\S+) (\S+)$/m.exec(unit);
    return [shell, [join(sandbox, script)]];
  },
};

const WINDOWS = {
  pack(_, files) {
    const executable = { os: 3, attrs: 0o100755 * 2 ** 16 };
    return zipSync(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [name, [Buffer.from(text), executable]])),
    );
  },
  prepare(sandbox, userData) {
    const [, script] = /^<powershell>(.*)<\/powershell>/s.exec(userData.toString());
    const standIns = readFileSync(join(import.meta.dirname, 'windows-stand-ins.ps1'), 'utf8');
    writeFiles(sandbox, { 'user-data.ps1': standIns + withFewerTries(script) });
    return [join(TOOLS, 'bin/pwsh'), ['-NoProfile', '-NonInteractive', '-File', join(sandbox, 'user-data.ps1')]];
  },
};

/** `baked` is the version of a runner in the image. `standIns` has shell commands to run first in a program, by its name. */
export async function createInstance(pool, { token = JIT_CONFIG, baked, standIns = {} } = {}) {
  const sandbox = mkdtempSync(join(tmpdir(), 'instance-'));
  onTestFinished(() => rmSync(sandbox, { recursive: true }));
  const system = pool.userData.includes('<powershell>') ? WINDOWS : LINUX;

  mkdirSync(join(sandbox, 'bin'));
  for (const name of HARMLESS.split(' ')) symlinkSync(locate(name), join(sandbox, 'bin', name));
  writeFiles(join(sandbox, 'stand-ins'), standIns);
  if (baked) writeFiles(join(sandbox, 'runner'), runnerFiles(baked));
  const [command, args] = system.prepare(sandbox, pool.userData);

  const services = await startInstanceServices({
    pool,
    token,
    archive: system.pack(sandbox, runnerFiles(VERSION)),
    onCall: (name) => appendFileSync(join(sandbox, 'calls'), `${name}\n`),
  });
  const env = {
    ...SEALED_ENVIRONMENT,
    PATH: join(sandbox, 'bin'),
    HOME: sandbox,
    SANDBOX: sandbox,
    AWS_ENDPOINT_URL: services.url,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: services.url,
    RUNNER_HOME: join(sandbox, 'runner'),
    RUNNER_BOOT_LOGS: join(sandbox, 'logs'),
    RUNNER_AGENT_HOME: join(sandbox, 'agent'),
    ProgramData: sandbox,
    POWERSHELL_TELEMETRY_OPTOUT: '1',
    POWERSHELL_UPDATECHECK: 'Off',
  };
  const linesOf = (name) => readFileSync(join(sandbox, name), 'utf8').split('\n').filter(Boolean);

  /** Resolves to what this boot called, in order, and what it wrote to the console. */
  async function boot() {
    writeFileSync(join(sandbox, 'calls'), '');
    const output = await new Promise((resolve) => {
      execFile(command, args, { env, cwd: sandbox, timeout: 120_000, killSignal: 'SIGKILL' }, (_, stdout, stderr) =>
        resolve(stdout + stderr),
      );
    });
    const calls = linesOf('calls').map((call) => call.trim());
    return { calls: calls.filter((call) => !call.startsWith('journalctl')), output };
  }

  return { ...services, boot, linesOf, has: (path) => existsSync(join(sandbox, path)) };
}
