import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Host, until } from './host.js';

// It holds its log open and has no child, like an idle listener.
const LISTENER = 'exec 3>>_diag/Runner_1-utc.log; echo $$ >>"$HOME/listener.pid"; echo ready; read -r';

/** The real agent, with bash in place of the listener and a script in place of curl. */
class FakeInstance extends Host {
  constructor() {
    super();
    this.write('commands/curl', readFileSync(join(import.meta.dirname, 'curl.sh')), 0o755);
    for (const path of ['instance-id', 'placement/region', 'services/domain', 'tags/instance/Name']) {
      this.write(`metadata/${path}`, 'test');
    }
    const credentials = { AccessKeyId: 'testing', SecretAccessKey: 'key-secret', Token: 'token-secret' };
    this.write('metadata/iam/security-credentials/runner', JSON.stringify(credentials));
    this.write('shutdown-behavior', 'terminate');

    this.fakeProgram('Runner.Listener');
    this.fakeProgram('Runner.Worker');
    this.write('actions runner/run', LISTENER);
    for (const path of ['bin/Runner.Listener.dll', 'bin/Runner.Common.dll', '_diag/Runner_1-utc.log']) {
      this.write(`actions runner/${path}`, '');
    }
    this.rehearseWith('true');
  }

  rehearseWith(commands) {
    this.script('actions runner/externals/node20/bin/node', commands);
  }

  async startListener(options) {
    this.listener = this.start(this.listenerProgram, ['run'], options);
    await until(() => this.listener.output.includes('ready'));
    this.mark('SessionCreated');
  }

  async boot(options) {
    await this.startListener(options);
    this.agent = this.startAgent();
    await until(() => this.tag('ghr:agent') === '1' || /Not ready|Could not/.test(this.agent.output));
  }

  mark(name, agoMinutes = 0) {
    appendFileSync(this.markers, `${name}:${new Date(Date.now() - agoMinutes * 60_000).toISOString()}\n`);
  }

  log(text) {
    appendFileSync(join(this.runner, '_diag/Runner_1-utc.log'), `[2026-01-01 00:00:00Z ${text}\n`);
  }

  tag(key) {
    return this.read(`metadata/tags/instance/${key}`);
  }

  request(time = new Date()) {
    this.write('metadata/tags/instance/ghr:retire', time.toISOString());
    return time.toISOString();
  }

  /** Resolves to `retired`, or to the reason for the refusal. */
  async ask(time) {
    const request = this.request(time);
    const refusal = () => this.agent.output.match(`Refused the request of ${request}: (.*)\n`)?.[1];
    await until(() => this.hasShutDown || (this.tag('ghr:retire_refused') === request && refusal()));
    return this.hasShutDown ? 'retired' : refusal();
  }

  /** Waits until the agent has gone round its loop twice more. */
  async twoPolls() {
    const polls = () => this.read('curl.calls').split('/ghr:retire\n').length;
    const before = polls();
    await until(() => polls() > before + 2);
  }
}

/** An instance with the runner unpacked, which is removed when the test ends. */
export function createFakeInstance() {
  const instance = new FakeInstance();
  onTestFinished(() => instance.remove());
  return instance;
}
