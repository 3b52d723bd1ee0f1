import { ownerKey } from '../fleet/owner.js';
import type { Creator, TagFilter } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { keepsBeingReclaimed } from '../ledger/reclaims.js';
import type { Decision } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { limitAfterWaste, withAttempt, type LaunchAttempt, type RecentFailures } from './backoff.js';
import { discard, NO_TOKEN } from './enrol.js';
import { provision } from './provision.js';
import { registrars } from './registrar.js';
import { allGet, type LaunchOrder, type LaunchResult, type LaunchResults } from './result.js';
import { RunnerGroups } from './runner-group.js';
import { readSlots, slotsTaken, withClaims, withClaimsSettled, type Slots } from './slots.js';
import { findStandbys } from './standby.js';
import { hasTimeToLaunch, TurnKeeper } from './turn-keeper.js';
import type { Turn } from './turns.js';
import { findLatecomers } from './unanswered.js';

/** A claim that a crash leaves behind outlasts its invocation by this much, so that EC2 can show what it launched. */
const CLAIM_GRACE_MS = 15 * SECOND_MS;

export type LaunchServices = LedgerServices<'instances' | 'parameters' | 'runners'>;
type LauncherSettings = LaunchSettings & { maximumCount: number };

const ownerOf = ({ owner }: LaunchOrder) => owner;
const isRegistrationLimited = (result: LaunchResult) => 'reason' in result && result.reason === 'registration-limited';

/** Launches for scale-up and the warm pool: as many orders as have slots and turns. */
export class Launcher {
  readonly groups: RunnerGroups;
  readonly turns: TurnKeeper;
  readonly #services: LaunchServices;
  readonly #settings: LauncherSettings;
  readonly #createdBy: Creator;
  readonly #registrarFor: ReturnType<typeof registrars>;
  readonly #decisions: Decision[] = [];

  constructor(services: LaunchServices, settings: LauncherSettings, createdBy: Creator) {
    this.#services = services;
    this.#settings = settings;
    this.#createdBy = createdBy;
    this.groups = new RunnerGroups(services, settings.runnerGroup);
    this.turns = new TurnKeeper(services, settings, `${settings.environment} ${createdBy}`);
    this.#registrarFor = registrars(services, settings, this.groups);
  }

  readSlots(filter: TagFilter | undefined, deadline: Deadline): Promise<Slots> {
    return readSlots(this.#services, this.#settings.environment, filter, deadline);
  }

  /** Serves the earlier orders first, if it cannot serve all. `slots` is what the orders were planned on. */
  async launch(orders: LaunchOrder[], slots: Slots, deadline: Deadline): Promise<LaunchResults> {
    const { clock, ledger } = this.#services;
    await this.#discardLatecomers(slots, LAUNCH_TIME.discardLatecomers(deadline));
    const holder = randomId(this.#services);
    const { claimed, refused } = await this.#claim(hasTimeToLaunch(deadline) ? orders : [], slots, holder, deadline);
    const results = new Map([...allGet(orders, { reason: 'out-of-time' }), ...refused]);
    if (claimed.length === 0) return results;

    const launchBy = LAUNCH_TIME.provision(deadline);
    const booked = await this.turns.book(claimed.map(ownerOf), launchBy);
    const turnOf = new Map<LaunchOrder, Turn>();
    for (const [index, order] of claimed.entries()) {
      const turn = booked[index]!;
      if (typeof turn === 'string') results.set(order, { reason: turn });
      else turnOf.set(order, turn);
    }

    const attempts: LaunchAttempt[] = [];
    const unusedTurns: Turn[] = [];
    const limit = this.#settings.reclaimsBeforeOnDemand;
    const avoidsSpot = limit !== undefined && keepsBeingReclaimed(slots.pool, limit, clock.now());
    const byKind = groupBy(turnOf.keys(), ({ owner, customisation, onDemand, avoidsStandbys }) =>
      JSON.stringify([
        ownerKey(owner),
        customisation,
        avoidsSpot || !!onDemand,
        this.#settings.standby && !!avoidsStandbys,
      ]),
    );
    await mapConcurrently([...byKind.values()], async (ofKind) => {
      const turns = ofKind.map((order) => turnOf.get(order)!);
      const outcome = await this.#launchKind(ofKind, turns, avoidsSpot, slots.pool.failures ?? {}, launchBy);
      for (const [order, result] of outcome.results) results.set(order, result);
      if (outcome.attempt) attempts.push(outcome.attempt);
      unusedTurns.push(...turns);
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
    const limited = [...turnOf.keys()].filter((order) => isRegistrationLimited(results.get(order)!));
    await this.turns.settle(unusedTurns, limited.map(ownerOf), deadline);
    return results;
  }

  /** The decisions about undone launches and about standbys, since this was last called. */
  takeDecisions(): Decision[] {
    return this.#decisions.splice(0);
  }

  async #discardLatecomers({ pool }: Slots, deadline: Deadline): Promise<void> {
    const latecomers = await findLatecomers(this.#services, pool, deadline);
    await mapConcurrently(latecomers, ({ id }) => discard(this.#context(), id, NO_TOKEN, deadline));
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

  /** Each registration takes its turn out of `turns`, so those that remain afterwards were not used. */
  async #launchKind(
    orders: [LaunchOrder, ...LaunchOrder[]],
    turns: Turn[],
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
    if (allowed === 0 || !hasTimeToLaunch(deadline)) return { results: unserved };

    const usesStandbys = this.#settings.standby && this.#createdBy === 'scaleUp';
    const [registrar, standbys] = await Promise.all([
      attempt(this.#registrarFor(kind.owner, kind.customisation.labels, LAUNCH_TIME.askGitHub(deadline))),
      usesStandbys ? findStandbys(this.#context(), kind, LAUNCH_TIME.findStandbys(deadline)) : [],
    ]);
    if (failed(registrar)) {
      const reason = registrar.kind === 'rate-limited' ? 'registration-limited' : 'github-unavailable';
      const githubRefusal = { reason, error: registrar.message } as const;
      return {
        results: allGet(orders, githubRefusal),
        attempt: { kind, launched: false, wasted: false, githubRefusal },
      };
    }

    if (!hasTimeToLaunch(deadline)) return { results: unserved };
    const served = orders.slice(0, allowed);
    const provisioning = {
      ...this.#context(),
      createdBy: this.#createdBy,
      registrar: this.turns.inTurn(registrar, turns),
    };
    const outcome = await provision(provisioning, kind, served, standbys, deadline);
    return { ...outcome, results: new Map([...unserved, ...outcome.results]) };
  }

  #context() {
    const onDecision = (decision: Decision) => void this.#decisions.push(decision);
    return {
      services: this.#services,
      settings: this.#settings,
      mayTerminate: this.#createdBy === 'scaleUp',
      onDecision,
    };
  }
}
