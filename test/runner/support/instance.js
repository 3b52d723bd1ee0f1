import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { Host, until } from '../../agent/host.js';
import { startAws } from './aws.js';
import { registrationFiles, startBroker } from './broker.js';

const TOOLS = join(import.meta.dirname, '../../../.tools/runner');

// The worker takes its job from the listener's pipe, runs until it is told to finish, and reports success.
const WORKER = `
read -r -n 1 <&"$1"
echo started >"$HOME/worker"
while [[ -e $HOME/worker ]]; do sleep 0.05; done
exit 100`;

/** GitHub's real listener and the real agent. The worker, GitHub, AWS and the shutdown are stand-ins. */
class Instance extends Host {
  constructor(aws, broker) {
    super();
    Object.assign(this, { aws, broker });
    Object.assign(this.env, {
      AWS_EC2_METADATA_SERVICE_ENDPOINT: aws.url,
      AWS_ENDPOINT_URL_EC2: aws.url,
      DOTNET_ROOT: join(TOOLS, 'lib/dotnet'),
      DOTNET_EnableDiagnostics: '0',
      DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
      RUNNER_ALLOW_RUNASROOT: '1',
    });
    execFileSync('cp', ['-RL', join(TOOLS, 'lib/actions-runner'), this.runner]);
    mkdirSync(join(this.runner, 'externals/node20/bin'), { recursive: true });
    symlinkSync(process.execPath, join(this.runner, 'externals/node20/bin/node'));
    this.fakeProgram('Runner.Worker');
    this.write('actions runner/bin/spawnclient', WORKER);
  }

  /** Starts the agent and the runner as on a new instance. `command` is what starts the listener. */
  async boot({ ephemeral = false, command = [this.listenerProgram, 'run'] } = {}) {
    await this.stopAll();
    await until(() => this.broker.sockets.size === 0);
    for (const path of ['shutdown.calls', 'worker', 'agent/markers', 'actions runner/_diag']) this.delete(path);
    chmodSync(this.listenerProgram, 0o755);
    this.aws.tags = {};
    this.broker.forgetJob();

    const files = registrationFiles(this.broker.url, { id: 1, name: 'test', ephemeral });
    for (const [name, value] of Object.entries(files)) this.write(`actions runner/${name}`, JSON.stringify(value));
    this.install();

    this.isEphemeral = ephemeral;
    this.listener = this.start(command[0], command.slice(1));
    await until(() => this.broker.isPolled());
    this.agent = this.startAgent();
    await until(() => this.aws.tags['ghr:agent'] === '1' || this.agent.output.includes('Not ready'));
  }

  /** Asks as scale-down does, and resolves to the answer. */
  async ask() {
    const request = new Date().toISOString();
    this.aws.tags['ghr:retire'] = request;
    await until(() => this.hasShutDown || this.aws.tags['ghr:retire_refused'] === request);
    return this.hasShutDown ? 'retired' : 'refused';
  }

  get hasWorker() {
    return this.read('worker') !== '';
  }

  /** Lets a job reach its worker and finish. */
  async complete(job) {
    job.release();
    await until(() => this.hasWorker);
    this.delete('worker');
    await until(() => this.listener.output.includes(`Job ${job.id} completed with result: Succeeded`));
  }
}

/** An instance that is removed when the test ends. */
export async function createInstance() {
  const instance = new Instance(await startAws(), await startBroker());
  onTestFailed(() => console.error(`Agent:\n${instance.agent?.output}\nRunner:\n${instance.listener?.output}`));
  onTestFinished(async () => {
    await instance.remove();
    instance.aws.close();
    instance.broker.close();
  });
  return instance;
}
