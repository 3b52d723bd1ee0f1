// Listens to one scale set for the length of one run.
import type { ScaleSetSession } from '../fleet/ports.js';
import {
  scaleSetKey,
  type ScaleSet,
  type ScaleSetSpec,
  type ScaleSetState,
  type SetMessage,
} from '../fleet/scale-set.js';
import type { SetDispatch } from '../fleet/set-dispatch.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Backlog, ScaleSetRecord } from '../ledger/records.js';
import { findOrCreate } from '../launch/scale-set.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { SCALE_SET_TIME } from '../runtime/time-budgets.js';
import { NO_BACKLOG, withNews, withoutEndedJobs } from './backlog.js';
import type { JobHistory } from './history.js';
import type { SetDecision } from './report.js';

/** The pauses after a failure, and then the last one again and again. An abandoned session frees in a minute or so. */
const PAUSES_MS = [0.2, 1, 2, 5].map((seconds) => seconds * SECOND_MS);
/** Keeps a service that answers empty polls at once from being flooded. */
const SHORTEST_POLL_MS = SECOND_MS;
/** With less, a session could be opened too late to be closed. */
const SHORTEST_SESSION_MS = 2 * SECOND_MS;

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

/** Why a session could not be opened, or ended early. */
interface Setback {
  reason: NonNullable<ScaleSetRecord['trouble']>['reason'];
  failure: Failure;
}

/** One run for one set. */
export class Listener {
  readonly #services: ListenerServices;
  readonly #target: Target;
  readonly #name: string;
  readonly #history: JobHistory;
  readonly #deadline: Deadline;
  readonly #listenBy: Deadline;
  /** A message that arrives with the last poll still has until then to reach the build queue. */
  readonly #workBy: Deadline;
  readonly #tally = { isNew: false, messages: 0, dispatches: 0 };
  /** Absent until this run has had the session. Before that, another run may still be adding to the stored one. */
  #record: ScaleSetRecord | undefined;
  #isPaused = false;

  constructor(
    services: ListenerServices,
    target: Target,
    own: { name: string; history: JobHistory },
    deadline: Deadline,
  ) {
    this.#services = services;
    this.#target = target;
    this.#name = own.name;
    this.#history = own.history;
    this.#deadline = deadline;
    this.#listenBy = SCALE_SET_TIME.listen(deadline);
    this.#workBy = SCALE_SET_TIME.handle(deadline);
  }

  async listen(): Promise<SetDecision> {
    const startedAt = this.#services.clock.now();
    let setback = await this.#holdSession();
    let retries = 0;
    while (setback && (await this.#waitToRetry(setback.failure, retries))) {
      retries += 1;
      setback = await this.#holdSession();
    }

    const trouble = await this.#saveOutcome(setback, startedAt);
    const { count, jobs } = this.#record?.backlog ?? NO_BACKLOG;
    return {
      target: this.#target,
      reason: setback?.reason ?? (this.#isPaused ? 'pool-paused' : 'listened'),
      error: setback?.failure.message,
      troubleSince: trouble?.since,
      hadSession: this.#record !== undefined,
      waiting: this.#record && Math.max(count, jobs.length),
      waits: this.#history.takeWaits(),
      ...this.#tally,
    };
  }

  /** Says whether another try is worth making. */
  async #waitToRetry({ kind, retryAfterMs }: Failure, retries: number): Promise<boolean> {
    // A missing group or right will not be mended within this run.
    if (retries > 0 && (kind === 'rejected' || kind === 'denied')) return false;
    const pauseMs = retryAfterMs ?? PAUSES_MS[Math.min(retries, PAUSES_MS.length - 1)]!;
    if (pauseMs + SHORTEST_SESSION_MS > this.#listenBy.remainingMs) return false;
    await this.#services.clock.sleep(pauseMs);
    return true;
  }

  async #holdSession(): Promise<Setback | undefined> {
    const { scaleSets, log } = this.#services;
    const { spec } = this.#target;
    const [found] = await Promise.all([attempt(findOrCreate(this.#services, spec, this.#listenBy)), this.#readPause()]);
    if (failed(found)) return { reason: 'listen-failed', failure: found };
    this.#tally.isNew ||= found.isNew;

    const session = await attempt(scaleSets.openSession(found.set, this.#name, this.#workBy));
    if (failed(session))
      return { reason: session.kind === 'conflict' ? 'session-taken' : 'listen-failed', failure: session };
    try {
      const failure = await attempt(this.#serve(found.set, session));
      return failed(failure) ? { reason: 'listen-failed', failure } : undefined;
    } finally {
      const closed = await attempt(session.close(SCALE_SET_TIME.close(this.#deadline)));
      if (failed(closed)) log.warn(`could not close the session on ${spec.name}`, { error: closed.message });
    }
  }

  async #serve(set: ScaleSetState, session: ScaleSetSession): Promise<void> {
    const { ledger, clock } = this.#services;
    const known = this.#record ?? (await ledger.read('scale-set', scaleSetKey(set), this.#step()));
    // The jobs of a set that has vanished are assigned anew.
    const backlog = known?.id === set.id ? known.backlog : NO_BACKLOG;
    // An earlier run may have acknowledged every message, and then only the session's count tells of the jobs that wait.
    const record = { id: set.id, backlog: withNews(backlog, session.count, [], clock.now()), heardAt: clock.now() };
    this.#record = record;
    record.backlog = await withoutEndedJobs(this.#services, set, record.backlog, this.#step());
    await this.#dispatch(set, record.backlog);
    await this.#updateSetting(set);

    while (!this.#listenBy.isAlmostOver) {
      const message = await this.#poll(session);
      record.heardAt = clock.now();
      if (message) await this.#handle(set, session, record, message);
      if (!message?.hasMore) await this.#history.catchUp(this.#step());
    }
  }

  async #poll(session: ScaleSetSession): Promise<SetMessage | undefined> {
    const { clock } = this.#services;
    const soonest = this.#listenBy.atMost(SHORTEST_POLL_MS);
    // A paused pool reports no capacity. GitHub then assigns it no new jobs, and can give them to another set.
    const message = await session.poll(this.#isPaused ? 0 : this.#target.maximumCount, this.#listenBy);
    if (!message) await clock.sleep(soonest.remainingMs);
    if (!this.#listenBy.isAlmostOver) await this.#readPause();
    return message;
  }

  /** The acknowledgement comes last. Until then the message comes again, to the next session if need be. */
  async #handle(set: ScaleSet, session: ScaleSetSession, record: ScaleSetRecord, message: SetMessage): Promise<void> {
    const { ledger, clock } = this.#services;
    const offered = message.news.flatMap((news) => (news.type === 'available' ? news.requestId : []));
    if (offered.length > 0) await session.acquire(offered, this.#workBy);
    record.backlog = withNews(record.backlog, message.count, message.news, clock.now());
    this.#history.note(message.news);
    await Promise.all([
      // The next message may say that the jobs in a full one have been cancelled.
      this.#dispatch(set, message.hasMore ? { ...record.backlog, jobs: [] } : record.backlog),
      ledger.update('scale-set', scaleSetKey(set), () => record, this.#step()),
    ]);
    await session.acknowledge(message.id, this.#workBy);
    this.#tally.messages += 1;
  }

  async #dispatch({ id, name, owner }: ScaleSet, { count, jobs, waitingSince }: Backlog): Promise<void> {
    const { queues, clock } = this.#services;
    if (this.#isPaused || waitingSince === undefined || count + jobs.length === 0) return;
    const body: SetDispatch = { scaleSet: { id, name, owner: owner.name }, count, jobs, waitingSince, at: clock.now() };
    // With no delay, whatever the queue's own is: scale-up counts the idle runners that the delay would wait for.
    await queues.send(this.#target.queueUrl, JSON.stringify(body), 0, this.#workBy);
    this.#tally.dispatches += 1;
  }

  /** Only the session's holder may change the set, since it could otherwise be another listener's. */
  async #updateSetting(set: ScaleSetState): Promise<void> {
    const { scaleSets, log } = this.#services;
    const { spec } = this.#target;
    if (set.disableAutoUpdate === spec.disableAutoUpdate) return;
    const result = await attempt(scaleSets.setAutoUpdate(set, spec, this.#step()));
    if (failed(result)) log.warn(`could not update the scale set ${set.name}`, { error: result.message });
  }

  async #readPause(): Promise<void> {
    const pool = await this.#services.ledger.read('pool', this.#target.environment, this.#step());
    this.#isPaused = pool?.pause !== undefined;
  }

  /** Returns the trouble as it is now recorded, with the time at which it began. */
  async #saveOutcome(setback: Setback | undefined, startedAt: number): Promise<ScaleSetRecord['trouble']> {
    const change = (stored: ScaleSetRecord = { backlog: NO_BACKLOG }): ScaleSetRecord => {
      const isAnotherRunOfOurs = !this.#record && (stored.heardAt ?? -Infinity) > startedAt;
      if (isAnotherRunOfOurs) return stored;
      const since = stored.trouble?.since ?? startedAt;
      const trouble = setback && { reason: setback.reason, error: setback.failure.message, since };
      return { ...(this.#record ?? stored), trouble };
    };
    const saved = await this.#services.ledger.update(
      'scale-set',
      scaleSetKey(this.#target.spec),
      change,
      this.#deadline,
    );
    return failed(saved) ? undefined : saved?.trouble;
  }

  #step(): Deadline {
    return SCALE_SET_TIME.step(this.#workBy);
  }
}
