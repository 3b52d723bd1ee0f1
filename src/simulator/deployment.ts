import type { QueueEvent } from '../fleet/dispatch.js';
import type { WrittenReport } from '../report/reporter.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { ScaleDownSettings } from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import { readSettings, type HandlerName } from '../wiring/handlers.js';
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
  scaleDown: SimulatedLambda<'scaleDownHandler'>;
  scaleDownSettings: ScaleDownSettings;
  keepHouse(): Promise<unknown>;
  stopSchedules(): void;
}

/** Runs the real use cases in the world, on the triggers that Terraform gives them. Throws a `SettingsError`. */
export function deploy(
  world: World,
  setup: Setup,
  layers: { scenario: Environment; user: Environment },
  onReport: (handler: HandlerName, report: WrittenReport) => void,
  onBug: (error: unknown) => void,
): Deployment {
  const { clock, faults, random } = world;
  const environmentWith = (extra: Environment = {}) =>
    simulatedEnvironment(layers.scenario, setup.settings ?? {}, extra, layers.user);
  const environment = environmentWith();
  const lambda = <Name extends HandlerName>(name: Name, settings = readSettings(name, environment)) =>
    new SimulatedLambda(world, name, settings, (report) => onReport(name, report));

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

  const scaleUpSettings = readSettings('scaleUpHandler', environment);
  const scaleDownSettings = readSettings('scaleDownHandler', environmentWith(setup.scaleDownSettings));
  const { runnerNamePrefix, runnerGroup, amiParameter, jobRetry: retryConfig } = scaleUpSettings;
  world.ec2.namePrefix = runnerNamePrefix;
  world.github.runnerGroups = [runnerGroup];
  if (amiParameter) world.configuration.set(amiParameter, 'ami-simulated');
  if (retryConfig.queueUrl) retryConfig.queueUrl = RETRY_QUEUE;

  const scaleUp = lambda('scaleUpHandler', scaleUpSettings);
  consume(world.queues.get(BUILD_QUEUE)!, async (event) =>
    (await scaleUp.invoke(event))?.result.batchItemFailures.map((item) => item.itemIdentifier),
  );

  const jobRetry = lambda('jobRetryCheck');
  consume(world.queues.get(RETRY_QUEUE)!, async (event) => {
    const report = await jobRetry.invoke(event);
    return report && !report.failure ? [] : undefined;
  });

  const webhook = lambda('webhookHandler');
  world.webhooks.receiver = async (request) => (await webhook.invoke(request).catch(onBug))?.result.statusCode ?? 502;
  world.github.announce = (job) => {
    if (job.status === 'queued' || setup.jobEvents !== false) world.webhooks.announce(job);
  };

  const scaleDown = lambda('scaleDownHandler', scaleDownSettings);
  every(setup.sweepEveryMs ?? DEFAULT_SWEEP_EVERY_MS, () => scaleDown.invoke(undefined));

  if (scaleUpSettings.reconcilerEnabled) {
    const reconcile = lambda('reconcileHandler');
    every(RECONCILE_EVERY_MS, () => reconcile.invoke(undefined));
  }

  const { poolSize } = setup;
  if (poolSize) {
    const pool = lambda('adjustPool');
    every(
      POOL_EVERY_MS,
      () => pool.invoke({ poolSize }),
      world.startAt + setup.jobs.reduce((last, job) => Math.max(last, job.atMs), 0),
    );
  }

  const housekeeper = lambda('ssmHousekeeper');
  return {
    scaleDown,
    scaleDownSettings,
    keepHouse: () => housekeeper.invoke(undefined),
    stopSchedules: () => (stopped = true),
  };
}
