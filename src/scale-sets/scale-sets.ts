// One run of the listener: it listens to every pool's scale set, side by side, until shortly before its deadline.
// It launches nothing. It sends a pool's build queue a dispatch whenever jobs wait, and scale-up counts and launches.
import { scaleSetOf } from '../fleet/pools.js';
import { scaleSetKey } from '../fleet/scale-set.js';
import type { Report } from '../report/decision.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleSetSettings } from '../settings/handlers.js';
import { poolsLoader } from '../settings/load-pools.js';
import { JobHistory } from './history.js';
import { Listener, look, type ListenerServices } from './listener.js';
import { failureOf, metricsOf, type SetDecision } from './report.js';

export function createScaleSets(
  services: ListenerServices,
  settings: ScaleSetSettings,
): (event: unknown, deadline: Deadline) => Promise<Report<SetDecision>> {
  const loadPools = poolsLoader(services, settings);
  // By set. These last for the container's life, so that a job is looked up again if the jobs API was behind.
  const histories = new Map<string, JobHistory>();

  return async (_event, deadline) => {
    const pools = await attempt(loadPools(deadline));
    if (failed(pools)) return { decisions: [], failure: `could not read the pools: ${pools.message}` };

    const targets = pools.flatMap((pool) => {
      const { environment, queueUrl, maximumCount = settings.maximumCount } = pool;
      const spec = scaleSetOf(pool, settings);
      return spec ? { spec, environment, queueUrl, maximumCount } : [];
    });
    const decisions = await mapConcurrently(
      targets,
      (target) => {
        if (settings.dryRun) return look(services, target, deadline);
        const key = scaleSetKey(target.spec);
        if (!histories.has(key)) histories.set(key, new JobHistory(services, settings, target.environment));
        return new Listener(
          services,
          target,
          { name: settings.environment, history: histories.get(key)! },
          deadline,
        ).listen();
      },
      Infinity,
    );
    return {
      decisions,
      otherMetrics: metricsOf(decisions, settings),
      failure: failureOf(decisions, services.clock.now()),
    };
  };
}
