import type { QueueEvent } from '../fleet/dispatch.js';
import type { Services } from '../fleet/ports.js';
import { createHousekeeper } from '../housekeeper/housekeeper.js';
import { createJobRetry } from '../job-retry/job-retry.js';
import { createPool } from '../pool/pool.js';
import { createReconcile } from '../reconcile/reconcile.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Logger } from '../runtime/runtime.js';
import { createScaleDown, type SweepReport } from '../scale-down/scale-down.js';
import { createScaleUp } from '../scale-up/scale-up.js';
import {
  HANDLER_SETTINGS,
  type CommonSettings,
  type HandlerName,
  type ScaleDownSettings,
} from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import { createWebhook } from '../webhook/webhook.js';
import { SimulatedLambda } from './lambda.js';
import { DEFAULT_SWEEP_EVERY_MS, type Setup } from './scenario.js';
import { simulatedEnvironment } from './settings.js';
import type { Queue } from './world/queue.js';
import { BUILD_QUEUE, RETRY_QUEUE, type World } from './world/world.js';

const RECONCILE_EVERY_MS = 5 * MINUTE_MS;
const POOL_EVERY_MS = 5 * MINUTE_MS;
/** A real poller would cycle a long backlog without a rest, which changes nothing and would take minutes to simulate. */
const LONG_BACKLOG = 100;
const BACKLOG_REST_MS = 5 * SECOND_MS;

export interface Deployment {
  scaleDown: SimulatedLambda<ScaleDownSettings, undefined, SweepReport>;
  scaleDownSettings: ScaleDownSettings;
  keepHouse(): Promise<unknown>;
  stopSchedules(): void;
}

const scheduled =
  <Settings, Report>(create: (services: Services, settings: Settings) => (deadline: Deadline) => Promise<Report>) =>
  (services: Services, settings: Settings) => {
    const run = create(services, settings);
    return (_: undefined, deadline: Deadline) => run(deadline);
  };

/** Runs the real use cases in the world, on the triggers that Terraform gives them. Throws a `SettingsError`. */
export function deploy(
  world: World,
  setup: Setup,
  layers: { scenario: Environment; user: Environment },
  loggerFor: (handler: HandlerName) => Logger,
  onBug: (error: unknown) => void,
): Deployment {
  const { clock, faults, random } = world;
  const environmentWith = (extra: Environment = {}) =>
    simulatedEnvironment(layers.scenario, setup.settings ?? {}, extra, layers.user);
  const environment = environmentWith();
  const lambda = <Settings extends CommonSettings, Event, Report>(
    handler: HandlerName,
    settings: Settings,
    create: (services: Services, settings: Settings) => (event: Event, deadline: Deadline) => Promise<Report>,
  ) => new SimulatedLambda(world, handler, settings, create, loggerFor(handler));

  let stopped = false;
  function every(intervalMs: number, invoke: () => Promise<unknown>, until = Infinity): void {
    const fire = () => void invoke().catch(onBug);
    const tick = () => {
      if (stopped || clock.now() > until) return;
      clock.after(intervalMs, tick);
      fire();
      if (faults.strikes('overlap')) clock.after(random.between(0, 2 * SECOND_MS), fire);
    };
    clock.after(0, tick);
  }

  /** An event source mapping with a concurrency of one. `handle` resolves to the messages to keep. */
  function consume(queue: Queue, handle: (event: QueueEvent) => Promise<string[] | undefined>): void {
    let consumers = 0;
    async function drain(): Promise<void> {
      consumers += 1;
      for (let Records; (Records = queue.receive()).length > 0;) {
        const kept = await handle({ Records });
        for (const { messageId } of Records) if (kept?.includes(messageId) === false) queue.acknowledge(messageId);
        if (kept?.length === Records.length && queue.messages.size > LONG_BACKLOG) await clock.sleep(BACKLOG_REST_MS);
      }
      consumers -= 1;
    }
    queue.onVisible = () => {
      if (!stopped && (consumers === 0 || faults.strikes('overlap'))) drain().catch(onBug);
    };
  }

  const scaleUpSettings = HANDLER_SETTINGS.scaleUpHandler.read(environment);
  const scaleDownSettings = HANDLER_SETTINGS.scaleDownHandler.read(environmentWith(setup.scaleDownSettings));
  const { runnerNamePrefix, runnerGroup, amiParameter, jobRetry: retryConfig } = scaleUpSettings;
  world.ec2.namePrefix = runnerNamePrefix;
  world.github.runnerGroups = [runnerGroup];
  if (amiParameter) world.configuration.set(amiParameter, 'ami-simulated');
  if (retryConfig.queueUrl) retryConfig.queueUrl = RETRY_QUEUE;

  const scaleUp = lambda('scaleUpHandler', scaleUpSettings, createScaleUp);
  consume(world.queues.get(BUILD_QUEUE)!, async (event) =>
    (await scaleUp.invoke(event))?.batchItemFailures.map((item) => item.itemIdentifier),
  );

  const jobRetry = lambda('jobRetryCheck', HANDLER_SETTINGS.jobRetryCheck.read(environment), createJobRetry);
  consume(world.queues.get(RETRY_QUEUE)!, async (event) => {
    const report = await jobRetry.invoke(event);
    return report && !report.failure ? [] : undefined;
  });

  const webhook = lambda('webhookHandler', HANDLER_SETTINGS.webhookHandler.read(environment), createWebhook);
  world.webhooks.receiver = async (request) => (await webhook.invoke(request).catch(onBug))?.statusCode ?? 502;
  world.github.announce = (job) => {
    if (job.status === 'queued' || setup.jobEvents !== false) world.webhooks.announce(job);
  };

  const scaleDown = lambda('scaleDownHandler', scaleDownSettings, scheduled(createScaleDown));
  every(setup.sweepEveryMs ?? DEFAULT_SWEEP_EVERY_MS, () => scaleDown.invoke(undefined));

  if (scaleUpSettings.reconcilerEnabled) {
    const reconcile = lambda(
      'reconcileHandler',
      HANDLER_SETTINGS.reconcileHandler.read(environment),
      scheduled(createReconcile),
    );
    every(RECONCILE_EVERY_MS, () => reconcile.invoke(undefined));
  }

  const { poolSize } = setup;
  if (poolSize) {
    const pool = lambda('adjustPool', HANDLER_SETTINGS.adjustPool.read(environment), createPool);
    every(
      POOL_EVERY_MS,
      () => pool.invoke({ poolSize }),
      world.startAt + setup.jobs.reduce((last, job) => Math.max(last, job.atMs), 0),
    );
  }

  const housekeeper = lambda(
    'ssmHousekeeper',
    HANDLER_SETTINGS.ssmHousekeeper.read(environment),
    scheduled(createHousekeeper),
  );
  return {
    scaleDown,
    scaleDownSettings,
    keepHouse: () => housekeeper.invoke(undefined),
    stopSchedules: () => (stopped = true),
  };
}
