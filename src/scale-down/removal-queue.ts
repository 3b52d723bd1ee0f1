import { ownerKey } from '../fleet/owner.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import { isRemoval, withFailure, type InstanceDecision } from './decision.js';

/** A wave's runners are all read at once and then all deregistered at once, so the last reading is only a moment old. */
export const WAVE_SIZE = 25;
/** A DELETE that the deadline cuts short leaves an instance without its runner, so waves shrink as time runs out. */
const WAVE_OVERHEAD_MS = 900;
const REMOVAL_MS = 120;

/** Carries out some removals, and returns what really happened. */
type RemoveWave = (wave: InstanceDecision[], deadline: Deadline) => Promise<InstanceDecision[]>;

/** One sweep's removals, made in waves as candidates come in, until the cap is reached or time runs out. */
export class RemovalQueue {
  readonly #removeWave: RemoveWave;
  readonly #deadline: Deadline;
  readonly #decided: InstanceDecision[] = [];
  readonly #throttledOwners = new Set<string>();
  #waiting: InstanceDecision[] = [];
  #working = Promise.resolve();
  #removalsLeft: number;
  /** Once EC2 terminates nothing, deregistering more runners would only take them out of service. */
  #ec2Failure: Failure | undefined;

  constructor(removeWave: RemoveWave, cap: number, deadline: Deadline) {
    this.#removeWave = removeWave;
    this.#removalsLeft = cap;
    this.#deadline = deadline;
  }

  add(candidates: InstanceDecision[]): void {
    this.#waiting = this.#waiting.concat(candidates);
    this.#working = this.#working.then(() => this.#work());
    // A bug is thrown by `finish`, and must not end the process before that.
    this.#working.catch(() => {});
  }

  /** The decisions about every candidate that was added. */
  async finish(): Promise<InstanceDecision[]> {
    await this.#working;
    const reason = this.#removalsLeft > 0 ? 'out-of-time' : 'termination-cap';
    const failure = this.#ec2Failure;
    const notReached = this.#waiting.map((candidate): InstanceDecision =>
      failure ? withFailure(candidate, 'termination-failed', failure) : { ...candidate, reason },
    );
    return [...this.#decided, ...notReached];
  }

  async #work(): Promise<void> {
    for (let wave = this.#takeWave(); wave.length > 0; wave = this.#takeWave()) {
      const decisions = await this.#removeWave(wave, this.#deadline);
      this.#decided.push(...decisions);
      this.#removalsLeft -= decisions.filter(countsAgainstCap).length;
      this.#ec2Failure = failureOfEveryTermination(decisions);
      for (const { instance, failure } of decisions) {
        const isThrottled = failure?.kind === 'deadline' || failure?.kind === 'rate-limited';
        if (isThrottled) this.#throttledOwners.add(ownerKey(instance.owner!));
      }
    }
  }

  #takeWave(): InstanceDecision[] {
    if (this.#ec2Failure) return [];
    const affordable = Math.floor((this.#deadline.remainingMs - WAVE_OVERHEAD_MS) / REMOVAL_MS);
    const size = Math.max(0, Math.min(WAVE_SIZE, this.#removalsLeft, affordable));
    const ready = this.#waiting.filter(({ instance }) => !this.#throttledOwners.has(ownerKey(instance.owner!)));
    const wave = ready.slice(0, size);
    this.#waiting = this.#waiting.filter((candidate) => !wave.includes(candidate));
    return wave;
  }
}

/** An instance that lost its runner counts even if it is still running, and so does one whose DELETE or termination got no answer. */
function countsAgainstCap(decision: InstanceDecision): boolean {
  const isFailedWrite = decision.reason === 'termination-failed' || decision.reason === 'deregistration-failed';
  return isRemoval(decision) || decision.deregistered === true || (isFailedWrite && decision.failure!.inDoubt);
}

/**
 * The failure, if EC2 itself seems to be at fault: two or more terminations were tried, and all failed. A `rejected`
 * one does not count, because that is about one instance, such as a protected one.
 */
function failureOfEveryTermination(decisions: InstanceDecision[]): Failure | undefined {
  const attempts = decisions.filter((decision) => isRemoval(decision) || decision.reason === 'termination-failed');
  const allFailed = attempts.every(({ failure }) => failure && failure.kind !== 'rejected');
  return attempts.length > 1 && allFailed ? attempts[0]!.failure : undefined;
}
