// What the commands know about a deployment, however it was selected. `findDeployment` makes one.
import type { DeployedFunction } from '../../aws/lambda.js';
import type { AwsSession } from '../../aws/session.js';
import type { Pool } from '../../fleet/pools.js';
import type { RemovedPool } from '../../observe/removed-pools.js';
import { systemClock } from '../../runtime/clock.js';
import { NO_METRICS, SILENT_LOGGER, type Runtime } from '../../runtime/runtime.js';
import { valueIn } from '../../settings/parse.js';
import { common } from '../../settings/variables.js';
import { HANDLERS, readSettings, type HandlerName, type SettingsFor } from '../../wiring/handlers.js';
import type { Caveat, SettingsSource } from '../settings/source.js';

/** The commands present outcomes themselves, so the handlers' log and metrics go nowhere. */
export const SILENT_RUNTIME: Runtime = {
  clock: systemClock,
  random: Math.random,
  log: SILENT_LOGGER,
  metrics: NO_METRICS,
};

/** One handler with its settings. `source.deployed` is its Lambda function, unless the settings are local. */
export interface ConfiguredHandler {
  name: HandlerName;
  source: SettingsSource;
}

export interface DeployedPool {
  /** Its key in `runner_config` or `multi_runner_config`. A deployment without keys uses the environment. */
  key: string;
  /** The `ghr:environment` of its instances. */
  environment: string;
  /** Its entry in our routing table. A pool behind the incumbent's webhook has none. */
  route?: Pool;
  /** It has been removed from the deployment, and so has no handlers of its own. */
  removed?: RemovedPool;
  handlers: ConfiguredHandler[];
}

export interface Deployment {
  /** The prefix, or the `ENVIRONMENT` of the settings that were given. */
  name: string;
  /** Where the settings came from, to follow the words "Settings from". */
  description: string;
  /** True for `--prefix`. Otherwise only the handlers of one function, file or shell are known. */
  isWhole: boolean;
  /** In the order of their keys. */
  pools: DeployedPool[];
  /** The pools that it once had, which may still have instances. */
  removedPools: DeployedPool[];
  /** The handlers that serve all pools, such as the webhook and the reconciler. */
  shared: ConfiguredHandler[];
  /** The incumbent's own webhook function, which does not run our zip. */
  incumbentWebhook?: DeployedFunction;
  ledgerTable: string | undefined;
  /** Why the deployment may have more parts than these. Each handler's `source` has caveats of its own. */
  caveats: Caveat[];
  /** Opens the session on first use, so that a mistake in local settings is reported without credentials. */
  session(): Promise<AwsSession>;
}

const POOL_HANDLERS: readonly string[] = [
  'scaleUpHandler',
  'scaleDownHandler',
  'adjustPool',
  'jobRetryCheck',
  'ssmHousekeeper',
  'bakeHandler',
] satisfies HandlerName[];

export const servesOnePool = (handler: string): boolean => POOL_HANDLERS.includes(handler);

export const isHandlerName = (name: string): name is HandlerName => Object.hasOwn(HANDLERS, name);

export const allHandlers = ({ shared, pools }: Pick<Deployment, 'shared' | 'pools'>): ConfiguredHandler[] => [
  ...shared,
  ...pools.flatMap((pool) => pool.handlers),
];

const isDryRun = ({ source }: ConfiguredHandler) => valueIn(source.environment, common.dryRun) === true;

/** Where a dry run is on trial beside the live function, this is the live one. */
export function handlerNamed(handlers: ConfiguredHandler[], name: HandlerName): ConfiguredHandler | undefined {
  const named = handlers.filter((handler) => handler.name === name);
  return named.find((handler) => !isDryRun(handler)) ?? named[0];
}

/** Returns undefined if no such handler is among them, and throws a `SettingsError` if its settings are invalid. */
export function settingsOf<Name extends HandlerName>(
  handlers: ConfiguredHandler[],
  name: Name,
): SettingsFor<Name> | undefined {
  const handler = handlerNamed(handlers, name);
  return handler && readSettings(name, handler.source.environment);
}

/** The settings of the first pool's scale-down, which name the App too. Without a scale-down, any handler's. */
export function sweepSource(deployment: Deployment): SettingsSource {
  const handlers = allHandlers(deployment);
  return (handlerNamed(handlers, 'scaleDownHandler') ?? handlers[0]!).source;
}
