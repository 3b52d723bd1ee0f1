// Listens to one scale set for the length of one run.
import { isFarShort } from '../demand/scale-set.js';
import type { ScaleSetSession } from '../fleet/ports.js';
import {
  scaleSetKey,
  type ScaleSet,
  type ScaleSetSpec,
  type SetDispatch,
  type SetMessage,
} from '../fleet/scale-set.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Backlog, ScaleSetRecord } from '../ledger/records.js';
import { findOrCreate } from '../launch/scale-set.js';
import { stillWaiting } from '../observe/assigned-jobs.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { SCALE_SET_TIME } from '../runtime/time-budgets.js';
import { NO_BACKLOG, withJobs, withNews } from './backlog.js';
import type { JobHistory } from './history.js';
import type { SetDecision } from './report.js';

/** The pauses after a failure, and then the last one again and again. An abandoned session frees in a minute or so. */
const PAUSES_MS = [0.2, 1, 2, 5].map((seconds) => seconds * SECOND_MS);
/** Keeps a service that answers empty polls at once from being flooded. */
const SHORTEST_POLL_MS = SECOND_MS;
/** With less, a session could be opened too late to be closed. */
const SHORTEST_SESSION_MS = 2 * SECOND_MS;
/** The news of a younger job's start may simply not have been read yet. */
const NEWS_COMES_WITHIN_MS = 2 * MINUTE_MS;

export type ListenerServices = LedgerServices<'scaleSets' | 'queues' | 'jobs' | 'instances' | 'parameters'>;

/** A set, with what the listener needs to know of its pool. */
export interface Target {
  spec: ScaleSetSpec;
  environment: string;
  queueUrl: string;
  maximumCount: number;
}

/** For a dry run. A session would shut the real listener out, so it only reads the set. */
export async function look(services: ListenerServices, target: Target, deadline: Deadline): Promise<SetDecision> {
  const found = await attempt(findOrCreate(services, target.spec, deadline, { dryRun: true }));
  if (failed(found)) return { target, reason: 'listen-failed', error: found.message };
  return { target, reason: 'listened', isNew: found.isNew, waiting: found.set.count };
}

export async function listen(
  services: ListenerServices,
  target: Target,
  { listenerName, history }: { listenerName: string; history: JobHistory },
  deadline: Deadline,
): Promise<SetDecision> {
  const { scaleSets, queues, ledger, clock } = services;
  const { spec, environment } = target;
  const listenBy = SCALE_SET_TIME.listen(deadline);
  // A message that arrives with the last poll still has this long to reach the build queue.
  const workBy = SCALE_SET_TIME.handle(deadline);
  const stored = await ledger.read('scale-set', scaleSetKey(spec), SCALE_SET_TIME.step(listenBy));

  let setId = stored?.id;
  let backlog: Backlog = stored?.backlog ?? NO_BACKLOG;
  let heardAt = stored?.heardAt;
  let isPaused = false;
  let isNew = false;
  let trouble: ScaleSetRecord['trouble'];
  const tally = { messages: 0, dispatches: 0 };

  const save = (by: Deadline) =>
    ledger.update('scale-set', scaleSetKey(spec), () => ({ id: setId, backlog, heardAt, trouble }), by);

  async function readPause(): Promise<void> {
    isPaused = (await ledger.read('pool', environment, SCALE_SET_TIME.step(workBy)))?.pause !== undefined;
  }

  async function dispatch(set: ScaleSet, jobs: Backlog['jobs']): Promise<void> {
    const { count, waitingSince } = backlog;
    if (isPaused || waitingSince === undefined || count + jobs.length === 0) return;
    const scaleSet = { id: set.id, name: set.name, owner: set.owner.name };
    const body: SetDispatch = { scaleSet, count, jobs, waitingSince, at: clock.now() };
    // With no delay, whatever the queue's own is: GitHub has already offered the jobs to the idle runners.
    await queues.send(target.queueUrl, JSON.stringify(body), 0, workBy);
    tally.dispatches += 1;
  }

  /** The end of a job can be lost, and its name would then ask for a runner every minute. */
  async function forgetEndedJobs(set: ScaleSet): Promise<void> {
    if (!isFarShort(backlog.count, backlog.jobs)) return;
    const old = backlog.jobs.filter(({ assignedAt }) => clock.now() - assignedAt > NEWS_COMES_WITHIN_MS);
    const waiting = await stillWaiting(services, set, old, SCALE_SET_TIME.step(listenBy));
    const kept = backlog.jobs.filter((job) => !old.includes(job) || waiting.includes(job));
    backlog = withJobs(backlog, kept, clock.now());
  }

  /** The acknowledgement comes last. Until then the message comes again, to the next session if need be. */
  async function handle(set: ScaleSet, session: ScaleSetSession, message: SetMessage): Promise<void> {
    const offered = message.news.flatMap((news) => (news.type === 'available' ? news.requestId : []));
    if (offered.length > 0) await session.acquire(offered, workBy);
    backlog = withNews(backlog, message.count, message.news, clock.now());
    history.note(message.news);
    // The next message may say that the jobs in this one have been cancelled.
    await Promise.all([dispatch(set, message.hasMore ? [] : backlog.jobs), save(SCALE_SET_TIME.step(workBy))]);
    await session.acknowledge(message.id, workBy);
    tally.messages += 1;
  }

  async function poll(set: ScaleSet, session: ScaleSetSession): Promise<void> {
    while (!listenBy.isAlmostOver) {
      const startedAt = clock.now();
      // With no capacity, GitHub keeps a paused pool's new jobs to itself, and can give them to another set.
      const message = await session.poll(isPaused ? 0 : target.maximumCount, listenBy);
      [heardAt, trouble] = [clock.now(), undefined];
      if (!message)
        await clock.sleep(Math.min(Math.max(0, startedAt + SHORTEST_POLL_MS - heardAt), listenBy.remainingMs));
      if (message || !listenBy.isAlmostOver) await readPause();
      if (message) await handle(set, session, message);
      if (!message?.hasMore) await history.catchUp(SCALE_SET_TIME.step(workBy));
    }
  }

  /** Returns why it could not listen to the end, if it could not. */
  async function holdSession(): Promise<{ failure: Failure; isTaken?: boolean } | undefined> {
    const [found] = await Promise.all([attempt(findOrCreate(services, spec, listenBy)), readPause()]);
    if (failed(found)) return { failure: found };
    const { set } = found;
    isNew ||= found.isNew;
    // The jobs of a set that has vanished are assigned anew.
    if (set.id !== setId) [setId, backlog] = [set.id, NO_BACKLOG];

    const session = await attempt(scaleSets.openSession(set, listenerName, workBy));
    if (failed(session)) return { failure: session, isTaken: session.kind === 'conflict' };
    const serve = async () => {
      // An earlier run has acknowledged the messages, so only this count tells of a backlog.
      backlog = withNews(backlog, session.count, [], clock.now());
      await forgetEndedJobs(set);
      await dispatch(set, backlog.jobs);
      if (set.disableAutoUpdate !== spec.disableAutoUpdate) await updateSet(set);
      await poll(set, session);
    };
    const failure = await attempt(serve()).finally(() => close(session));
    return failed(failure) ? { failure } : undefined;
  }

  async function updateSet(set: ScaleSet): Promise<void> {
    const result = await attempt(scaleSets.setAutoUpdate(set, spec, SCALE_SET_TIME.step(listenBy)));
    if (failed(result)) services.log.warn(`could not update the scale set ${set.name}`, { error: result.message });
  }

  async function close(session: ScaleSetSession): Promise<void> {
    const result = await attempt(session.close(SCALE_SET_TIME.close(deadline)));
    if (failed(result)) services.log.warn(`could not close the session on ${spec.name}`, { error: result.message });
  }

  for (let failures = 0; failures === 0 || listenBy.remainingMs > SHORTEST_SESSION_MS; failures++) {
    const ended = await holdSession();
    if (!ended) break;
    trouble = {
      reason: ended.isTaken ? 'session-taken' : 'listen-failed',
      error: ended.failure.message,
      since: trouble?.since ?? (heardAt === stored?.heardAt ? stored?.trouble?.since : undefined) ?? clock.now(),
    };
    // A missing group or right will not be mended within this run.
    if (failures > 0 && ['rejected', 'denied'].includes(ended.failure.kind)) break;
    const pauseMs = ended.failure.retryAfterMs ?? PAUSES_MS[Math.min(failures, PAUSES_MS.length - 1)]!;
    if (pauseMs + SHORTEST_SESSION_MS > listenBy.remainingMs) break;
    await clock.sleep(pauseMs);
  }

  await save(deadline);
  return {
    target,
    reason: trouble?.reason ?? (isPaused ? 'pool-paused' : 'listened'),
    error: trouble?.error,
    troubleSince: trouble?.since,
    isNew,
    waiting: Math.max(backlog.count, backlog.jobs.length),
    ...tally,
    waits: history.takeWaits(),
  };
}
