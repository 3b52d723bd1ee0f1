import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { readSettings } from '../../src/wiring/handlers.js';
import { startHandler } from '../../src/wiring/start.js';
import { simulatedEnvironment } from '../../src/simulator/settings.js';
import { TERRAFORM_MODULES } from '../../src/simulator/terraform.js';
import { ledgerTable } from '../../src/simulator/world/dynamodb.js';
import { BUILD_QUEUE, RETRY_QUEUE, World } from '../../src/simulator/world/world.js';

export { DAY_MS as DAY, HOUR_MS as HOUR, MINUTE_MS as MINUTE, SECOND_MS as SECOND } from '../../src/runtime/clock.js';
export { TAG } from '../../src/fleet/tags.js';

export const retryConfig = (maxAttempts) =>
  JSON.stringify({
    enable: 'true',
    maxAttempts: `${maxAttempts}`,
    delayInSeconds: '300',
    delayBackoff: '2',
    queueUrl: RETRY_QUEUE,
  });

/** The simulator's world with no triggers: a test invokes each use case itself. It starts on a Wednesday morning. */
export class SimulatedFleet {
  logs = [];
  metrics = {};
  calls = [];
  /** Runs on each new container's ports, for a test that has to see or change one of them. */
  patch = () => {};
  #hooks = [];
  #containers = new Map();

  constructor(settings = {}, options = {}) {
    this.settings = settings;
    this.world = new World({ seed: 1, startAt: Date.parse('2027-01-13T10:05:20Z'), ...options });
    this.world.github.repositories.add('acme/api');
    for (const url of [BUILD_QUEUE, RETRY_QUEUE]) this.world.addQueue(url, TERRAFORM_MODULES.stock.buildQueue);
    this.world.network.intercept = (call) => {
      this.calls.push(call);
      return this.#hooks.map((hook) => hook(call)).find((result) => result instanceof Failure);
    };
  }

  now = () => this.world.clock.now();
  ago = (ms) => new Date(this.now() - ms).toISOString();
  advance = (ms) => this.world.clock.finish(this.world.clock.sleep(ms));
  count = (call) => this.calls.filter((name) => name === call).length;
  machines = () => [...this.world.ec2.instances.values()];
  running = () => [...this.world.ec2.running];
  coldStart = () => this.#containers.clear();
  heal = () => void (this.#hooks = []);

  on(call, action) {
    this.#hooks.push((name) => (name === call ? action() : undefined));
  }

  fail(call, kind = 'unavailable', times = Infinity) {
    this.on(call, () => (times-- > 0 ? new Failure(kind, `${call} failed: ${kind}`) : undefined));
  }

  addRunner({ owner = 'acme', ageMs = 30 * 60_000, tags, busy = false, online = true } = {}) {
    const machine = this.world.addRunner(owner, ageMs, tags);
    Object.assign(machine.runner, { online, stuckBusyUntil: busy ? Infinity : 0 });
    return machine;
  }

  addInstance({ owner = 'acme', ageMs = 30 * 60_000, tags } = {}) {
    return this.world.addInstance(owner, ageMs, tags);
  }

  /** Stays queued until a test starts it. */
  addJob({ ageMs = 0, ...spec } = {}) {
    const atMs = this.now() - this.world.startAt - ageMs;
    return this.world.github.queue({ atMs, durationMs: 4 * 86_400_000, repository: 'acme/api', zombie: true, ...spec });
  }

  cancelledJob(spec) {
    const job = this.addJob(spec);
    this.world.github.end(job, 'cancelled');
    return job;
  }

  /** With `hidden`, GitHub reports the runner not busy throughout. */
  startJob(machine, { hidden = false, job = this.addJob(), ...spec } = {}) {
    job.spec = { ...job.spec, ...spec, flagFalseMs: hidden ? [[0, Infinity]] : [] };
    this.world.github.start(job, machine.runner);
    return job;
  }

  record(job, { ageMs = 30_000, receives = 1, body, ...fields } = {}) {
    const [repositoryOwner, repositoryName] = job.spec.repository.split('/');
    const message = {
      id: job.id,
      eventType: 'workflow_job',
      repositoryOwner,
      repositoryName,
      repoOwnerType: 'Organization',
    };
    return {
      messageId: `m-${this.world.nextId()}`,
      body:
        body ?? JSON.stringify({ ...message, installationId: 0, queueId: BUILD_QUEUE, labels: job.labels, ...fields }),
      attributes: { SentTimestamp: `${this.now() - ageMs}`, ApproximateReceiveCount: `${receives}` },
    };
  }

  /** Empties a queue and returns its messages as records. */
  takeMessages(queue) {
    const { messages } = this.world.queues.get(queue === 'build' ? BUILD_QUEUE : RETRY_QUEUE);
    const taken = [...messages.values()].map(({ id, body, sentAt, visibleAt }) => ({
      messageId: id,
      body,
      attributes: { SentTimestamp: `${sentAt}`, ApproximateReceiveCount: '1' },
      delaySeconds: (visibleAt - sentAt) / 1000,
    }));
    messages.clear();
    return taken;
  }

  sweep = (timeoutMs) => this.#invoke('scaleDownHandler', {}, timeoutMs);
  scaleUp = (Records, timeoutMs = 30_000) => this.#invoke('scaleUpHandler', { Records }, timeoutMs);
  retry = (Records) => this.#invoke('jobRetryCheck', { Records }, 30_000);
  adjustPool = (event) => this.#invoke('adjustPool', event);
  keepHouse = () => this.#invoke('ssmHousekeeper', {});
  instanceEvent = (event) => this.#invoke('instanceEventHandler', event);
  reconcile = () => this.#invoke('reconcileHandler', {});

  /** Sweeps, and returns one instance's reason code. */
  async reasonFor(machine) {
    return (await this.sweep()).decisions.find(({ instance }) => instance.id === machine.id)?.reason;
  }

  async #invoke(handler, event, timeoutMs = 60_000) {
    if (!this.#containers.has(handler)) this.#containers.set(handler, this.#start(handler));
    const { clock } = this.world;
    const { detailed, census, failure, result } = await clock.finish(
      this.#containers.get(handler)(event, new Deadline(clock, timeoutMs)),
    );
    return { ...result, decisions: detailed, census: census?.counts, failure };
  }

  #start(handler) {
    const { world } = this;
    // With no window, a test that is about something else needs only one sweep to see a removal.
    const base = { ENABLE_METRICS: 'true', SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' };
    const environment = simulatedEnvironment(base, this.settings);
    const settings = readSettings(handler, { ...environment, LEDGER_TABLE: this.settings.LEDGER_TABLE });
    const connection = world.network.connect({ handler, crashed: false });
    const ports = world.ports(connection, settings);
    this.patch(ports);
    const write = (level) => (message, fields) => this.logs.push({ level, message, ...fields });
    const log = { debug: write('debug'), info: write('info'), warn: write('warn'), error: write('error') };
    const metrics = { publish: (counts) => Object.assign(this.metrics, counts) };
    return startHandler(
      handler,
      { ...ports, clock: world.clock, random: world.random.next, log, metrics },
      settings,
      settings.ledgerTable && ledgerTable(world.table, connection),
    );
  }
}

export const isUp = (machine) => machine.endedAt === undefined;
export const reasonsOf = ({ decisions }) => decisions.map(({ reason }) => reason).sort();
export const keptIds = ({ batchItemFailures }) => batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
