import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const AGENT_FILES = join(import.meta.dirname, '../../terraform/modules/agent/files');
const CLOSED_PORT = 'http://127.0.0.1:9';

/** Waits for a condition. The limit only turns a hang into a message, so it is far above any real wait. */
export async function until(condition) {
  const limit = Date.now() + 150_000;
  while (!condition()) {
    if (Date.now() > limit) throw new Error(`Gave up waiting for ${condition}`);
    await sleep(10);
  }
}

/** The group may have ended just before Node reported it. */
export function killGroup(pid, signal = 'SIGKILL') {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

export const isFrozen = (pid) => /^State:\s+T/m.test(fs.readFileSync(`/proc/${pid}/status`, 'utf8'));

/**
 * A scratch directory that stands for an instance's disk, and the processes that run on it. The agent only signals a
 * listener that runs from this directory. Its PATH leaves out sbin, and starts with stand-ins for shutdown and systemctl.
 */
export class Host {
  root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'runner-agent-')));
  runner = join(this.root, 'actions runner');
  home = join(this.root, 'agent');
  markers = join(this.home, 'markers/Runner.perf');
  listenerProgram = join(this.runner, 'bin/Runner.Listener');
  env = {
    PATH: `${this.root}/commands:/usr/bin:/bin`,
    HOME: this.root,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: CLOSED_PORT,
    AWS_ENDPOINT_URL_EC2: CLOSED_PORT,
    RUNNER_AGENT_POLL_SECONDS: '0.1',
  };
  #started = [];

  constructor() {
    fs.chmodSync(this.root, 0o755);
    fs.cpSync(AGENT_FILES, this.home, { recursive: true });
    for (const name of ['shutdown', 'systemctl']) this.script(`commands/${name}`, `echo "$*" >>"$HOME/${name}.calls"`);
  }

  write(path, text, mode = 0o644) {
    fs.mkdirSync(join(this.root, path, '..'), { recursive: true });
    fs.writeFileSync(join(this.root, path), text, { mode });
  }

  script(path, body) {
    this.write(path, `#!/bin/bash\n${body}\n`, 0o755);
  }

  read(path) {
    return fs.existsSync(join(this.root, path)) ? fs.readFileSync(join(this.root, path), 'utf8') : '';
  }

  delete(path) {
    fs.rmSync(join(this.root, path), { force: true, recursive: true });
  }

  /** A copy of bash under the name of one of the runner's programs, which runs the script that its first argument names. */
  fakeProgram(name) {
    // Copied by another process: a child forked while this one held the file open would make it "text file busy".
    fs.mkdirSync(join(this.runner, 'bin'), { recursive: true });
    execFileSync('cp', ['--remove-destination', '/bin/bash', join(this.runner, 'bin', name)]);
  }

  get hasShutDown() {
    return this.read('shutdown.calls').includes('-h now');
  }

  install() {
    execFileSync('bash', [join(this.home, 'install.sh'), this.runner], { env: this.env, stdio: 'pipe' });
  }

  /** Starts a process in a group of its own, and keeps what it prints in `output`. */
  start(command, args, options) {
    const child = spawn(command, args, { cwd: this.runner, env: this.env, detached: true, ...options });
    child.output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (child.output += text));
    child.closed = once(child, 'close');
    this.#started.push(child);
    return child;
  }

  startAgent() {
    return this.start('bash', [join(this.home, 'agent.sh'), 'serve', this.runner]);
  }

  async stopAll() {
    for (const child of this.#started.splice(0).toReversed()) {
      if (child.exitCode === null && child.signalCode === null) killGroup(child.pid);
      child.stdout.destroy();
      child.stderr.destroy();
      await child.closed;
    }
  }

  async remove() {
    await this.stopAll();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}
