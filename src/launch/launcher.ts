import QuickLRU from 'quick-lru';
import { accountOf, ownerKey, type Owner } from '../fleet/owner.js';
import type { Creator, TagFilter } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { keepsBeingReclaimed } from '../ledger/reclaims.js';
import type { Decision } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { limitAfterWaste, withAttempt, type LaunchAttempt, type RecentFailures } from './backoff.js';
import { discard } from './enrol.js';
import { provision } from './provision.js';
import { registrars } from './registrar.js';
import { allGet, type LaunchOrder, type LaunchResults } from './result.js';
import { RunnerGroups } from './runner-group.js';
import { readSlots, slotsTaken, withClaims, withClaimsSettled, type Slots } from './slots.js';
import { findLatecomers } from './unanswered.js';

/** A fleet request, a registration and an undo; each token then takes its turn in the SSM quota. */
const LAUNCH_OVERHEAD_MS = 4 * SECOND_MS;
const TOKEN_SAFETY_FACTOR = 1.25;
/** A claim that a crash leaves behind outlasts its invocation by this much, so that EC2 can show what it launched. */
const CLAIM_GRACE_MS = 15 * SECOND_MS;
/** GitHub counts requests by the minute, and a registration follows its claim by some seconds. */
const REGISTRATION_MEMORY_MS = 70 * SECOND_MS;
const POINTS_PER_REGISTRATION = 5;

export type LaunchServices = LedgerServices<'instances' | 'parameters' | 'runners'>;
type LauncherSettings = LaunchSettings & { maximumCount: number; pointsPerMinute: number };

/** Launches for scale-up and the warm pool: as many orders as have slots, time and registrations. */
export class Launcher {
  readonly groups: RunnerGroups;
  readonly #services: LaunchServices;
  readonly #settings: LauncherSettings;
  readonly #createdBy: Creator;
  readonly #registrarFor: ReturnType<typeof registrars>;
  readonly #discards: Decision[] = [];
  readonly #ownHolders = new QuickLRU<string, true>({ maxSize: 1000 });

  constructor(services: LaunchServices, settings: LauncherSettings, createdBy: Creator) {
    this.#services = services;
    this.#settings = settings;
    this.#createdBy = createdBy;
    this.groups = new RunnerGroups(services, settings.runnerGroup);
    this.#registrarFor = registrars(services, settings, this.groups);
  }

  readSlots(filter: TagFilter | undefined, deadline: Deadline): Promise<Slots> {
    return readSlots(this.#services, this.#settings.environment, filter, deadline);
  }

  /** How many of `wanted` runners GitHub's limits let us register in time. */
  registrable(owner: Owner, wanted: number, deadline: Deadline): number {
    const longestWaitMs = LAUNCH_TIME.waitForRegistrations(deadline).remainingMs;
    let count = wanted;
    while (count > 0 && this.#registrationWaitMs(owner, count) > longestWaitMs) count -= 1;
    return count;
  }

  /** How many more runners fit this minute's budget, where other containers have been registering for the account too. */
  registrationsLeftByOthers(owner: Owner, { pool }: Slots): number {
    const { ephemeral, jitConfig, pointsPerMinute } = this.#settings;
    const since = this.#services.clock.now() - REGISTRATION_MEMORY_MS;
    const recent = Object.values(pool.claims ?? {}).filter(
      (claim) => claim.at > since && accountOf(claim.owner) === accountOf(ownerKey(owner)),
    );
    // This container's own pacing knows of its own registrations, and can wait for them more exactly.
    if (!ephemeral || !jitConfig || recent.every(({ holder }) => this.#ownHolders.has(holder))) return Infinity;
    return Math.max(0, Math.floor(pointsPerMinute / POINTS_PER_REGISTRATION) - recent.length);
  }

  /** Serves the earlier orders first, if it cannot serve all. `slots` is what the orders were planned on. */
  async launch(orders: LaunchOrder[], slots: Slots, deadline: Deadline): Promise<LaunchResults> {
    const { clock, ledger, random } = this.#services;
    await this.#discardLatecomers(slots, LAUNCH_TIME.discardLatecomers(deadline));
    const holder = random().toString(36).slice(2);
    this.#ownHolders.set(holder, true);
    const { claimed, refused } = await this.#claim(
      orders.slice(0, this.#affordable(deadline)),
      slots,
      holder,
      deadline,
    );
    const results = new Map([...allGet(orders, { reason: 'out-of-time' }), ...refused]);
    if (claimed.length === 0) return results;

    const attempts: LaunchAttempt[] = [];
    const launchBy = LAUNCH_TIME.provision(deadline);
    const limit = this.#settings.reclaimsBeforeOnDemand;
    const avoidsSpot = limit !== undefined && keepsBeingReclaimed(slots.pool, limit, clock.now());
    const byAccount = groupBy(claimed, ({ owner }) => accountOf(ownerKey(owner)));
    await mapConcurrently([...byAccount.values()], async (ofAccount) => {
      const registrable = await this.#waitForRegistrations(ofAccount, launchBy);
      for (const order of ofAccount.slice(registrable.length)) results.set(order, { reason: 'registration-limited' });
      const byKind = groupBy(registrable, ({ owner, customisation, onDemand }) =>
        JSON.stringify([ownerKey(owner), customisation, avoidsSpot || !!onDemand]),
      );
      await mapConcurrently([...byKind.values()], async (ofKind) => {
        const outcome = await this.#launchKind(ofKind, avoidsSpot, slots.pool.failures ?? {}, launchBy);
        for (const [order, result] of outcome.results) results.set(order, result);
        if (outcome.attempt) attempts.push(outcome.attempt);
      });
    });

    const launched = new Map<string, string>();
    for (const [{ key }, result] of results) if ('instanceId' in result) launched.set(key, result.instanceId);
    const now = clock.now();
    await ledger.update(
      'pool',
      this.#settings.environment,
      (pool = {}) => ({
        ...withClaimsSettled(pool, holder, launched, now),
        failures: attempts.reduce((failures, one) => withAttempt(failures, one, now), pool.failures ?? {}),
      }),
      deadline,
    );
    return results;
  }

  /** The decisions about the instances whose launches were undone since this was last called. */
  takeDiscards(): Decision[] {
    return this.#discards.splice(0);
  }

  async #discardLatecomers({ pool }: Slots, deadline: Deadline): Promise<void> {
    const latecomers = await findLatecomers(this.#services, pool, deadline);
    await mapConcurrently(latecomers, ({ id }) => discard(this.#undoing(), id, deadline));
  }

  async #claim(orders: LaunchOrder[], slots: Slots, holder: string, deadline: Deadline) {
    const refused: LaunchResults = new Map();
    if (orders.length === 0) return { claimed: [], refused };
    const { clock, ledger } = this.#services;
    const { environment, maximumCount: maximum } = this.#settings;
    const now = clock.now();
    const terms = { holder, maximum, now, until: now + deadline.remainingMs + CLAIM_GRACE_MS };
    const requests = orders.map(({ key, owner, job }) => ({ key, owner, jobId: job?.id }));
    const claimBy = LAUNCH_TIME.claim(deadline);
    const pool = await ledger.update(
      'pool',
      environment,
      (current = {}) => withClaims({ ...slots, pool: current }, requests, terms),
      claimBy,
    );
    if (failed(pool)) {
      // With no maximum, a claim only guards against copies of a dispatch, and a second runner is better than none.
      if (maximum === Infinity) return { claimed: orders, refused };
      return { claimed: [], refused: allGet(orders, { reason: 'slots-unknown', error: pool.message }) };
    }

    const isClaimed = ({ key }: LaunchOrder) => pool?.claims?.[key]?.holder === holder;
    for (const order of orders.filter((one) => !isClaimed(one))) {
      const isFull = slotsTaken({ ...slots, pool: pool! }, order.owner, now) >= maximum;
      refused.set(order, { reason: isFull ? 'at-maximum' : 'launch-in-progress' });
    }
    return { claimed: orders.filter(isClaimed), refused };
  }

  /** Returns the orders that can be registered, once they can. */
  async #waitForRegistrations(orders: [LaunchOrder, ...LaunchOrder[]], deadline: Deadline): Promise<LaunchOrder[]> {
    const [{ owner }] = orders;
    const count = this.registrable(owner, orders.length, deadline);
    const waitMs = count > 0 ? this.#registrationWaitMs(owner, count) : 0;
    if (waitMs > 0) await this.#services.clock.sleep(waitMs);
    return orders.slice(0, count);
  }

  async #launchKind(
    orders: [LaunchOrder, ...LaunchOrder[]],
    avoidsSpot: boolean,
    failures: RecentFailures,
    deadline: Deadline,
  ): Promise<{ results: LaunchResults; attempt?: LaunchAttempt }> {
    const kind = avoidsSpot ? { ...orders[0], onDemand: true } : orders[0];
    const allowed = limitAfterWaste(failures, kind, this.#services.clock.now())?.count ?? Infinity;
    const unserved = new Map([
      ...allGet(orders, { reason: 'out-of-time' }),
      ...allGet(orders.slice(allowed), { reason: 'launches-paused' }),
    ]);
    if (allowed === 0 || this.#affordable(deadline) === 0) return { results: unserved };

    const registrar = await attempt(
      this.#registrarFor(kind.owner, kind.customisation.labels, LAUNCH_TIME.askGitHub(deadline)),
    );
    if (failed(registrar)) {
      const reason = registrar.kind === 'rate-limited' ? 'registration-limited' : 'github-unavailable';
      const githubRefusal = { reason, error: registrar.message } as const;
      return {
        results: allGet(orders, githubRefusal),
        attempt: { kind, launched: false, wasted: false, githubRefusal },
      };
    }

    const served = orders.slice(0, Math.min(allowed, this.#affordable(deadline)));
    if (served.length === 0) return { results: unserved };
    const provisioning = { ...this.#undoing(), settings: this.#settings, createdBy: this.#createdBy, registrar };
    const outcome = await provision(provisioning, kind, served, deadline);
    return { ...outcome, results: new Map([...unserved, ...outcome.results]) };
  }

  #registrationWaitMs(owner: Owner, count: number): number {
    const { ephemeral, jitConfig } = this.#settings;
    return ephemeral && jitConfig ? this.#services.runners.jitWaitMs(owner, count) : 0;
  }

  #affordable(deadline: Deadline): number {
    const tokenMs = (SECOND_MS / this.#settings.ssmWritesPerSecond) * TOKEN_SAFETY_FACTOR;
    return Math.max(0, Math.floor((deadline.remainingMs - LAUNCH_OVERHEAD_MS) / tokenMs));
  }

  #undoing() {
    const onDiscard = (decision: Decision) => void this.#discards.push(decision);
    return { services: this.#services, mayTerminate: this.#createdBy === 'scaleUp', onDiscard };
  }
}
