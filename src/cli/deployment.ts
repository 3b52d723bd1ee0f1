import { openSession, type AwsSession } from '../aws/session.js';
import { systemClock } from '../runtime/clock.js';
import { NO_METRICS, SILENT_LOGGER, type Runtime } from '../runtime/runtime.js';
import { deployedSource, localSource, type SettingsSource, type SourceOptions } from './settings/source.js';
import type { Terminal } from './terminal.js';

/** The commands present outcomes themselves, so the handlers' log and metrics go nowhere. */
export const SILENT_RUNTIME: Runtime = {
  clock: systemClock,
  random: Math.random,
  log: SILENT_LOGGER,
  metrics: NO_METRICS,
};

export interface Deployment {
  source: SettingsSource;
  /** On demand, so that a mistake in local settings is reported without credentials. */
  session(): Promise<AwsSession>;
}

export async function findDeployment(options: SourceOptions, terminal: Terminal): Promise<Deployment> {
  const regionInArn = /^arn:[\w-]+:lambda:([\w-]+):/.exec(options.function ?? '')?.[1];
  let opened: Promise<AwsSession> | undefined;
  const session = () => (opened ??= openSession({ region: options.region ?? regionInArn, profile: options.profile }));
  if (options.function === undefined) return { session, source: localSource(options.envFile, terminal.environment) };
  terminal.progress(`Reading the settings of ${options.function}...`);
  return { session, source: await deployedSource(options.function, await session()) };
}
