// Gathers what GitHub, the ledger, EC2 and the logs know of one job.
import { jobKey, needsRunner, type JobRef } from '../../fleet/job.js';
import type { Pool } from '../../fleet/pools.js';
import { instanceIdsIn } from '../../fleet/runner.js';
import { takesJob } from '../../fleet/scale-set.js';
import { inEnvironment, withLaunchedFor } from '../../fleet/tags.js';
import { withFacts, withLaunch, type JobRecord } from '../../ledger/job-record.js';
import { lookUpJob } from '../../observe/job-lookup.js';
import { RECONCILE_REASONS } from '../../reconcile/decision.js';
import type { Route } from '../../routing/route.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { failed, Failure } from '../../runtime/failure.js';
import { DISPATCH_REASONS, keepsMessage, type DispatchReason } from '../../scale-up/decision.js';
import { allHandlers, handlerNamed } from '../deployment/deployment.js';
import { pauseOf, readPauseState, type PauseView } from '../fleet/pause-state.js';
import type { SweptPool } from '../fleet/preview.js';
import { readRouter } from '../fleet/routing.js';
import { scaleSetOfPool } from '../fleet/scale-set.js';
import type { Sources } from '../fleet/sources.js';
import { readInstanceHistory, type InstanceHistory } from '../records/instance-history.js';
import { searchLoggedDecisions, type LoggedDecision } from '../records/logs.js';
import { readDecision, type Verdict } from './job-decision.js';
import { readSetStory, type SetStory } from './set-story.js';

export interface JobStory {
  /** The ledger's record, or one that is pieced together from tags and logs, with GitHub's latest news. */
  job: JobRecord;
  /** GitHub no longer has the job. */
  isMissing: boolean;
  runHasEnded: boolean;
  /** Undefined if the routing table is not known. */
  route: Route | undefined;
  /** The key of the pool that it was, or would be, sent to. */
  pool: string | undefined;
  /** Set for a scale set's job that still waits. */
  scaleSet: SetStory | undefined;
  pause: PauseView | null;
  /** What the reconciler makes of a queued job. It is undefined if the job has no pool, or that could not be read. */
  verdict: Verdict | undefined;
  bootTimeMs: number;
  hasReconciler: boolean;
  /** By id: the instances that were launched for it, and the one that ran it. */
  instances: Map<string, InstanceHistory>;
  /** The instance that ran it, if that is one of ours. */
  ranOn: InstanceHistory | undefined;
  /** Empty if the ledger has a record of the job. */
  logged: LoggedDecision[];
}

const HANDLERS_THAT_LOG_JOBS = ['webhookHandler', 'scaleUpHandler', 'reconcileHandler'];

/** Returns undefined for a job that neither GitHub nor the ledger has. */
export async function readJobStory(ref: JobRef, sources: Sources, pools: SweptPool[]): Promise<JobStory | undefined> {
  const { jobs, clock } = sources.withGitHub(pools[0]!.settings);
  const [current, records, router] = await Promise.all([
    sources.read(`${jobKey(ref)} on GitHub`, async (deadline) => {
      const found = await lookUpJob(jobs, ref, deadline);
      if (failed(found)) throw found;
      return found;
    }),
    sources.readLedger((ledger, deadline) => ledger.readJobs([ref.id], deadline)),
    readRouter(sources),
  ]);
  const onGitHub = current === 'missing' ? undefined : current;
  // The ledger finds a job by its id alone, so unless GitHub has vouched for the repository, that must match too.
  const stored = [records?.get(ref.id)].find((one) => onGitHub || isSameText(one?.repository, ref.repository));
  if (!onGitHub && !stored) {
    if (sources.hasFailed) throw new Failure('unavailable', sources.unknown.join('; '));
    return undefined;
  }

  let job = onGitHub
    ? withFacts(stored, { ...onGitHub, repository: stored?.repository ?? ref.repository }, clock.now())
    : stored!;
  const route = job.labels && router?.({ ...job, labels: job.labels });
  if (!router) sources.noteUnknown('the routing table is not known, so the job could not be routed');
  if (sources.ledgerState === 'none') {
    sources.noteUnknown('there is no ledger, so the timeline has only what GitHub, the tags and the logs still hold');
  }

  const isTracked = job.dispatchedAt !== undefined || job.lastDecision !== undefined;
  const logged = isTracked ? [] : await readLog(sources, job);
  job = logged.reduce(withLoggedDecision, job);
  const read = await readInstances(sources, pools, job);
  job = read.job;

  const setPool = pools.find((one) => {
    const set = scaleSetOfPool(one);
    return set && takesJob(set, { repository: job.repository, labels: job.labels ?? [] });
  });
  const environment =
    job.environment ?? read.ranOn?.environment ?? setPool?.environment ?? route?.pools[0]?.environment;
  const pool = environment ? poolWith(environment, pools, route?.pools) : onlyPool(sources, pools, route);
  const isQueued = needsRunner(job) && current !== 'missing';
  const run =
    isQueued && onGitHub
      ? await sources.read("the job's run", (deadline) => jobs.getRun(job.repository, onGitHub.runId, deadline))
      : undefined;
  const pauseState = pool && isQueued ? await readPauseState(sources, pool) : undefined;
  const swept = pools.find((one) => one === pool);
  const queueUrl = swept?.route?.queueUrl ?? pauseState?.buildQueues?.[0]?.url;
  return {
    ...read,
    isMissing: current === 'missing',
    runHasEnded: run?.status === 'completed',
    route,
    pool: pool?.key,
    scaleSet: setPool && isQueued ? await readSetStory(sources, setPool, scaleSetOfPool(setPool)!) : undefined,
    pause: pauseState ? pauseOf(pauseState) : null,
    verdict: swept && isQueued && !setPool ? await readDecision(sources, swept, queueUrl, job) : undefined,
    bootTimeMs: (pools.find((one) => one.environment === environment) ?? pools[0]!).settings.bootTimeMs,
    hasReconciler: handlerNamed(sources.deployment.shared, 'reconcileHandler') !== undefined,
    logged,
  };
}

const isSameText = (a: string | undefined, b: string) => a?.toLowerCase() === b.toLowerCase();

/** With `--function`, the job may belong to a pool whose functions are not known. */
function poolWith(environment: string, pools: SweptPool[], routes: Pool[] = []) {
  const key = routes.find((route) => route.environment === environment)?.key ?? environment;
  return pools.find((pool) => pool.environment === environment) ?? { key, environment, handlers: [] };
}

/** A job that could not be routed can only be meant for a deployment's one pool, if it has no other. */
const onlyPool = ({ deployment }: Sources, pools: SweptPool[], route: Route | undefined) =>
  deployment.isWhole && pools.filter(({ removed }) => !removed).length === 1 && !route ? pools[0] : undefined;

async function readLog(sources: Sources, job: JobRecord): Promise<LoggedDecision[]> {
  const handlers = allHandlers(sources.deployment).filter(({ name }) => HANDLERS_THAT_LOG_JOBS.includes(name));
  // The search heeds letter case, which the repository's name may have been typed without, so it is for the id alone.
  const lines = await searchLoggedDecisions(sources, handlers, `#${job.id}`, job.createdAt);
  const isAboutIt = (line: LoggedDecision) => [line.job, line.launchedFor].some((key) => isSameText(key, jobKey(job)));
  return lines.filter((line) => !line.dryRun && isAboutIt(line));
}

/** Adds what the handler that wrote the line would have written to a ledger. */
function withLoggedDecision(job: JobRecord, line: LoggedDecision): JobRecord {
  const { at, handler, reason, error, instanceId, environment } = line;
  if (handler === 'webhookHandler' && reason === 'dispatched') return { ...job, dispatchedAt: at };
  if (
    handler === 'reconcileHandler' &&
    RECONCILE_REASONS[reason as keyof typeof RECONCILE_REASONS]?.[0] === 'dispatched'
  ) {
    return { ...job, reconciledAt: [...new Set([...(job.reconciledAt ?? []), at])] };
  }
  if (handler !== 'scaleUpHandler' || !(reason in DISPATCH_REASONS)) return job;

  const isItsLaunch = instanceId !== undefined && isSameText(line.launchedFor, jobKey(job));
  const launched = isItsLaunch ? withLaunch(job, { at, instanceId, dispatch: '' }) : job;
  if (!isSameText(line.job, jobKey(job))) return launched;
  const waiting = keepsMessage({ messageId: '', reason: reason as DispatchReason });
  const firstParkedAt = job.firstParkedAt ?? (waiting ? at : undefined);
  return { ...launched, environment, firstParkedAt, lastDecision: { at, reason, error, waiting } };
}

async function readInstances(sources: Sources, pools: SweptPool[], known: JobRecord) {
  const { instances: ec2 } = sources.aws;
  const tags = { ...inEnvironment(...pools.map(({ environment }) => environment)), ...withLaunchedFor(known) };
  const tagged = await sources.read('the instances', (deadline) => ec2.describe({ tags }, deadline));
  const job = (tagged ?? []).reduce(
    (record, { id: instanceId, launchedAt: at, dispatch = '', environment }) => ({
      environment,
      ...withLaunch(record, { at, instanceId, dispatch }),
    }),
    known,
  );

  const runnerId = instanceIdsIn(job.runnerName).at(-1);
  const ids = [...new Set([...job.launches.map(({ instanceId }) => instanceId), ...(runnerId ? [runnerId] : [])])];
  const described = await sources.read('the instances', (deadline) => ec2.describe({ ids }, deadline));
  const histories = await mapConcurrently(ids, async (id) => {
    const instance = described?.find((one) => one.id === id);
    const history = await readInstanceHistory(sources, id, instance, id === runnerId ? job.createdAt : undefined);
    // If EC2 did not answer, its silence does not show that the instance has ended.
    if (!described) return history.end?.by === 'unknown' ? { ...history, end: undefined } : history;
    const wasLaunchedAt = job.launches.find(({ instanceId }) => instanceId === id)?.at;
    const isForgotten = !instance && wasLaunchedAt !== undefined;
    return isForgotten ? { ...history, end: history.end ?? { by: 'unknown' as const } } : history;
  });
  const instances = new Map(histories.map((history) => [history.id, history]));
  return { job, instances, ranOn: runnerId ? instances.get(runnerId) : undefined };
}
