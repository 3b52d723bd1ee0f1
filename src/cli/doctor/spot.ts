// Notices that EC2 is taking a pool's spot instances back.
import { isLive, wasReclaimed, type Instance } from '../../fleet/instance.js';
import { keepsBeingReclaimed, RECLAIM_PERIOD_MS } from '../../ledger/reclaims.js';
import { counted, formatDuration } from '../format.js';
import { commandFor, launchingPools, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { LedgerView } from './ledger.js';

const { ok, warn, fail } = findingsOf('spot');

/** A large pool loses a few instances all the time, so an outage is at least this many, and at least this share. */
const OUTAGE = { reclaims: 3, share: 0.1 };

export function checkSpot(examination: Examination, instances: Instance[], stored: LedgerView | undefined): Finding[] {
  const now = examination.aws.clock.now();
  const period = `the last ${formatDuration(RECLAIM_PERIOD_MS)}`;
  return launchingPools(examination).flatMap(({ key, environment, launcher: { settings } }) => {
    const ofPool = instances.filter((instance) => instance.environment === environment);
    const record = stored?.pools.get(environment) ?? {};
    const inEc2 = ofPool.filter(wasReclaimed).map(({ id, endedAt = now }) => [id, endedAt] as const);
    const recent = [...new Map([...inEc2, ...Object.entries(record.reclaims ?? {})])]
      .filter(([, at]) => now - at < RECLAIM_PERIOD_MS)
      .sort(([, a], [, b]) => b - a);
    const [latest] = recent;
    if (!latest) return settings.capacityType === 'spot' ? ok(`${key} has lost no spot instance in ${period}`) : [];

    const message = `${key}: EC2 has reclaimed ${counted(recent.length, 'spot instance')} in ${period}`;
    const explain = commandFor(examination.deployment, 'explain', latest[0]);
    const limit = settings.reclaimsBeforeOnDemand;
    if (limit !== undefined && keepsBeingReclaimed(record, limit, now))
      return warn(`${message}, so the pool launches on demand for now`, explain);
    const share = recent.length / (recent.length + ofPool.filter(isLive).length);
    return recent.length >= OUTAGE.reclaims && share >= OUTAGE.share
      ? fail(message, explain, ['More instance_types spread the risk, and reclaims_before_on_demand limits it.'])
      : warn(message, explain);
  });
}
