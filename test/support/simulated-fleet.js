import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { simulatedEnvironment } from '../../src/simulator/settings.js';
import { BUILD_QUEUE, RETRY_QUEUE } from '../../src/simulator/world/world.js';
import { Harness } from '../../src/testing/harness.js';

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

/** The harness, with the fixtures and probes that our own tests need. It starts on a Wednesday morning. */
export class SimulatedFleet extends Harness {
  logs = [];
  metrics = {};
  calls = [];
  #hooks = [];
  #containers = new Map();

  constructor(settings = {}, options = {}) {
    super({ startAt: Date.parse('2027-01-13T10:05:20Z'), repository: 'acme/api', ...options });
    this.settings = settings;
    this.world.network.intercept = (call) => {
      this.calls.push(call);
      return this.#hooks.map((hook) => hook(call)).find((result) => result instanceof Failure);
    };
  }

  ago = (ms) => new Date(this.now() - ms).toISOString();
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
    return this.queueJob({ durationMs: 4 * 86_400_000, zombie: true, ...spec }, ageMs);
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
    const { messages } = this.queues[queue];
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
  webhook = (request) => this.#invoke('webhookHandler', request, 10_000);
  bake = () => this.#invoke('bakeHandler', {});
  reconcile = () => this.#invoke('reconcileHandler', {});

  /** Sweeps, and returns one instance's reason code. */
  async reasonFor(machine) {
    return (await this.sweep()).decisions.find(({ instance }) => instance.id === machine.id)?.reason;
  }

  async #invoke(handler, event, timeoutMs = 60_000) {
    if (!this.#containers.has(handler)) this.#containers.set(handler, this.#start(handler));
    const { clock } = this.world;
    const { detailed, census, failure, result } = await this.run(
      this.#containers.get(handler)(event, new Deadline(clock, timeoutMs)),
    );
    return { ...result, decisions: detailed, census: census?.counts, failure };
  }

  #start(handler) {
    // With no window, a test that is about something else needs only one sweep to see a removal.
    const base = { ENABLE_METRICS: 'true', SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' };
    const environment = { ...simulatedEnvironment(base, this.settings), LEDGER_TABLE: this.settings.LEDGER_TABLE };
    const write = (level) => (message, fields) => this.logs.push({ level, message, ...fields });
    const log = { debug: write('debug'), info: write('info'), warn: write('warn'), error: write('error') };
    const metrics = { publish: (counts) => Object.assign(this.metrics, counts) };
    return this.startContainer(handler, environment, { log, metrics });
  }
}

export const isUp = (machine) => machine.endedAt === undefined;
export const reasonsOf = ({ decisions }) => decisions.map(({ reason }) => reason).sort();
export const keptIds = ({ batchItemFailures }) => batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
