import { mustHandBack, nextAttempt } from '../fleet/allowance.js';
import { hasAllLabels } from '../fleet/labels.js';
import { dynamicLabelsOf } from '../routing/labels.js';
import { ownerFor, ownerKey, serves } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { QueuedJob } from './demand.js';
import { historiesOf, stockOf, type Spare } from './stock.js';
import type { PoolSupply } from './supply.js';
import type { JobDecision } from './decision.js';

export interface Situation {
  queued: QueuedJob[];
  supply: Map<Pool, PoolSupply | Failure>;
  /** `queued` webhooks that GitHub has just been asked to send again. */
  redelivered: number;
  now: number;
}

/** Demand minus supply. Supply goes to the youngest jobs first, so that the shortfall is charged to the oldest. */
export function plan(situation: Situation, settings: ReconcileSettings): JobDecision[] {
  const { supply, now } = situation;
  const known = [...supply].flatMap(([pool, one]) => (failed(one) ? [] : [[pool, one] as const]));
  const stocks = new Map(known.map(([pool, one]) => [pool, stockOf(one, settings, now)]));
  const instances = known.flatMap(([, one]) => one.instances);
  const started = new Set(instances.flatMap((instance) => instance.startedJobs).map((job) => job.id));
  const histories = historiesOf(instances, now);
  let { redelivered } = situation;

  const takeSpare = ({ job, pools }: QueuedJob, accept: (spare: Spare) => boolean) =>
    pools.some((pool) => {
      const { spares } = stocks.get(pool)!;
      const index = spares.findIndex(
        (spare) => serves(spare.instance.owner!, job.repository) && accept(spare) && fits(spare, job.id, job.labels),
      );
      return index >= 0 && spares.splice(index, 1);
    });

  const ownSupply = (queued: QueuedJob): Partial<JobDecision> | undefined => {
    const failure = unreadSupply(queued, supply);
    if (failure) return { reason: 'supply-unknown', error: failure.message };
    if (started.has(queued.job.id)) return { reason: 'no-longer-queued' };
    return takeSpare(queued, ({ instance }) => instance.launchedFor?.id === queued.job.id)
      ? { reason: 'runner-coming' }
      : undefined;
  };

  const sharedSupply = (queued: QueuedJob): Partial<JobDecision> | undefined => {
    if (takeSpare(queued, () => true)) return { reason: 'runner-coming' };
    if (mustHandBack(now - queued.job.createdAt, stocks.get(queued.pools[0]!)!.backlog)) return undefined;
    const stock = queued.pools.map((pool) => stocks.get(pool)!).find(({ dispatches }) => dispatches > 0);
    if (stock) stock.dispatches -= 1;
    return stock || redelivered-- > 0 ? { reason: 'dispatch-waiting' } : undefined;
  };

  const shortfall = ({ job, pools }: QueuedJob): Partial<JobDecision> => {
    const ageMs = now - job.createdAt;
    if (ageMs < settings.minQueuedMs) return { reason: 'too-recent' };
    const attempt = nextAttempt(settings, ageMs, histories.get(job.id));
    if (attempt === undefined) return { reason: 'allowance-spent' };
    const pool = pools.find((one) => !stocks.get(one)!.failing) ?? pools[0]!;
    const stock = stocks.get(pool)!;
    if (stock.failing && stock.probeIsOut) return { reason: 'launches-failing' };
    stock.probeIsOut = true;
    return { reason: stock.failing ? 'probe' : 'stranded', dispatch: { pool, attempt } };
  };

  const youngestFirst = situation.queued.toSorted((a, b) => b.job.createdAt - a.job.createdAt || b.job.id - a.job.id);
  const covered = youngestFirst.map(ownSupply).map((own, index) => own ?? sharedSupply(youngestFirst[index]!));
  return youngestFirst
    .map((queued, index) => ({ queued, cover: covered[index] }))
    .reverse()
    .map(({ queued, cover }) => ({ ...queued, ...(cover ?? shortfall(queued)) }) as JobDecision);
}

function fits({ instance, labels }: Spare, jobId: number, wanted: string[]): boolean {
  const dynamic = dynamicLabelsOf(wanted);
  return labels ? hasAllLabels(labels, dynamic) : dynamic.length === 0 || instance.launchedFor?.id === jobId;
}

function unreadSupply({ job, pools }: QueuedJob, supply: Situation['supply']): Failure | undefined {
  const reads = pools.map((pool) => {
    const one = supply.get(pool)!;
    return failed(one)
      ? one
      : one.registrations.get(ownerKey(ownerFor(job.repository, pool.organizationRunners)))?.failure;
  });
  return reads.find(failed);
}
