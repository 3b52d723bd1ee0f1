// The adapter between the test fleet and the simulator's world. No other file in this folder imports the simulator.
import type { QueueEvent } from '../fleet/dispatch.js';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import { NO_METRICS, SILENT_LOGGER } from '../runtime/runtime.js';
import { simulatedEnvironment } from '../simulator/settings.js';
import { TERRAFORM_MODULES } from '../simulator/terraform.js';
import { FLEET_LABELS } from '../simulator/world/github.js';
import type { Queue } from '../simulator/world/queue.js';
import type { TrueInstance, TrueJob } from '../simulator/world/truth.js';
import { BUILD_QUEUE, RETRY_QUEUE, World } from '../simulator/world/world.js';
import { createHandlers, type HandlerDecision, type InvocationContext } from '../wiring/control-plane.js';
import { HANDLER_NAMES, readSettings, type HandlerName } from '../wiring/handlers.js';
import { ledgerTable } from '../simulator/world/dynamodb.js';
import { startHandler } from '../wiring/start.js';
import { ClockDriver } from './clock-driver.js';
import type { TestFleet, TestFleetOptions, TestHandlers, TestInstance, TestJob } from './types.js';

const DEFAULT_START = Date.UTC(2026, 0, 5, 12);
const DEFAULT_ORGANIZATION = 'acme';
const DEFAULT_REPOSITORY = 'acme/app';
const DEFAULT_CONTEXT: InvocationContext = { getRemainingTimeInMillis: () => MINUTE_MS };

/** Creates an empty fleet. The same calls always give the same results. It throws a `SettingsError` for bad settings. */
export function createTestFleet(options: TestFleetOptions = {}): TestFleet {
  const { settings = {}, startAt = DEFAULT_START, logger = SILENT_LOGGER } = options;
  const world = new World({ seed: 1, startAt: checkMs('startAt', startAt.valueOf()) });
  const { clock, ec2, github, webhooks } = world;

  const launch = readSettings('scaleUpHandler', simulatedEnvironment(settings));
  const { organizationRunners, runnerLabels } = launch;
  const labels = [...new Set([...FLEET_LABELS, ...(runnerLabels ?? [])])];
  const pool = { key: 'default', queueUrl: BUILD_QUEUE, environment: launch.environment, organizationRunners };
  const pools = [{ ...pool, labelMatchers: [labels], exactMatch: true, enableDynamicLabels: true }];
  const environment = simulatedEnvironment(settings, {
    RUNNER_LABELS: labels.join(','),
    RUNNER_POOLS: JSON.stringify(pools),
  });

  ec2.namePrefix = launch.runnerNamePrefix;
  github.runnerGroups = [launch.runnerGroup];
  github.repositories.add(DEFAULT_REPOSITORY);
  if (launch.amiParameter) world.configuration.set(launch.amiParameter, 'ami-simulated');
  const dispatches = world.addQueue(BUILD_QUEUE, TERRAFORM_MODULES.stock.buildQueue);
  const retries = world.addQueue(launch.jobRetry.queueUrl ?? RETRY_QUEUE, TERRAFORM_MODULES.stock.retryQueue);

  const decisions: HandlerDecision[] = [];
  const onDecision = (decision: HandlerDecision) => decisions.push(decision);
  const plane = createHandlers(
    { settings: environment, clock, logger, metrics: NO_METRICS, onDecision },
    async (handler, runtime) => {
      const own = readSettings(handler, environment);
      const connection = world.network.connect({ handler, startedAt: clock.now(), crashed: false, overlapped: false });
      const table = own.ledgerTable ? ledgerTable(world.table, connection) : undefined;
      return startHandler(
        handler,
        { ...world.ports(connection, own), ...runtime, random: world.random.next },
        own,
        table,
      );
    },
  );
  webhooks.receiver = async (request) => (await plane.webhookHandler(request, DEFAULT_CONTEXT)).statusCode;
  github.announce = (job) => webhooks.announce(job);

  const driver = new ClockDriver(clock);
  const queueOf: Partial<Record<HandlerName, Queue>> = { scaleUpHandler: dispatches, jobRetryCheck: retries };
  const handlerNamed =
    (name: HandlerName) =>
    async (event: unknown, context = DEFAULT_CONTEXT) => {
      const result = await driver.run<object>(plane[name](event as never, context));
      const queue = queueOf[name];
      if (queue) acknowledge(queue, event as QueueEvent, result);
      return result;
    };

  return {
    handlers: Object.fromEntries(HANDLER_NAMES.map((name) => [name, handlerNamed(name)])) as TestHandlers,
    clock: { now: () => clock.now(), advance: async (ms) => driver.run(clock.sleep(checkMs('ms', ms))) },
    decisions,
    get instances() {
      return [...ec2.instances.values()].map(viewOfInstance);
    },

    addInstance({ owner, ageMs = HOUR_MS, tags, runner = true } = {}) {
      owner ??= organizationRunners ? DEFAULT_ORGANIZATION : DEFAULT_REPOSITORY;
      if (owner.includes('/')) github.repositories.add(owner);
      const instance = world.addInstance(owner, checkMs('ageMs', ageMs), tags);
      if (runner) ec2.bringOnline(instance, github.register(owner, ec2.namePrefix + instance.id, labels, false));
      return viewOfInstance(instance);
    },

    queueJob({
      repository = DEFAULT_REPOSITORY,
      labels: extraLabels,
      durationMs = 5 * MINUTE_MS,
      reportedIdleMs = 0,
    } = {}) {
      const job = github.queue({
        atMs: clock.now() - world.startAt,
        repository,
        labels: extraLabels,
        durationMs: checkMs('durationMs', durationMs),
        flagFalseMs: [[0, checkMs('reportedIdleMs', reportedIdleMs)]],
      });
      return viewOfJob(job, () => github.end(job, 'cancelled'));
    },

    receiveDispatches: () => ({ Records: dispatches.receive() }),
    receiveRetries: () => ({ Records: retries.receive() }),
  };
}

/** Deletes the messages that the handler did not fail, as Lambda does. */
function acknowledge(queue: Queue, event: QueueEvent, result: { batchItemFailures?: { itemIdentifier: string }[] }) {
  const failed = new Set(result.batchItemFailures?.map(({ itemIdentifier }) => itemIdentifier));
  for (const { messageId } of event.Records ?? []) if (!failed.has(messageId)) queue.acknowledge(messageId);
}

const viewOfInstance = (instance: TrueInstance): TestInstance => ({
  id: instance.id,
  get state() {
    return instance.endedAt === undefined ? 'running' : 'terminated';
  },
  get runner() {
    if (!instance.runner?.online) return 'none';
    return instance.runner.job ? 'busy' : 'idle';
  },
  get tags() {
    return { ...instance.tags };
  },
});

const viewOfJob = (job: TrueJob, cancel: () => void): TestJob => ({
  id: job.id,
  get status() {
    if (job.status !== 'completed') return job.status;
    return job.ending === 'lost' ? 'killed' : job.ending!;
  },
  get instanceId() {
    return job.instance?.id;
  },
  cancel,
});

/** A time that is not a number would put the clock's timers out of order, with no error. */
function checkMs(name: string, ms: number): number {
  if (Number.isFinite(ms) && ms >= 0) return ms;
  throw new RangeError(`${name} must be a number of milliseconds, 0 or more; got ${typeof ms} ${ms}`);
}
