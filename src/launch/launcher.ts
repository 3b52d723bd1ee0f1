import { toInstance, type Instance } from '../fleet/instance.js';
import { accountOf, ownerKey, type Owner } from '../fleet/owner.js';
import type { InstanceGrant, Services } from '../fleet/ports.js';
import { launchTags, type Creator, type Tags } from '../fleet/tags.js';
import type { Decision } from '../report/decision.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { acquireInstances } from './acquire.js';
import { limitAfterWaste, withAttempt, type LaunchAttempt, type RecentFailures } from './backoff.js';
import { discard, enrol } from './enrol.js';
import { RecentLaunches } from './recent-launches.js';
import { registrars, type Registrar } from './registrar.js';
import type { LaunchFailure, LaunchKind, LaunchResult } from './result.js';
import { RunnerGroups } from './runner-group.js';
import { UnansweredLaunches } from './unanswered.js';

/** A fleet request, a registration and an undo; each token then takes its turn in the SSM quota. */
const LAUNCH_OVERHEAD_MS = 4 * SECOND_MS;
const TOKEN_SAFETY_FACTOR = 1.25;

export interface LaunchOrder extends LaunchKind {
  /** Written once the instance has its token. */
  tags: Tags;
}

export type LaunchServices = Services<'instances' | 'parameters' | 'runners'>;

type Results = Map<LaunchOrder, LaunchResult>;

const allGet = (orders: LaunchOrder[], result: LaunchResult): Results => new Map(orders.map((one) => [one, result]));

/** Turns orders into instances that have their tokens: it acquires them from EC2, and then enrols each. */
export class Launcher {
  readonly groups: RunnerGroups;
  recentFailures: RecentFailures = {};
  readonly #services: LaunchServices;
  readonly #settings: LaunchSettings;
  readonly #creator: Creator;
  readonly #recent: RecentLaunches;
  readonly #unanswered: UnansweredLaunches;
  readonly #discards: Decision[] = [];
  readonly #registrarFor: ReturnType<typeof registrars>;

  constructor(services: LaunchServices, settings: LaunchSettings, creator: Creator) {
    this.#services = services;
    this.#settings = settings;
    this.#creator = creator;
    this.groups = new RunnerGroups(services, settings.runnerGroup);
    this.#recent = new RecentLaunches(services, settings.environment);
    this.#unanswered = new UnansweredLaunches(services);
    this.#registrarFor = registrars(services, settings, this.groups);
  }

  async liveInstances(deadline: Deadline, tags?: Record<string, string[]>): Promise<Instance[]> {
    // Before the count, so that the slots of instances that will never get a token are free again.
    const clearBy = LAUNCH_TIME.discardLatecomers(deadline);
    await mapConcurrently(await this.#unanswered.latecomers(clearBy), (id) => discard(this.#undoing(), id, clearBy));
    return this.#recent.liveInstances(deadline, tags);
  }

  /** The decisions about the instances whose launches were undone since this was last called. */
  takeDiscards(): Decision[] {
    return this.#discards.splice(0);
  }

  /** How many of `wanted` runners GitHub's limits let us register in time. */
  registrable(owner: Owner, wanted: number, deadline: Deadline): number {
    let count = wanted;
    while (count > 0 && this.#registrationWaitMs(owner, count) > LAUNCH_TIME.waitForRegistrations(deadline).remainingMs)
      count -= 1;
    return count;
  }

  /** Serves the earlier orders first, if it cannot serve all. */
  async launch(orders: LaunchOrder[], deadline: Deadline): Promise<Results> {
    const results = allGet(orders, { reason: 'out-of-time' });
    const affordable = orders.slice(0, this.#affordable(deadline));
    const byAccount = groupBy(affordable, ({ owner }) => accountOf(ownerKey(owner)));
    await mapConcurrently([...byAccount.values()], async (ofAccount) => {
      const [{ owner }] = ofAccount;
      const count = this.registrable(owner, ofAccount.length, deadline);
      for (const order of ofAccount.slice(count)) results.set(order, { reason: 'registration-limited' });
      const waitMs = count > 0 ? this.#registrationWaitMs(owner, count) : 0;
      if (waitMs > 0) await this.#services.clock.sleep(waitMs);

      const byKind = groupBy(ofAccount.slice(0, count), (one) =>
        JSON.stringify([ownerKey(one.owner), one.customisation]),
      );
      for (const ofKind of await mapConcurrently([...byKind.values()], (some) => this.#launchKind(some, deadline))) {
        for (const [order, result] of ofKind) results.set(order, result);
      }
    });
    return results;
  }

  #registrationWaitMs(owner: Owner, count: number): number {
    const { ephemeral, jitConfig } = this.#settings;
    return ephemeral && jitConfig ? this.#services.runners.jitWaitMs(owner, count) : 0;
  }

  #affordable(deadline: Deadline): number {
    const tokenMs = (SECOND_MS / this.#settings.ssmWritesPerSecond) * TOKEN_SAFETY_FACTOR;
    return Math.max(0, Math.floor((deadline.remainingMs - LAUNCH_OVERHEAD_MS) / tokenMs));
  }

  async #launchKind(orders: [LaunchOrder, ...LaunchOrder[]], deadline: Deadline): Promise<Results> {
    const [kind] = orders;
    const allowed = limitAfterWaste(this.recentFailures, kind, this.#services.clock.now())?.count ?? Infinity;
    if (allowed === 0) return allGet(orders, { reason: 'launches-paused' });
    if (this.#affordable(deadline) === 0) return allGet(orders, { reason: 'out-of-time' });

    const registrar = await attempt(
      this.#registrarFor(kind.owner, kind.customisation.labels, LAUNCH_TIME.askGitHub(deadline)),
    );
    if (failed(registrar)) {
      const reason = registrar.kind === 'rate-limited' ? 'registration-limited' : 'github-unavailable';
      const githubRefusal = { reason, error: registrar.message } as const;
      this.#record(kind, { launched: false, wasted: false, githubRefusal });
      return allGet(orders, githubRefusal);
    }

    const served = orders.slice(0, Math.min(allowed, this.#affordable(deadline)));
    return new Map([
      ...allGet(orders, { reason: 'out-of-time' }),
      ...allGet(orders.slice(allowed), { reason: 'launches-paused' }),
      ...(served.length > 0 ? await this.#acquireAndEnrol(kind, served, registrar, deadline) : []),
    ]);
  }

  async #acquireAndEnrol(
    kind: LaunchKind,
    orders: LaunchOrder[],
    registrar: Registrar,
    deadline: Deadline,
  ): Promise<Results> {
    const [services, settings] = [this.#services, this.#settings];
    const tags = launchTags({
      environment: settings.environment,
      owner: kind.owner,
      createdBy: this.#creator,
      traceId: services.traceId?.(),
    });
    const wanted = { count: orders.length, overrides: kind.customisation.overrides, tags };
    const grant = await acquireInstances(services, settings, this.#unanswered, wanted, LAUNCH_TIME.acquire(deadline));
    const launchedAt = services.clock.now();
    const ec2Refusal = grant.instanceIds.length < orders.length ? shortfall(grant, settings) : undefined;
    const results: Results = ec2Refusal ? allGet(orders.slice(grant.instanceIds.length), ec2Refusal) : new Map();

    const enrolment = { ...this.#undoing(), settings, registrar };
    await mapConcurrently([...grant.instanceIds.entries()], async ([index, instanceId]) => {
      const order = orders[index];
      if (!order) return discard(enrolment, instanceId, deadline);
      const enrolled = await enrol(enrolment, instanceId, order.tags, deadline);
      if (failed(enrolled)) return void results.set(order, this.#enrolmentFailure(kind, enrolled));
      this.#recent.remember(
        toInstance({ id: instanceId, state: 'pending', launchedAt, tags: { ...tags, ...enrolled } }),
      );
      results.set(order, { instanceId });
    });

    const reasons = [...results.values()].map((result) => ('reason' in result ? result.reason : 'launched'));
    const wasted = reasons.includes('registration-failed') || grant.inDoubt === true;
    this.#record(kind, { launched: reasons.includes('launched'), wasted, ec2Refusal });
    return results;
  }

  /** GitHub says how long its limit lasts, so that needs no pause of our own on top. */
  #enrolmentFailure({ owner }: LaunchKind, { kind, message }: Failure): LaunchFailure {
    const limited = (kind === 'rate-limited' || kind === 'deadline') && this.#registrationWaitMs(owner, 1) > 0;
    return { reason: limited ? 'registration-limited' : 'registration-failed', error: message };
  }

  #record(kind: LaunchKind, outcome: LaunchAttempt): void {
    this.recentFailures = withAttempt(this.recentFailures, kind, outcome, this.#services.clock.now());
  }

  #undoing() {
    const onDiscard = (decision: Decision) => void this.#discards.push(decision);
    return { services: this.#services, mayTerminate: this.#creator === 'scaleUp', onDiscard };
  }
}

/** Either way the order is returned; the reason tells an operator whether to wait or to fix something. */
function shortfall({ errors }: InstanceGrant, settings: LaunchSettings): LaunchFailure {
  const isCapacity = (code: string) =>
    settings.capacityErrors.includes(code) || /Capacity|Exceeded|PriceTooLow/.test(code);
  const distinct = new Map(
    errors.map(({ code, message }) => [code, message.includes(code) ? message : `${code}: ${message}`]),
  );
  return {
    reason: errors.length === 0 || errors.some(({ code }) => isCapacity(code)) ? 'no-capacity' : 'launch-failed',
    error: [...distinct.values()].join('; ') || undefined,
  };
}
