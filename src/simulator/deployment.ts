import { ownerFor } from '../fleet/owner.js';
import type { WrittenReport } from '../report/reporter.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { attempt } from '../runtime/failure.js';
import { NO_METRICS, SILENT_LOGGER } from '../runtime/runtime.js';
import type { LaunchSettings } from '../settings/handlers.js';
import type { Environment } from '../settings/parse.js';
import { readSettings, type HandlerName, type SettingsFor } from '../wiring/handlers.js';
import { startHandler } from '../wiring/start.js';
import { BAKE_SETTINGS, deployBaking } from './baking.js';
import type { Configuration, DeployedPool } from './checkers/simulation.js';
import { sendInstanceEvents } from './instance-events.js';
import { SimulatedLambda } from './lambda.js';
import { DEFAULT_SWEEP_EVERY_MS, type Setup } from './scenario.js';
import { poolsOf, poolEnvironment, SET_NAME, type SimulatedPool } from './settings.js';
import { TERRAFORM_MODULES } from './terraform.js';
import { POLLERS, Triggers } from './triggers.js';
import { warmPoolSchedule } from './warm-pool.js';
import type { Invocation } from './world/truth.js';
import type { World } from './world/world.js';

const SERVE_ALL_POOLS: HandlerName[] = [
  'webhookHandler',
  'reconcileHandler',
  'instanceEventHandler',
  'scaleSetHandler',
  'removedPoolsHandler',
];

/** Parameter Store's writes a second, for a whole account, unless it pays for more. */
const STANDARD_SSM_WRITES = 3;

export interface Deployment extends Configuration {
  isSweeping(): boolean;
  keepHouse(): Promise<unknown>;
  stopTriggers(): void;
}

export interface DeployOptions {
  /** The scenario's settings, which lie under the setup's, and the user's, which lie on top. */
  layers: { scenario: Environment; user: Environment };
  ledger: boolean;
  onReport: (handler: HandlerName, report: WrittenReport) => void;
  onBug: (error: unknown) => void;
}

/** Runs the real use cases in the world, on the triggers that Terraform gives them. Throws a `SettingsError`. */
export function deploy(world: World, setup: Setup, options: DeployOptions): Deployment {
  const { layers, ledger, onReport, onBug } = options;
  const { sweepEveryMs = DEFAULT_SWEEP_EVERY_MS, reconcileEveryMs = 5 * MINUTE_MS } = setup;
  const module = TERRAFORM_MODULES[setup.module ?? 'ours'];
  const { scaleUpConcurrency = ledger ? module.scaleUpConcurrency : 1 } = setup;
  const triggers = new Triggers(world, onBug);
  const pools = poolsOf(setup);
  const warmSchedule = warmPoolSchedule(setup);
  const sweeps: Set<Invocation>[] = [];
  const baking = ledger ? setup.baking : undefined;
  /** The settings of the default pool's functions that launch. */
  const launchers: LaunchSettings[] = [];

  function settingsOf<Name extends HandlerName>(
    handler: Name,
    pool = pools[0]!,
    overrides?: Environment,
  ): SettingsFor<Name> {
    const own = handler === 'scaleDownHandler' ? setup.scaleDownSettings : undefined;
    // Only the first pool has a warm pool, and there are no standbys without a table.
    const implied = warmSchedule?.hasStandby && ledger && pool === pools[0] ? { ENABLE_STANDBY: 'true' } : {};
    const chosen = [
      module.environment,
      implied,
      baking && pool === pools[0] ? BAKE_SETTINGS : {},
      layers.scenario,
      setup.settings ?? {},
      pool.settings ?? {},
      own ?? {},
      layers.user,
    ];
    const environment = poolEnvironment(chosen, { pool, pools, ledger });
    return readSettings(handler, { ...environment, ...overrides });
  }

  function lambda<Name extends HandlerName>(handler: Name, settings = settingsOf(handler)) {
    const runtime = { clock: world.clock, random: world.random.next, log: SILENT_LOGGER, metrics: NO_METRICS };
    const sideBySide = handler === 'scaleUpHandler' && scaleUpConcurrency > 1;
    return new SimulatedLambda(world, {
      handler,
      environment: SERVE_ALL_POOLS.includes(handler) ? undefined : settings.environment,
      timeoutMs: module.timeoutMs(handler, handler === 'scaleDownHandler' ? sweepEveryMs : reconcileEveryMs),
      reservedConcurrency: module.serial.includes(handler) && !sideBySide ? 1 : Infinity,
      pacing: settings,
      start: (ports, table) =>
        startHandler(handler, { ...ports, ...runtime }, settings, settings.ledgerTable ? table : undefined),
      onEnd(invocation, report) {
        if (report) onReport(handler, report);
        if (handler === 'scaleDownHandler') world.observer.sweepEnded?.(invocation, !!report && !report.failure);
      },
    });
  }

  function deployPool(pool: SimulatedPool): DeployedPool {
    const builds = world.addQueue(pool.queueUrl, {
      ...module.buildQueue,
      delayMs: setup.buildQueueDelayMs,
      jitterMs: SECOND_MS,
    });
    const retries = world.addQueue(pool.retryQueueUrl, { ...module.retryQueue, jitterMs: SECOND_MS });
    const settings = settingsOf('scaleUpHandler', pool);
    world.ec2.namePrefix = settings.runnerNamePrefix;
    world.github.runnerGroups = [settings.runnerGroup];
    if (settings.amiParameter) world.configuration.set(settings.amiParameter, 'ami-simulated');
    settings.earlyReturnQueueUrl = module.returnsEarly ? pool.queueUrl : undefined;
    if (settings.jobRetry.queueUrl) settings.jobRetry.queueUrl = pool.retryQueueUrl;

    if (pool === pools[0]) launchers.push(settings);
    const scaleUp = lambda('scaleUpHandler', settings);
    triggers.poll(builds, scaleUpConcurrency > 1 ? scaleUpConcurrency : POLLERS, scaleUp, (report) =>
      report?.result.batchItemFailures.map((item) => item.itemIdentifier),
    );

    const jobRetry = lambda('jobRetryCheck', settingsOf('jobRetryCheck', pool));
    triggers.poll(retries, POLLERS, jobRetry, (report) => (report && !report.failure ? [] : undefined));

    const scaleDown = lambda('scaleDownHandler', settingsOf('scaleDownHandler', pool));
    sweeps.push(scaleDown.active);
    triggers.schedule(sweepEveryMs, scaleDown, undefined);

    world.network.limit('PutParameter', Math.max(STANDARD_SSM_WRITES, settings.ssmWritesPerSecond));
    return {
      ...pool,
      maximumCount: settings.maximumCount,
      ownerFor: (repository) => ownerFor(repository, settings.scope).name,
    };
  }

  const deployedPools = pools.map(deployPool);

  const webhook = lambda('webhookHandler');
  world.webhooks.receiver = async (request, queued) =>
    (await webhook.invoke(request, queued && [queued]).catch(onBug))?.result.statusCode ?? 502;
  const hasWebhook = pools.some(({ scaleSet }) => !scaleSet);
  world.github.announce = (job) => {
    if (!hasWebhook) return;
    if (job.status === 'queued' || setup.jobEvents !== false) world.webhooks.announce(job);
  };

  const { reconciler: reconcilerEnabled = true } = setup;
  if (reconcilerEnabled) {
    const reconcile = lambda('reconcileHandler');
    triggers.schedule(reconcileEveryMs, reconcile, undefined);
  }

  if (setup.scaleSet) {
    world.scaleSets.names.add(SET_NAME);
    world.scaleSets.mustAcquire = setup.scaleSet.mustAcquire ?? false;
    triggers.schedule(MINUTE_MS, lambda('scaleSetHandler'), undefined);
  }

  if (setup.instanceEvents) {
    const environments = pools.map(({ environment }) => environment);
    const handler = lambda('instanceEventHandler', { ...settingsOf('instanceEventHandler'), environments });
    // It throws when EC2 fails. Lambda would try the event again, and leaving that out is the harder test.
    sendInstanceEvents(world, (event) => void attempt(handler.invoke(event)).catch(onBug));
  }

  if (warmSchedule) {
    const settings = settingsOf('adjustPool');
    launchers.push(settings);
    const warmPool = lambda('adjustPool', settings);
    const target = {
      isThrottled: () => warmPool.isThrottled(),
      invoke: () => warmPool.invoke(warmSchedule.eventAt(world.clock.now())),
    };
    triggers.schedule(warmSchedule.periodMs, target, undefined, warmSchedule.until);
  }

  if (baking) {
    const bake = settingsOf('bakeHandler');
    const removedPools = settingsOf('removedPoolsHandler', pools[0], {
      PARAMETER_RUNNER_POOLS_NAME: '/simulated/pools',
    });
    deployBaking(world, baking, { bake, removedPools, launchers });
    triggers.schedule(MINUTE_MS, lambda('bakeHandler', bake), undefined, world.startAt + baking.untilMs);
    // Terraform runs it every minute. It has work only at the end, so this spares the campaign's time.
    triggers.schedule(5 * MINUTE_MS, lambda('removedPoolsHandler', removedPools), undefined);
  }

  const sweep = settingsOf('scaleDownHandler');
  const housekeeper = lambda('ssmHousekeeper');
  return {
    ledger,
    reconciler: reconcilerEnabled,
    bakesUntil: baking && world.startAt + baking.untilMs,
    pools: deployedPools,
    removal: {
      sweepEveryMs,
      windowMs: sweep.windowMs,
      bootTimeMs: sweep.bootTimeMs,
      minimumRunningTimeMs: sweep.minimumRunningTimeMs,
      hungGraceMs: sweep.hungGraceMs,
      scanMaxRequests: sweep.scanMaxRequests,
      isCapped: !!sweep.maxTerminations,
    },
    warmOwner: warmSchedule ? settingsOf('adjustPool').owner.name : '',
    warmSizeAt: (at) => warmSchedule?.eventAt(Math.max(at, world.startAt)).poolSize ?? 0,
    isSweeping: () => sweeps.some((active) => active.size > 0),
    keepHouse: () => housekeeper.invoke(undefined),
    stopTriggers: () => triggers.stop(),
  };
}
