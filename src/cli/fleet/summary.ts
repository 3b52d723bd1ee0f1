// The figures that `status` gives for each pool. None of them needs a scan of GitHub's jobs.
import { jobKey } from '../../fleet/job.js';
import { accountOf } from '../../fleet/owner.js';
import type { Phase } from '../../fleet/phase.js';
import type { JobRecord } from '../../ledger/job-record.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { groupBy, mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { settingsOf } from '../deployment/deployment.js';
import { diskDollarsPerHour } from '../disk-cost.js';
import { roundToCents } from '../format.js';
import { pauseOf, readPauseState } from './pause-state.js';
import type { Preview, SweptPool } from './preview.js';
import { readRouter } from './routing.js';
import { readScaleSet, scaleSetOfPool } from './scale-set.js';
import { stepDeadline, type Sources } from './sources.js';
import { timeOrNull, type InstanceView } from './view.js';

/** The ledger's queued jobs by environment, oldest first. It is undefined without a ledger that can be read. */
export async function readQueuedJobs(sources: Sources): Promise<Map<string | undefined, JobRecord[]> | undefined> {
  const jobs = await sources.readLedger(async (ledger, deadline) => {
    const ids: number[] = [];
    for await (const { id } of ledger.listWaitingJobs(deadline)) ids.push(id);
    // A crash can leave a job in that list after it has started, so each is read again.
    return [...(await ledger.readJobs(ids, deadline)).values()].filter(({ status }) => status === 'queued');
  });
  if (!jobs) return undefined;
  // A job that only an event or a scan has told of has not been sent to a pool yet.
  const router = jobs.some(({ environment }) => !environment) ? await readRouter(sources) : undefined;
  return groupBy(
    jobs.sort((a, b) => a.createdAt - b.createdAt),
    (job) => job.environment ?? router?.({ ...job, labels: job.labels ?? [] }).pools[0]?.environment,
  );
}

/** One pool as `--json` prints it. A figure that is not known is null. */
export async function summarise(
  sources: Sources,
  pool: SweptPool,
  instances: InstanceView[] | undefined,
  queued: JobRecord[] | undefined,
) {
  const state = await readPauseState(sources, pool);
  const depthOf = (urls: string[] | undefined) =>
    urls &&
    sources.read(`the queues of ${pool.key}`, async (deadline) => {
      const depths = await mapConcurrently(urls, (url) => sources.aws.queues.depth(url, deadline));
      return depths.reduce((sum, depth) => sum + depth, 0);
    });
  const buildQueues = pool.removed ? [] : state.buildQueues;
  const buildUrls = pool.route ? [pool.route.queueUrl] : buildQueues?.map(({ url }) => url);
  const deadLetterUrls = buildQueues?.flatMap(({ deadLetters }) => deadLetters?.url ?? []);
  const maximum = settingsOf(pool.handlers, 'scaleUpHandler')?.maximumCount;
  const oldest = queued?.[0];
  const set = scaleSetOfPool(pool);
  const scaleSet = set ? await readScaleSet(sources, set) : null;
  return {
    pool: pool.key,
    environment: pool.environment,
    removedAt: timeOrNull(pool.removed?.removedAt),
    pause: pool.removed ? null : pauseOf(state),
    queuedJobs: queued?.length ?? null,
    oldestJob: oldest ? jobKey(oldest) : null,
    oldestWaitSeconds: oldest ? Math.round((sources.aws.clock.now() - oldest.createdAt) / SECOND_MS) : null,
    ...(scaleSet && { queuedJobs: scaleSet.waiting, oldestWaitSeconds: scaleSet.oldestWaitSeconds }),
    scaleSet,
    dispatches: (await depthOf(buildUrls)) ?? null,
    deadLetters: (await depthOf(deadLetterUrls)) ?? null,
    /** As in RUNNERS_MAXIMUM_COUNT, it applies to each owner, and -1 means that there is none. */
    maximum: maximum === Infinity ? -1 : (maximum ?? null),
    fleet: instances ? countInstances(instances) : null,
    standbys: instances ? await countStandbys(sources, instances) : null,
  };
}

export type PoolSummary = Awaited<ReturnType<typeof summarise>>;

const isStandby = ({ phase }: InstanceView) => phase === 'standby' || phase === 'preparing';

/** Only the ledger knows the size of a standby's disk. */
async function countStandbys(sources: Sources, instances: InstanceView[]) {
  const ids = instances.filter(isStandby).map(({ instanceId }) => instanceId);
  const records =
    ids.length > 0
      ? await sources.readLedger((ledger, deadline) => ledger.readMany('instance', ids, deadline))
      : undefined;
  const sizes = ids.flatMap((id) => records?.get(id)?.standby?.diskGb ?? []);
  const diskGb = sizes.length === ids.length ? sizes.reduce((sum, gb) => sum + gb, 0) : null;
  const diskDollarsPerDay = diskGb === null ? null : roundToCents(diskDollarsPerHour(diskGb) * 24);
  return { count: ids.length, diskGb, diskDollarsPerDay };
}

function countInstances(instances: InstanceView[]) {
  const live = instances.filter(({ holdsSlot }) => holdsSlot);
  const countsBy = <Key extends string>(views: InstanceView[], keyOf: (view: InstanceView) => Key) =>
    Object.fromEntries([...groupBy(views, keyOf)].map(([key, { length }]) => [key, length]));
  return {
    live: live.length,
    draining: live.filter(({ draining }) => draining).length,
    byPhase: countsBy(instances, ({ phase }) => phase) as Partial<Record<Phase, number>>,
    byOwner: countsBy(
      live.filter(({ owner }) => owner),
      ({ owner }) => owner!.toLowerCase(),
    ),
  };
}

export interface Quota {
  account: string;
  remaining: number;
  /** GITHUB_QUOTA_RESERVE, at which scans for jobs stop. */
  reserve: number;
}

/** GitHub's requests that are left this hour. An Enterprise Server may set no limit, and then has no entry. */
export async function readQuotas(sources: Sources, previews: (Preview & { pool: SweptPool })[]): Promise<Quota[]> {
  const quotas = new Map<string, Quota>();
  const note = ({ services, pool }: (typeof previews)[number], account: string) => {
    const remaining = services.jobs.remainingQuota(account);
    if (remaining === undefined || remaining >= (quotas.get(account.toLowerCase())?.remaining ?? Infinity)) return;
    quotas.set(account.toLowerCase(), { account, remaining, reserve: pool.settings.quotaReserve });
  };
  for (const preview of previews) {
    for (const { owner } of preview.instances) if (owner) note(preview, accountOf(owner));
  }

  // The sweeps have asked GitHub nothing if there are no instances. A spent quota may be why, so one request is made.
  const [first] = previews;
  if (first && previews.every(({ instances }) => instances.length === 0)) {
    const { app, jobs } = first.services;
    const accounts = await sources.read("GitHub's quota", (deadline) => app.listAccounts(deadline));
    await mapConcurrently(accounts ?? [], async ({ login }) => {
      const answer = await attempt(jobs.listRepositories(login, 1, stepDeadline()));
      if (failed(answer)) sources.noteUnknown(`GitHub refused a request for ${login}: ${answer.message}`);
      note(first, login);
    });
  }
  return [...quotas.values()];
}
