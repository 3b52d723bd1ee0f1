import * as v from 'valibot';
import { belongsTo, isFlagged, type Instance } from '../fleet/instance.js';
import { ownerNamed } from '../fleet/owner.js';
import { listRegistrations } from '../fleet/registrations.js';
import type { Runner } from '../fleet/runner.js';
import { TAG } from '../fleet/tags.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import { Launcher, type LaunchServices } from '../launch/launcher.js';
import { LAUNCH_FAILURES } from '../launch/result.js';
import { reportCensus, type Census } from '../runtime/census.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { PoolSettings } from '../settings/handlers.js';
import { integer, oneOf } from '../settings/values.js';

const CATEGORIES = ['ready', 'booting', 'launched', 'would-launch', 'at-maximum', 'failed'] as const;
type Category = (typeof CATEGORIES)[number];

export const POOL_CENSUS = { noun: 'pool slot(s)', metricPrefix: 'Pool', categories: CATEGORIES };

const eventSchema = v.object({ poolSize: integer(0, 10_000), type: v.nullish(oneOf('ec2')) });

export interface PoolEvent {
  poolSize: number;
  type?: 'ec2';
}

export interface PoolReport {
  census: Census<Category>;
  failure?: string;
}

function standing(instance: Instance, runners: Runner[], settings: PoolSettings, now: number): Category | undefined {
  if (runners.some((runner) => runner.busy)) {
    return settings.includeBusyRunners && runners.some((runner) => runner.online) ? 'ready' : undefined;
  }
  if (runners.some((runner) => runner.online)) return 'ready';
  return now - instance.launchedAt < settings.bootTimeMs && !isFlagged(instance, TAG.orphan) ? 'booting' : undefined;
}

export function createPool(
  services: LaunchServices,
  settings: PoolSettings,
): (event: PoolEvent, deadline: Deadline) => Promise<PoolReport> {
  const { clock, log } = services;
  const launcher = new Launcher(services, settings, 'pool');
  const owner = ownerNamed(settings.owner);
  const report = (slots: Category[], failure?: string) => ({
    census: reportCensus(services, settings, POOL_CENSUS, slots),
    failure,
  });

  async function topUp(count: number, deadline: Deadline): Promise<{ slots: Category[]; failure?: string }> {
    const orders = Array.from({ length: count }, () => ({ owner, customisation: UNCUSTOMISED, tags: {} }));
    if (settings.dryRun) return { slots: orders.map(() => 'would-launch') };
    let failure: string | undefined;
    const slots = [...(await launcher.launch(orders, deadline)).values()].map((result): Category => {
      if ('instanceId' in result) {
        log.info(`launched ${result.instanceId}: the pool is short`, {
          ...result,
          owner: owner.name,
          reason: 'pool-short',
        });
        return 'launched';
      }
      log.warn(`failed to fill a pool slot: ${LAUNCH_FAILURES[result.reason]}`, { ...result, owner: owner.name });
      if (result.reason !== 'registration-limited')
        failure ??= `could not launch: ${result.error ?? LAUNCH_FAILURES[result.reason]}`;
      return 'failed';
    });
    return { slots, failure: slots.includes('launched') ? undefined : failure };
  }

  return async (event, deadline) => {
    const parsed = v.safeParse(eventSchema, event);
    if (!parsed.success) {
      const [issue] = parsed.issues;
      return report([], `invalid pool event: ${v.getDotPath(issue) ?? 'event'}: ${issue.message}`);
    }
    const { poolSize } = parsed.output;
    const readBy = deadline.share(1 / 3);
    const seen = await attempt(
      Promise.all([launcher.liveInstances(readBy), listRegistrations(services.runners, owner, readBy)]),
    );
    if (failed(seen)) return report([], `could not count the pool: ${seen.message}`);

    const [live, registrations] = seen;
    const instances = live.filter((instance) => belongsTo(instance, owner));
    const filled = instances
      .flatMap((instance) => standing(instance, registrations.get(instance.id) ?? [], settings, clock.now()) ?? [])
      .slice(0, poolSize);
    const missing = poolSize - filled.length;
    const allowed = Math.max(0, Math.min(missing, settings.maximumCount - instances.length));
    const { slots, failure } = await topUp(allowed, deadline);
    return report([...filled, ...slots, ...Array<Category>(missing - allowed).fill('at-maximum')], failure);
  };
}
