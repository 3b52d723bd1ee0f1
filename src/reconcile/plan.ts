import { HISTORY_MS, mustHandBack, nextAttempt, type History } from '../fleet/allowance.js';
import { parseDispatchKey } from '../fleet/dispatch.js';
import { isFlagged, isLive, launchedFor, ownerOf, startedJobs, type Instance } from '../fleet/instance.js';
import { dynamicLabelsOf, hasAllLabels } from '../fleet/labels.js';
import { ownerFor, ownerKey, serves } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { TAG } from '../fleet/tags.js';
import { failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { QueuedJob } from './demand.js';
import { runnersOf, type PoolSupply } from './supply.js';

const FAILED_BOOTS_TO_PROBE = 3;

export const RECONCILE_CATEGORIES = ['dispatched', 'would-dispatch', 'covered', 'held', 'gone', 'failed'] as const;
export type ReconcileCategory = (typeof RECONCILE_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const RECONCILE_REASONS = {
  stranded: ['dispatched', 'queued for some minutes, with no runner on its way'],
  probe: ['dispatched', 'stranded, and sent alone because the last launches never came online'],
  'runner-coming': ['covered', 'a runner that can take it is idle or booting'],
  'dispatch-waiting': ['covered', 'a dispatch is on the queue, or a webhook is being redelivered'],
  'too-recent': ['held', 'not queued for RECONCILE_MIN_QUEUED_SECONDS yet'],
  'allowance-spent': ['held', 'it has no attempt open at its age'],
  'launches-failing': ['held', 'the last launches never came online, and a probe is out'],
  'no-longer-queued': ['gone', 'it started or ended during this run'],
  'supply-unknown': ['failed', 'the queue, the instances or the runners could not be read'],
  'send-failed': ['failed', 'the dispatch could not be sent'],
} as const satisfies Record<string, readonly [ReconcileCategory, string]>;

export interface JobVerdict extends QueuedJob {
  reason: keyof typeof RECONCILE_REASONS;
  dispatch?: { pool: Pool; attempt: number };
  error?: string;
}

export interface Situation {
  queued: QueuedJob[];
  supply: Map<Pool, PoolSupply | Failure>;
  /** `queued` webhooks that GitHub has just been asked to send again. */
  redelivered: number;
  now: number;
}

/** An instance that is free to take a job, now or once it has booted. */
interface Spare {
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

/** Demand minus supply. Supply goes to the youngest jobs first, so that the shortfall is charged to the oldest. */
export function plan(situation: Situation, settings: ReconcileSettings): JobVerdict[] {
  const { supply, now } = situation;
  const known = [...supply].flatMap(([pool, one]) => (failed(one) ? [] : [[pool, one] as const]));
  const stocks = new Map(known.map(([pool, one]) => [pool, stockOf(one, settings, now)]));
  const instances = known.flatMap(([, one]) => one.instances);
  const started = new Set(instances.flatMap(startedJobs).map((job) => job.id));
  const histories = historiesOf(instances, now);
  let { redelivered } = situation;

  const takeSpare = ({ job, pools, labels }: QueuedJob, accept: (spare: Spare) => boolean) =>
    pools.some((pool) => {
      const { spares } = stocks.get(pool)!;
      const index = spares.findIndex(
        (spare) => serves(ownerOf(spare.instance)!, job.repository) && accept(spare) && fits(spare, job.id, labels),
      );
      return index >= 0 && spares.splice(index, 1);
    });

  const ownSupply = (queued: QueuedJob): Partial<JobVerdict> | undefined => {
    const failure = unreadSupply(queued, supply);
    if (failure) return { reason: 'supply-unknown', error: failure.message };
    if (started.has(queued.job.id)) return { reason: 'no-longer-queued' };
    return takeSpare(queued, ({ instance }) => launchedFor(instance)?.id === queued.job.id)
      ? { reason: 'runner-coming' }
      : undefined;
  };

  const sharedSupply = (queued: QueuedJob): Partial<JobVerdict> | undefined => {
    if (takeSpare(queued, () => true)) return { reason: 'runner-coming' };
    if (mustHandBack(now - queued.job.createdAt, stocks.get(queued.pools[0]!)!.backlog)) return undefined;
    const stock = queued.pools.map((pool) => stocks.get(pool)!).find(({ dispatches }) => dispatches > 0);
    if (stock) stock.dispatches -= 1;
    return stock || redelivered-- > 0 ? { reason: 'dispatch-waiting' } : undefined;
  };

  const shortfall = ({ job, pools }: QueuedJob): Partial<JobVerdict> => {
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
    .map(({ queued, cover }) => ({ ...queued, ...(cover ?? shortfall(queued)) }) as JobVerdict);
}

function fits({ instance, labels }: Spare, jobId: number, wanted: string[]): boolean {
  const dynamic = dynamicLabelsOf(wanted);
  return labels ? hasAllLabels(labels, dynamic) : dynamic.length === 0 || launchedFor(instance)?.id === jobId;
}

function unreadSupply({ job, pools }: QueuedJob, supply: Situation['supply']): Failure | undefined {
  const reads = pools.map((pool) => {
    const one = supply.get(pool)!;
    return failed(one) ? one : one.registrations.get(ownerKey(ownerFor(job.repository, pool.organizationRunners)));
  });
  return reads.find(failed);
}

function stockOf(supply: PoolSupply, { bootTimeMs }: ReconcileSettings, now: number): Stock {
  const spares: Spare[] = [];
  const boots: { launchedAt: number; cameOnline: boolean }[] = [];
  for (const instance of supply.instances) {
    const runners = runnersOf(supply, instance);
    if (!runners) continue;
    const { launchedAt } = instance;
    const cameOnline = runners.some((runner) => runner.online || runner.busy) || startedJobs(instance).length > 0;
    const booting =
      isLive(instance) && !cameOnline && now - launchedAt < bootTimeMs && !isFlagged(instance, TAG.orphan);
    const idle = isLive(instance) && runners.length > 0 && runners.every((runner) => runner.online && !runner.busy);
    if (booting || idle) spares.push({ instance, labels: runners[0]?.labels, booting });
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
function historiesOf(instances: Instance[], now: number): Map<number, History> {
  const histories = new Map<number, History>();
  for (const { tags, launchedAt } of instances) {
    const key = parseDispatchKey(tags[TAG.dispatch]);
    if (!key || now - launchedAt >= HISTORY_MS) continue;
    const history = histories.get(key.jobId) ?? {};
    if (key.attempt === undefined) history.firstLaunch = true;
    else history.lastAttempt = Math.max(key.attempt, history.lastAttempt ?? 0);
    histories.set(key.jobId, history);
  }
  return histories;
}
