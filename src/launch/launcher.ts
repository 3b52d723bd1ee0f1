// Makes the launches that scale-up or the warm pool has decided on: it claims their slots, books their turns, gets the
// instances, and tells the breakers how that went.
import { allowanceOf } from '../demand/breaker.js';
import { classKey } from '../demand/class.js';
import { isLive, type Instance } from '../fleet/instance.js';
import type { Scope } from '../fleet/owner.js';
import { UNREAD, type ObservedInstance } from '../fleet/reading.js';
import { canBeStarted } from '../fleet/standby.js';
import type { Creator } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { keepsBeingReclaimed } from '../ledger/reclaims.js';
import type { BreakerRecord } from '../ledger/records.js';
import { PoolObserver, type ObservedPool } from '../observe/pool.js';
import type { Decision } from '../report/decision.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { bootTimeOf, breakerKeyOf, Breakers, hasBootTrouble, launchOutcome, STANDBY_START } from './breakers.js';
import { claimSlots, settleClaims } from './claims.js';
import { discard, NO_TOKEN } from './enrol.js';
import { provision, type Provided } from './provision.js';
import { registrars } from './registrar.js';
import {
  allGet,
  labelSetOfKind,
  type LaunchKind,
  type LaunchOrder,
  type LaunchResult,
  type LaunchResults,
} from './result.js';
import { RunnerGroups } from './runner-group.js';
import { listStopped } from './standby.js';
import { hasTimeToLaunch, TurnKeeper } from './turn-keeper.js';
import type { Turn } from './turns.js';
import { findLatecomers } from './unanswered.js';

export type LaunchServices = LedgerServices<'instances' | 'parameters' | 'runners' | 'scaleSets'>;
type LauncherSettings = LaunchSettings & { maximumCount: number; scope: Scope };

/** What the orders were planned on. */
export interface LaunchBasis {
  observed: ObservedPool;
  /** By class key. */
  breakers: Map<string, BreakerRecord>;
}

const ownerOf = ({ owner }: LaunchOrder) => owner;
const classOf = (kind: LaunchKind) => classKey(kind.owner, labelSetOfKind(kind));
const isRegistrationLimited = (result: LaunchResult) => 'reason' in result && result.reason === 'registration-limited';

export class Launcher {
  readonly observer: PoolObserver;
  readonly breakers: Breakers;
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
    this.observer = new PoolObserver(services, { ...settings, bootTimeMs: bootTimeOf(settings) });
    this.breakers = new Breakers(services, settings);
    this.groups = new RunnerGroups(services, settings.runnerGroup);
    this.turns = new TurnKeeper(services, settings, `${settings.environment} ${createdBy}`);
    this.#registrarFor = registrars(services, settings, this.groups);
  }

  /** Serves the earlier orders first, if it cannot serve all. */
  async launch(orders: LaunchOrder[], basis: LaunchBasis, deadline: Deadline): Promise<LaunchResults> {
    const services = this.#services;
    const { observed } = basis;
    const latecomers = await findLatecomers(services, observed.pool, LAUNCH_TIME.discardLatecomers(deadline));
    const discardBy = LAUNCH_TIME.discardLatecomers(deadline);
    await mapConcurrently(latecomers, ({ id }) => discard(this.#context(), id, NO_TOKEN, discardBy));
    if (!hasTimeToLaunch(deadline)) return allGet(orders, { reason: 'out-of-time' });

    const { environment, maximumCount } = this.#settings;
    const claimant = { environment, maximumCount, holder: randomId(services) };
    const results = await claimSlots(services, claimant, orders, observed, deadline);
    const claimed = orders.filter((order) => !results.has(order));
    if (claimed.length === 0) return results;

    const launchBy = LAUNCH_TIME.provision(deadline);
    const booked = await this.turns.book(claimed.map(ownerOf), launchBy);
    const turnOf = new Map<LaunchOrder, Turn>();
    for (const [index, order] of claimed.entries()) {
      const turn = booked[index]!;
      if (typeof turn === 'string') results.set(order, { reason: turn });
      else turnOf.set(order, turn);
    }

    const unusedTurns: Turn[] = [];
    const limit = this.#settings.reclaimsBeforeOnDemand;
    const avoidsSpot = limit !== undefined && keepsBeingReclaimed(observed.pool, limit, services.clock.now());
    const byKind = groupBy(turnOf.keys(), (order) =>
      [classOf(order), avoidsSpot || !!order.onDemand, this.#settings.standby && !!order.avoidsStandbys].join(),
    );
    await mapConcurrently([...byKind.values()], async (ofKind) => {
      const kind = avoidsSpot ? { ...ofKind[0], onDemand: true } : ofKind[0];
      const turns = ofKind.map((order) => turnOf.get(order)!);
      const startedAt = services.clock.now();
      const provided = await this.#launchKind(kind, ofKind, turns, observed, launchBy);
      for (const [order, result] of provided.results) results.set(order, result);
      // The launches have taken out the turns that they used.
      unusedTurns.push(...turns);
      const outcome = launchOutcome(services, [...provided.results.values()], { startedAt, ...provided });
      const key = classOf(kind);
      // No later launch would close a breaker that a boot test had tripped.
      if (outcome && !kind.bootTestLabel)
        await this.breakers.add(key, 'launches', [outcome], basis.breakers.get(key) ?? {}, deadline);
    });

    const limited = [...turnOf.keys()].filter((order) => isRegistrationLimited(results.get(order)!));
    await Promise.all([
      settleClaims(services, claimant, claimed, results, deadline),
      this.turns.giveBack(unusedTurns, limited.map(ownerOf), deadline),
    ]);
    return results;
  }

  /** The class's instances, with the stopped and ended ones. A started standby belongs to the class `STANDBY_START`. */
  async instancesOf(key: string, { view }: ObservedPool, deadline: Deadline): Promise<ObservedInstance[]> {
    const others = await this.observer.listOthers(deadline);
    const unseen = failed(others) ? [] : others.filter(({ id }) => !view.fleet.has(id));
    const all = [...view.fleet.values(), ...unseen.map((instance) => ({ instance, reading: UNREAD }))];
    return all.filter(({ instance }) => breakerKeyOf(instance) === key);
  }

  /** The decisions about undone launches and about standbys, since this was last called. */
  takeDecisions(): Decision[] {
    return this.#decisions.splice(0);
  }

  /** Each registration takes its turn out of `turns`, so those that remain afterwards were not used. */
  async #launchKind(
    kind: LaunchKind,
    orders: LaunchOrder[],
    turns: Turn[],
    observed: ObservedPool,
    deadline: Deadline,
  ): Promise<Provided> {
    const outOfTime = { results: allGet(orders, { reason: 'out-of-time' }) };
    if (!hasTimeToLaunch(deadline)) return outOfTime;
    const [registrar, standbys] = await Promise.all([
      attempt(this.#registrarFor(kind, LAUNCH_TIME.askGitHub(deadline))),
      this.#standbysFor(kind, observed, LAUNCH_TIME.findStandbys(deadline)),
    ]);
    if (failed(registrar)) {
      const reason = registrar.kind === 'rate-limited' ? 'registration-limited' : 'github-unavailable';
      return { results: allGet(orders, { reason, error: registrar.message }) };
    }
    if (!hasTimeToLaunch(deadline)) return outOfTime;

    const provisioning = {
      createdBy: this.#createdBy,
      registrar: this.turns.inTurn(registrar, turns),
      ...this.#context(),
    };
    return provision(provisioning, kind, orders, standbys, deadline);
  }

  /** The standbys that could serve this kind of order, oldest first. None can if its labels change the instance. */
  async #standbysFor(kind: LaunchKind, observed: ObservedPool, deadline: Deadline): Promise<Instance[]> {
    const isPlain = Object.keys(kind.customisation.overrides).length === 0;
    if (!this.#settings.standby || this.#createdBy !== 'scaleUp' || kind.avoidsStandbys || !isPlain) return [];
    const [stopped, records] = await Promise.all([
      listStopped(this.#context(), deadline),
      this.breakers.read([STANDBY_START], deadline),
    ]);
    const now = this.#services.clock.now();
    const standbys = stopped.filter((one) => canBeStarted(one, now)).sort((a, b) => a.launchedAt - b.launchedAt);
    const known = records.get(STANDBY_START)!;
    const mayBeFailing = hasBootTrouble(known) || stopped.some(({ standby }) => standby?.claim);
    if (standbys.length === 0 || !mayBeFailing) return standbys;

    const started = await this.instancesOf(STANDBY_START, observed, deadline);
    const record = await this.breakers.addBoots(STANDBY_START, started, known, deadline);
    const isUndecided = ({ instance }: ObservedInstance) =>
      isLive(instance) &&
      now - instance.launchedAt < observed.view.bootTimeMs &&
      !record.boots?.some(({ id }) => id === instance.id);
    const allowance = allowanceOf(record, { launches: 0, boots: started.filter(isUndecided).length }, now);
    return standbys.slice(0, allowance?.count);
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
