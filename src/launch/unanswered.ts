// Finds the instances of launch requests that EC2 did not answer, by their `ghr:launch_id` tag. Left alone, they would
// hold slots, without tokens, until scale-down counts them as orphans.
import { LIVE_STATES, type Instance } from '../fleet/instance.js';
import { withLaunchId } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { PoolRecord } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

const SEARCH_PAUSES_MS = [250, 500, 1000, 2000];
/** AWS advises allowing five minutes for a new instance to show in listings. This is twice that. */
const WATCH_MS = 10 * MINUTE_MS;

/**
 * Looks for a few seconds, and returns the known instances with those that it found. The caller must see to them.
 * If some are still missing, the request is remembered, for `findLatecomers`.
 */
export async function searchUnanswered(
  services: LedgerServices<'instances'>,
  environment: string,
  { launchId, count, known }: { launchId: string; count: number; known: string[] },
  deadline: Deadline,
): Promise<string[]> {
  const { clock, ledger } = services;
  const found = new Set(known);
  for (let look = 0; found.size < count; look++) {
    for (const { id } of await list(services, [launchId], deadline)) found.add(id);
    const pauseMs = SEARCH_PAUSES_MS[look];
    if (found.size >= count || pauseMs === undefined || pauseMs > deadline.remainingMs / 2) break;
    await clock.sleep(pauseMs);
  }
  const instanceIds = [...found];
  if (found.size < count) {
    const watch = { [launchId]: { instanceIds, until: clock.now() + WATCH_MS } };
    await ledger.update(
      'pool',
      environment,
      (pool) => ({ ...pool, unanswered: { ...stillWatched(pool, clock.now()), ...watch } }),
      deadline,
    );
  }
  return instanceIds;
}

/**
 * The instances that have appeared since their search ended. They have no token, and will get none.
 * Standbys are left out: they need none yet, and one may have been started for a job since. So are bakes.
 */
export async function findLatecomers(
  services: LedgerServices<'instances'>,
  pool: PoolRecord,
  deadline: Deadline,
): Promise<Instance[]> {
  const watched = stillWatched(pool, services.clock.now());
  const launchIds = Object.keys(watched);
  const listed = launchIds.length > 0 ? await list(services, launchIds, deadline) : [];
  return listed.filter(
    ({ id, launchId = '', orphan, standby, bake }) =>
      !orphan && !standby && !bake && watched[launchId]?.instanceIds.includes(id) === false,
  );
}

const stillWatched = (pool: PoolRecord | undefined, now: number) =>
  Object.fromEntries(Object.entries(pool?.unanswered ?? {}).filter(([, { until }]) => until > now));

async function list(
  { instances }: LedgerServices<'instances'>,
  launchIds: string[],
  deadline: Deadline,
): Promise<Instance[]> {
  const listed = await attempt(instances.describe({ states: LIVE_STATES, tags: withLaunchId(launchIds) }, deadline));
  return failed(listed) ? [] : listed;
}
