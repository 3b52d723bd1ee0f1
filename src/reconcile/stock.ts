// What a pool's instances show: which are free for a job, whether launches work, and which attempts were used.
import { HISTORY_MS, type History } from '../fleet/allowance.js';
import { parseDispatchKey } from '../fleet/dispatch.js';
import type { Instance } from '../fleet/instance.js';
import { phaseOf } from '../fleet/phase.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { readingIn, type PoolSupply } from './supply.js';

const FAILED_BOOTS_TO_PROBE = 3;

/** An instance that is free to take a job, now or once it has booted. */
export interface Spare {
  instance: Instance;
  labels: string[] | undefined;
  booting: boolean;
}

interface Stock {
  spares: Spare[];
  backlog: number;
  /** Those of the backlog that no job has claimed yet. */
  dispatches: number;
  failing: boolean;
  /** Something is already on its way, and will show whether launches work again. */
  probeIsOut: boolean;
}

export function stockOf(supply: PoolSupply, { bootTimeMs }: ReconcileSettings, now: number): Stock {
  const spares: Spare[] = [];
  const boots: { launchedAt: number; cameOnline: boolean }[] = [];
  for (const instance of supply.instances) {
    const reading = readingIn(supply, instance);
    if (!reading) continue;
    const { launchedAt } = instance;
    const phase = phaseOf({ instance, reading }, bootTimeMs, now);
    const cameOnline = phase !== 'never-online';
    const booting = phase === 'booting';
    if (booting || phase === 'idle') spares.push({ instance, labels: reading.runners[0]?.labels, booting });
    if (!booting && now - launchedAt < HISTORY_MS) boots.push({ launchedAt, cameOnline });
  }
  const latest = boots.sort((a, b) => b.launchedAt - a.launchedAt).slice(0, FAILED_BOOTS_TO_PROBE);
  return {
    spares,
    backlog: supply.dispatches,
    dispatches: supply.dispatches,
    failing: latest.length === FAILED_BOOTS_TO_PROBE && !latest.some(({ cameOnline }) => cameOnline),
    probeIsOut: supply.dispatches > 0 || spares.some(({ booting }) => booting),
  };
}

/** By job id. An older instance may have outlived a later attempt's, so only recent launches count. */
export function historiesOf(instances: Instance[], now: number): Map<number, History> {
  const histories = new Map<number, History>();
  for (const { dispatch, launchedAt } of instances) {
    const key = parseDispatchKey(dispatch);
    if (!key || now - launchedAt >= HISTORY_MS) continue;
    const history = histories.get(key.jobId) ?? {};
    if (key.attempt === undefined) history.firstLaunch = true;
    else history.lastAttempt = Math.max(key.attempt, history.lastAttempt ?? 0);
    histories.set(key.jobId, history);
  }
  return histories;
}
