// What the checks share.
import type { AwsSession } from '../../aws/session.js';
import type { Pool } from '../../fleet/pools.js';
import type { Services } from '../../fleet/ports.js';
import { MINUTE_MS, systemClock } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { Deadline } from '../../runtime/deadline.js';
import type { Clients } from '../../wiring/connect.js';
import type { HandlerName, SettingsFor } from '../../wiring/handlers.js';
import {
  handlerNamed,
  servesOnePool,
  type ConfiguredHandler,
  type DeployedPool,
  type Deployment,
} from '../deployment/deployment.js';
import type { Sources } from '../fleet/sources.js';
import type { Finding } from './finding.js';

/** A handler whose settings are valid. `label` is its function's name, if a whole deployment is being checked. */
export type ValidHandler<Name extends HandlerName = HandlerName> = {
  [Each in Name]: ConfiguredHandler & { name: Each; settings: SettingsFor<Each>; label: string | undefined };
}[Name];

export interface Examination {
  deployment: Deployment;
  /** There is at least one. */
  handlers: ValidHandler[];
  /** The routing table of the webhook or the reconciler. It is empty if there is none, or it cannot be read. */
  routes: Pool[];
  session: AwsSession;
  clients: Clients;
  aws: Services<'instances' | 'parameters' | 'queues'>;
  sources: Sources;
  /** `status` asks only whether the deployment works now. It leaves out what is slow, and advice about the set-up. */
  isQuick: boolean;
}

export const only = <Name extends HandlerName>(handlers: ValidHandler[], ...names: Name[]) =>
  handlers.filter(({ name }) => (names as HandlerName[]).includes(name)) as ValidHandler<Name>[];

export const labelled = (label: string | undefined, findings: Finding[]): Finding[] =>
  label === undefined ? findings : findings.map((finding) => ({ ...finding, functions: [label] }));

/** IAM and Lambda allow few requests a second. */
const HANDLERS_AT_ONCE = 3;

/** Runs a check on each handler, and notes on its findings which function they are about. */
export async function checkEach<Handler extends { label: string | undefined }>(
  handlers: Handler[],
  check: (handler: Handler) => Promise<Finding[]>,
): Promise<Finding[]> {
  const findings = await mapConcurrently(
    handlers,
    async (one) => labelled(one.label, await check(one)),
    HANDLERS_AT_ONCE,
  );
  return findings.flat();
}

export const inAMinute = (): Deadline => new Deadline(systemClock, MINUTE_MS);

/** The environments whose instances a handler works on. The `ENVIRONMENT` of a shared handler only names the deployment. */
export function environmentsOf(handler: ValidHandler, routes: Pool[]): string[] {
  switch (handler.name) {
    case 'webhookHandler':
    case 'reconcileHandler':
      return routes.map(({ environment }) => environment);
    case 'scaleSetHandler':
      return routes.flatMap(({ scaleSet, environment }) => (scaleSet ? environment : []));
    case 'jobEventHandler':
    case 'instanceEventHandler':
      return handler.settings.environments ?? [handler.settings.environment];
    default:
      return servesOnePool(handler.name) ? [handler.settings.environment] : [];
  }
}

export interface LaunchingPool extends DeployedPool {
  launcher: ValidHandler<'scaleUpHandler'>;
}

/** The pools whose scale-up is known and has valid settings. */
export const launchingPools = ({ deployment, handlers }: Examination): LaunchingPool[] =>
  deployment.pools.flatMap((pool) => {
    const source = handlerNamed(pool.handlers, 'scaleUpHandler')?.source;
    const launcher = only(handlers, 'scaleUpHandler').find((handler) => handler.source === source);
    return launcher ? { ...pool, launcher } : [];
  });

export const commandFor = ({ name, isWhole }: Deployment, command: string, rest: string): string =>
  `runnerctl ${command} ${isWhole ? `--prefix ${name} ` : ''}${rest}`;
