import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';

const SCRIPT = join(import.meta.dirname, '../../terraform/examples/complete/boot.sh');
const PARAMETER = '/ci/tokens/i-0abc';
const HARMLESS_PROGRAMS = ['cp', 'gzip', 'mkdir', 'rm', 'sha256sum', 'tar'];

const STAND_INS = {
  dnf: '',
  useradd: '',
  chown: '',
  sleep: '',
  shutdown: '',
  runuser: 'shift 3; exec "$@"',
  curl: `
    case "$*" in
      *'--request PUT'*' http://metadata.invalid/latest/api/token') echo session-1 ;;
      *'X-aws-ec2-metadata-token: session-1 http://metadata.invalid/latest/meta-data/instance-id') echo i-0abc ;;
      */v2.336.0/actions-runner-linux-x64-2.336.0.tar.gz) cp "$SANDBOX/runner.tar.gz" "\${@: -2:1}" ;;
      *) exit 22 ;;
    esac`,
  aws: `
    case "$*" in
      'ssm get-parameter --name ${PARAMETER} --with-decryption '*)
        echo >>"$SANDBOX/polls"
        mapfile polls <"$SANDBOX/polls"
        ((\${#polls[@]} >= TOKEN_AT_POLL)) && echo secret-jit-config ;;
      'ssm delete-parameter --name ${PARAMETER}') ;;
      *) exit 254 ;;
    esac`,
};

const locate = (program) => execFileSync('sh', ['-c', `command -v ${program}`], { encoding: 'utf8' }).trim();

/** Runs the script with a PATH that holds only stand-ins and harmless programs: no network, no real shutdown. */
function boot({ env = {}, standIns = {}, runnerExit = 0 } = {}) {
  const sandbox = mkdtempSync(join(tmpdir(), 'boot-script-'));
  onTestFinished(() => rmSync(sandbox, { recursive: true }));
  const bash = locate('bash');
  const writeProgram = (path, name, body) =>
    writeFileSync(join(sandbox, path), `#!${bash}\necho "${name} $*" >>"$SANDBOX/calls"\n${body}\n`, { mode: 0o755 });

  mkdirSync(join(sandbox, 'bin'));
  for (const name of HARMLESS_PROGRAMS) symlinkSync(locate(name), join(sandbox, 'bin', name));
  for (const [name, body] of Object.entries({ ...STAND_INS, ...standIns })) writeProgram(`bin/${name}`, name, body);
  writeProgram('run.sh', 'runner with $ACTIONS_RUNNER_INPUT_JITCONFIG', `exit ${runnerExit}`);
  execFileSync('tar', ['-czf', 'runner.tar.gz', 'run.sh'], { cwd: sandbox });
  const archive = readFileSync(join(sandbox, 'runner.tar.gz'));

  const { status, stdout, stderr } = spawnSync(bash, ['--norc', SCRIPT], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    env: {
      PATH: join(sandbox, 'bin'),
      SANDBOX: sandbox,
      TOKEN_AT_POLL: '1',
      AWS_EC2_METADATA_SERVICE_ENDPOINT: 'http://metadata.invalid',
      RUNNER_HOME: join(sandbox, 'home'),
      TOKEN_PATH: '/ci/tokens',
      RUNNER_VERSION: '2.336.0',
      RUNNER_SHA256: createHash('sha256').update(archive).digest('hex'),
      ...env,
    },
  });
  const calls = readFileSync(join(sandbox, 'calls'), 'utf8').trim().split('\n');
  return { status, output: stdout + stderr, calls: calls.map((call) => call.trim()) };
}

// The script is for Amazon Linux, and uses GNU options.
describe.runIf(process.platform === 'linux')('the boot script', () => {
  it('deletes its token, runs the job unprivileged and shuts down', () => {
    const { status, calls, output } = boot();
    expect(calls.slice(-4)).toEqual([
      `aws ssm delete-parameter --name ${PARAMETER}`,
      'runuser --user runner -- ./run.sh',
      'runner with secret-jit-config',
      'shutdown -h now',
    ]);
    expect(output).toBe('');
    expect(status).toBe(0);
  });

  it('waits for a token that is late', () => {
    const { calls } = boot({ env: { TOKEN_AT_POLL: '4' } });
    expect(calls.filter((call) => call.startsWith('sleep'))).toHaveLength(3);
    expect(calls).toContain('runner with secret-jit-config');
  });

  it('shuts down after a runner that fails', () => {
    const { status, calls } = boot({ runnerExit: 3 });
    expect(calls.slice(-2)).toEqual(['runner with secret-jit-config', 'shutdown -h now']);
    expect(status).toBe(3);
  });

  const failing = (name, pattern) => ({ standIns: { [name]: `[[ $* == ${pattern} ]] && exit 1\n${STAND_INS[name]}` } });

  it.each([
    ['a setting is missing', { env: { TOKEN_PATH: '' } }, /^shutdown/],
    ['packages cannot be installed', failing('dnf', '*'), /^dnf/],
    ['the archive has another checksum', { env: { RUNNER_SHA256: '0'.repeat(64) } }, /^curl .*tar\.gz$/],
    ['the metadata service is down', failing('curl', '*/api/token'), /^curl .*api\/token$/],
    ['no token arrives', { env: { TOKEN_AT_POLL: '1000' } }, /^sleep/],
    ['the token cannot be deleted', failing('aws', '*delete-parameter*'), /^aws ssm delete-parameter/],
  ])('starts no runner and shuts down when %s', (_, scenario, lastStep) => {
    const { status, calls } = boot(scenario);
    expect(calls.at(-2) ?? calls[0]).toMatch(lastStep);
    expect(calls.at(-1)).toBe('shutdown -h now');
    expect(status).not.toBe(0);
  });
});
