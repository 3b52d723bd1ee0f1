// What baking has cost each pool. It serves no job in particular, so it stands beside the report's rows.
import type { Ledger } from '../../ledger/ledger.js';
import { HOUR_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import type { BakePartRecord } from '../../ledger/records.js';
import { diskDollarsPerHour } from '../disk-cost.js';
import { counted, formatNumber } from '../format.js';
import type { Period } from '../page/axis.js';
import type { RateOf } from './rates.js';

/** Dollars for a GB-month of snapshots in us-east-1. */
const ASSUMED_SNAPSHOT_PRICE = 0.05;

export interface BakeCost {
  pool: string;
  instances: number;
  /** Until they stopped. */
  instanceHours: number;
  /** It is null if an instance has no price. */
  instanceDollars: number | null;
  snapshots: number;
  snapshotDollars: number;
}

export async function readBakeParts(
  ledger: Ledger,
  includes: (environment: string) => boolean,
  deadline: Deadline,
): Promise<BakePartRecord[]> {
  const parts: BakePartRecord[] = [];
  for await (const part of ledger.list('bake-part', deadline)) if (includes(part.environment)) parts.push(part);
  return parts;
}

/** `keys` has the pools' keys by environment. */
export async function priceBakes(
  parts: BakePartRecord[],
  period: Period,
  keys: Map<string, string>,
  rateOf: RateOf,
): Promise<BakeCost[]> {
  const costs = new Map<string, BakeCost>();
  for (const { id, environment, type, sizeGb, createdAt, stoppedAt, endedAt } of parts) {
    const life = { from: Math.max(createdAt, period.from), to: Math.min(stoppedAt ?? endedAt ?? Infinity, period.to) };
    const hours = (life.to - life.from) / HOUR_MS;
    if (hours <= 0) continue;
    const pool = keys.get(environment) ?? environment;
    const cost = costs.get(pool) ?? {
      pool,
      instances: 0,
      instanceHours: 0,
      instanceDollars: 0,
      snapshots: 0,
      snapshotDollars: 0,
    };
    costs.set(pool, cost);
    if (sizeGb !== undefined) {
      cost.snapshots += 1;
      cost.snapshotDollars += hours * diskDollarsPerHour(sizeGb, ASSUMED_SNAPSHOT_PRICE);
      continue;
    }
    const rate = await rateOf(
      {
        id,
        environment,
        type,
        market: 'on-demand',
        launchedAt: createdAt,
        source: 'ledger',
        hasAllJobs: true,
        jobs: [],
      },
      life,
    );
    cost.instances += 1;
    cost.instanceHours += hours;
    cost.instanceDollars =
      typeof rate === 'number' && cost.instanceDollars !== null ? cost.instanceDollars + hours * rate : null;
  }
  return [...costs.values()];
}

const dollars = (amount: number | null) => (amount === null ? 'no price' : `$${amount.toFixed(2)}`);

export const bakeNotes = (costs: BakeCost[]): string[] =>
  costs.map(
    (cost) =>
      `Baking for ${cost.pool}, on top of the total: ${counted(cost.instances, 'instance')} for ${formatNumber(cost.instanceHours)} h ` +
      `(${dollars(cost.instanceDollars)}), and ${counted(cost.snapshots, 'snapshot')} of images ` +
      `(${dollars(cost.snapshotDollars)} at an assumed $${ASSUMED_SNAPSHOT_PRICE} for a GB-month).`,
  );
