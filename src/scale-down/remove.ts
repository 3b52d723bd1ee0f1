import { callInBatches } from '../fleet/batches.js';
import { ownerKey } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { confirm, LONGEST_STEP_MS } from './confirm.js';
import type { Rules } from './plan.js';
import { isRemoval, withFailure, type Verdict } from './verdict.js';

/** Small, so that the last reading is a moment old when the runner is deregistered. */
const WAVE_SIZE = 25;
/** A DELETE that the deadline cuts short leaves an instance without its runner, so waves shrink as time runs out. */
const WAVE_OVERHEAD_MS = 900;
const REMOVAL_MS = 120;

type Removers = Services<'instances' | 'runners'>;

/** One sweep's removals: confirms, deregisters and terminates, wave by wave, as candidates come in. */
export class Remover {
  readonly #services: Removers;
  readonly #rules: Rules;
  readonly #deadline: Deadline;
  readonly #outcomes: Verdict[] = [];
  readonly #throttledOwners = new Set<string>();
  #waiting: Verdict[] = [];
  #working = Promise.resolve();
  #allowance: number;
  /** Once EC2 terminates nothing, deregistering more runners would only take them out of service. */
  #ec2Refusal: Failure | undefined;

  constructor(services: Removers, rules: Rules, cap: number, deadline: Deadline) {
    this.#services = services;
    this.#rules = rules;
    this.#allowance = cap;
    this.#deadline = deadline;
  }

  add(candidates: Verdict[]): void {
    this.#waiting = this.#waiting.concat(candidates);
    this.#working = this.#working.then(() => this.#work());
    // A bug is thrown by `outcomes`, and must not end the process before that.
    this.#working.catch(() => {});
  }

  async outcomes(): Promise<Verdict[]> {
    await this.#working;
    const reason = this.#allowance > 0 ? 'out-of-time' : 'termination-cap';
    const refusal = this.#ec2Refusal;
    const left = this.#waiting.map((one): Verdict =>
      refusal ? withFailure(one, 'termination-failed', refusal) : { ...one, reason },
    );
    return [...this.#outcomes, ...left];
  }

  async #work(): Promise<void> {
    while (!this.#ec2Refusal) {
      const affordable = Math.floor((this.#deadline.remainingMs - WAVE_OVERHEAD_MS) / REMOVAL_MS);
      const size = Math.max(0, Math.min(WAVE_SIZE, this.#allowance, affordable));
      const wave = this.#waiting.filter(({ owner }) => !this.#throttledOwners.has(ownerKey(owner!))).slice(0, size);
      if (wave.length === 0) return;
      this.#waiting = this.#waiting.filter((one) => !wave.includes(one));
      for (const outcome of await this.#remove(wave)) {
        const kind = outcome.failure?.kind;
        if (kind === 'deadline' || kind === 'rate-limited') this.#throttledOwners.add(ownerKey(outcome.owner!));
        this.#outcomes.push(outcome);
      }
    }
  }

  async #remove(wave: Verdict[]): Promise<Verdict[]> {
    const services = this.#services;
    const deadline = this.#deadline;
    const confirmed = await confirm(services, this.#rules, wave, deadline);
    const step = deadline.share(1 / 2).atMost(LONGEST_STEP_MS);
    const released = await mapConcurrently(confirmed, (verdict) => deregister(services, verdict, step));

    const doomed = released.filter(isRemoval).map(({ instance }) => instance.id);
    const refusals = await callInBatches(doomed, (batch) => services.instances.terminate(batch, deadline));
    const general = [...refusals.values()].filter(({ kind }) => kind !== 'rejected' && kind !== 'not-found');
    if (doomed.length > 1 && general.length === doomed.length) this.#ec2Refusal = general[0];

    return released.map((verdict) => {
      const refusal = refusals.get(verdict.instance.id);
      // One that stays does not use up the cap; but with no answer it may be gone, and with no runner it as good as is.
      if (isRemoval(verdict) && (!refusal || refusal.kind === 'unavailable' || verdict.deregistered))
        this.#allowance -= 1;
      if (!refusal) return verdict;
      return withFailure(verdict, refusal.kind === 'not-found' ? 'changed-meanwhile' : 'termination-failed', refusal);
    });
  }
}

async function deregister({ runners }: Removers, verdict: Verdict, deadline: Deadline): Promise<Verdict> {
  if (!isRemoval(verdict)) return verdict;
  // GitHub refuses to delete a busy runner, so a hung one's registration goes after its instance.
  const deletable = verdict.reading.runners.filter((runner) => !runner.busy);
  for (const runner of deletable) {
    const result = await attempt(runners.deregister(verdict.owner!, runner.id, deadline));
    if (!failed(result)) continue;
    if (result.kind === 'rejected') return { ...verdict, reason: 'busy-on-deregister', removableAt: undefined };
    return withFailure(verdict, result.kind === 'deadline' ? 'out-of-time' : 'deregistration-failed', result);
  }
  return { ...verdict, deregistered: verdict.reason === 'hung' ? undefined : deletable.length > 0 };
}
