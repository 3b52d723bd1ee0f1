// The public view of the harness. It shows none of the simulator's types, which are free to change.
import { ownerFor, parseOwner } from '../fleet/owner.js';
import { scopeFields } from '../settings/pools.js';
import type { QueueEvent } from '../fleet/dispatch.js';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import { NO_METRICS, SILENT_LOGGER } from '../runtime/runtime.js';
import { simulatedEnvironment } from '../simulator/settings.js';
import { FLEET_LABELS } from '../simulator/world/github.js';
import type { Queue } from '../simulator/world/queue.js';
import type { TrueInstance, TrueJob } from '../simulator/world/truth.js';
import { BUILD_QUEUE } from '../simulator/world/world.js';
import { createHandlers, type HandlerDecision, type InvocationContext } from '../wiring/control-plane.js';
import { HANDLER_NAMES, readSettings, type HandlerName } from '../wiring/handlers.js';
import { Harness } from './harness.js';
import type { TestFleet, TestFleetOptions, TestHandlers, TestInstance, TestJob } from './types.js';

const DEFAULT_START = Date.UTC(2026, 0, 5, 12);
const DEFAULT_REPOSITORY = 'acme/app';
const DEFAULT_CONTEXT: InvocationContext = { getRemainingTimeInMillis: () => MINUTE_MS };

/** Creates an empty fleet. The same calls always give the same results. It throws a `SettingsError` for bad settings. */
export function createTestFleet(options: TestFleetOptions = {}): TestFleet {
  const { settings = {}, startAt = DEFAULT_START, logger = SILENT_LOGGER } = options;
  const launch = readSettings('scaleUpHandler', simulatedEnvironment(settings));
  const harness = new Harness({
    startAt: checkMs('startAt', startAt.valueOf()),
    repository: DEFAULT_REPOSITORY,
    retryQueueUrl: launch.jobRetry.queueUrl,
  });
  const { world, queues } = harness;
  const { clock, ec2, github, webhooks } = world;

  const { runnerLabels } = launch;
  const labels = [...new Set([...FLEET_LABELS, ...(runnerLabels ?? [])])];
  const pool = { key: 'default', queueUrl: BUILD_QUEUE, environment: launch.environment, ...scopeFields(launch.scope) };
  const pools = [{ ...pool, labelMatchers: [labels], exactMatch: true, enableDynamicLabels: true }];
  const environment = simulatedEnvironment(settings, {
    RUNNER_LABELS: labels.join(','),
    RUNNER_POOLS: JSON.stringify(pools),
  });

  ec2.namePrefix = launch.runnerNamePrefix;
  github.runnerGroups = [launch.runnerGroup];
  if (launch.amiParameter) world.configuration.set(launch.amiParameter, 'ami-simulated');

  const decisions: HandlerDecision[] = [];
  const onDecision = (decision: HandlerDecision) => decisions.push(decision);
  const plane = createHandlers(
    { settings: environment, clock, logger, metrics: NO_METRICS, onDecision },
    async (handler, runtime) => harness.startContainer(handler, environment, runtime),
  );
  webhooks.receiver = async (request) => (await plane.webhookHandler(request, DEFAULT_CONTEXT)).statusCode;
  github.announce = (job) => webhooks.announce(job);

  const queueOf: Partial<Record<HandlerName, Queue>> = { scaleUpHandler: queues.build, jobRetryCheck: queues.retry };
  const handlerNamed =
    (name: HandlerName) =>
    async (event: unknown, context = DEFAULT_CONTEXT) => {
      const result = await harness.run<object>(plane[name](event as never, context));
      const queue = queueOf[name];
      if (queue) acknowledge(queue, event as QueueEvent, result);
      return result;
    };

  return {
    handlers: Object.fromEntries(HANDLER_NAMES.map((name) => [name, handlerNamed(name)])) as TestHandlers,
    clock: { now: harness.now, advance: async (ms) => harness.advance(checkMs('ms', ms)) },
    decisions,
    get instances() {
      return [...ec2.instances.values()].map(viewOfInstance);
    },

    addInstance({ owner, ageMs = HOUR_MS, tags, runner = true } = {}) {
      owner ??= ownerFor(DEFAULT_REPOSITORY, launch.scope).name;
      if (parseOwner(owner)?.type === 'Repo') github.repositories.add(owner);
      const instance = world.addInstance(owner, checkMs('ageMs', ageMs), tags);
      if (runner) ec2.bringOnline(instance, github.register(owner, ec2.namePrefix + instance.id, labels, false));
      return viewOfInstance(instance);
    },

    queueJob({ repository, labels: extraLabels, durationMs = 5 * MINUTE_MS, reportedIdleMs = 0 } = {}) {
      const job = harness.queueJob({
        repository,
        labels: extraLabels,
        durationMs: checkMs('durationMs', durationMs),
        flagFalseMs: [[0, checkMs('reportedIdleMs', reportedIdleMs)]],
      });
      return viewOfJob(job, () => github.end(job, 'cancelled'));
    },

    receiveDispatches: () => ({ Records: queues.build.receive() }),
    receiveRetries: () => ({ Records: queues.retry.receive() }),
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
