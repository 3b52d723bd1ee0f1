// A pool that is removed loses its scale-down and its housekeeper. This handler runs those two use cases in their place.
// It also removes the images of a pool that no longer bakes.
import { removeAbandonedBakes } from '../bake/abandoned.js';
import type { ParameterPort } from '../fleet/ports.js';
import { inEnvironment } from '../fleet/tags.js';
import { createHousekeeper, HOUSEKEEPER_REPORT } from '../housekeeper/housekeeper.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { instancesOfRemovedPool, readRemovedPools, wasListedAt, type RemovedPool } from '../observe/removed-pools.js';
import type { Report, ReportFormat } from '../report/decision.js';
import { DAY_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { REMOVED_POOLS_TIME } from '../runtime/time-budgets.js';
import type { InstanceDecision } from '../scale-down/decision.js';
import { SCALE_DOWN_REPORT } from '../scale-down/report.js';
import { createScaleDown } from '../scale-down/scale-down.js';
import type { RemovedPoolsSettings } from '../settings/handlers.js';

/** A token goes when it is a day old, as it does in any pool. The rest of the week allows for an outage. */
const TOKEN_AGE_MS = DAY_MS;
const HOUSEKEEPING_MS = 7 * DAY_MS;

type SweepReason = ReturnType<typeof SCALE_DOWN_REPORT.describe>['reason'];
type Outcome = Report<InstanceDecision>;

export const REMOVED_POOLS_REPORT: ReportFormat<
  InstanceDecision,
  SweepReason | 'stale-token' | 'recent-token' | 'bake-leftover'
> = {
  census: SCALE_DOWN_REPORT.census,
  describe(decision, applied) {
    const described = SCALE_DOWN_REPORT.describe(decision, applied);
    // The function's own environment names the deployment, and not the pool.
    return { ...described, details: { ...described.details, poolEnvironment: decision.instance.environment } };
  },
};

export function createRemovedPools(
  services: LedgerServices<'app' | 'instances' | 'images' | 'parameters' | 'runners' | 'jobs'>,
  settings: RemovedPoolsSettings,
): (event: unknown, deadline: Deadline) => Promise<Outcome> {
  const { instances, parameters, clock } = services;

  async function observe(deadline: Deadline) {
    const pools = await readRemovedPools(parameters, settings.poolsParameter, deadline);
    const tags = inEnvironment(...pools.map(({ environment }) => environment));
    // One listing for all, so that a pool which is long gone costs no call of its own.
    const inUse = new Set((await instances.describe({ tags }, deadline)).map(({ environment }) => environment));
    return {
      toSweep: pools.filter(({ environment }) => inUse.has(environment)),
      toClean: pools.filter(({ removedAt }) => clock.now() - removedAt < HOUSEKEEPING_MS),
    };
  }

  function sweep(pool: RemovedPool, deadline: Deadline): Promise<Outcome> {
    const ofPool = { ...services, instances: instancesOfRemovedPool(services, pool) };
    return createScaleDown(ofPool, { ...settings, environment: pool.environment })({}, deadline);
  }

  async function deleteTokens(pool: RemovedPool, deadline: Deadline): Promise<Outcome> {
    const list: ParameterPort['list'] = async (...request) => {
      const page = await parameters.list(...request);
      return { ...page, items: page.items.filter(({ modifiedAt }) => wasListedAt(pool, modifiedAt)) };
    };
    const cleanup = { tokenPath: `/${pool.environment}/tokens`, minimumAgeMs: TOKEN_AGE_MS, dryRun: false };
    const clean = createHousekeeper({ ...services, parameters: { ...parameters, list } }, { ...settings, cleanup });
    const { decisions, failure } = await clean({}, deadline);
    const sideDecisions = decisions.map((token) => ({
      ...HOUSEKEEPER_REPORT.describe(token, !settings.dryRun),
      category: undefined,
    }));
    return { decisions: [], sideDecisions, failure };
  }

  return async (_event, deadline) => {
    const found = await attempt(observe(REMOVED_POOLS_TIME.observe(deadline)));
    if (failed(found)) return { decisions: [], failure: `could not look for removed pools: ${found.message}` };
    const outcomes = await Promise.all([
      mapConcurrently(found.toSweep, (pool) => sweep(pool, deadline)),
      mapConcurrently(found.toClean, (pool) => deleteTokens(pool, deadline)),
      removeAbandonedBakes(services, settings, deadline),
    ]);
    return combine(outcomes.flat());
  };
}

function combine(outcomes: Outcome[]): Outcome {
  const metrics: Record<string, number> = {};
  for (const [name, count] of outcomes.flatMap((one) => Object.entries(one.metrics ?? {}))) {
    metrics[name] = (metrics[name] ?? 0) + count;
  }
  return {
    decisions: outcomes.flatMap(({ decisions }) => decisions),
    sideDecisions: outcomes.flatMap(({ sideDecisions = [] }) => sideDecisions),
    metrics,
    failure: outcomes.flatMap(({ failure }) => failure ?? []).join('; ') || undefined,
  };
}
