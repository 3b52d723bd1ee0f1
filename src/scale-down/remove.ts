import { callInBatches } from '../fleet/batches.js';
import { inEnvironment, LIVE_STATES, startedJobs, type Instance } from '../fleet/instance.js';
import { ownerKey } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { SECOND_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { decide, type Circumstances } from './plan.js';
import { lookUpRunner } from './reading.js';
import { isRemoval, type Verdict } from './verdict.js';

/** Small, so that the last reading is a moment old when the runner is deregistered. */
const WAVE_SIZE = 25;
/** A DELETE that the deadline cuts short leaves an instance without its runner, so waves shrink as time runs out. */
const WAVE_OVERHEAD_MS = 1.2 * SECOND_MS;
const REMOVAL_MS = 100;
/** Evidence goes stale while a step waits; what takes longer is left to the next sweep. */
const LONGEST_STEP_MS = 5 * SECOND_MS;

type Removers = Services<'instances' | 'runners'>;
type Rules = Omit<Circumstances, 'now'>;

export interface Removal {
  outcomes: Verdict[];
  /** A write that was refused for lack of a right. */
  denied?: Failure;
}

/** Confirms, deregisters and terminates, wave by wave. A candidate that stays does not use up the cap. */
export async function removeInstances(
  services: Removers,
  rules: Rules,
  candidates: Verdict[],
  cap: number,
  deadline: Deadline,
): Promise<Removal> {
  const removal: Removal = { outcomes: [] };
  const throttledOwners = new Set<string>();
  const noteFailure = (candidate: Verdict, failure: Failure) => {
    if (failure.kind === 'denied') removal.denied = failure;
    if (failure.kind === 'deadline' || failure.kind === 'rate-limited') throttledOwners.add(ownerKey(candidate.owner!));
  };

  let allowance = cap;
  let waiting = candidates;
  while (waiting.length > 0) {
    const size = Math.min(WAVE_SIZE, allowance, Math.floor((deadline.remainingMs - WAVE_OVERHEAD_MS) / REMOVAL_MS));
    if (size <= 0) break;
    const wave = waiting.slice(0, size);
    const confirmed = await confirm(services, rules, wave, deadline);
    const step = deadline.share(1 / 2).atMost(LONGEST_STEP_MS);
    const released = await mapConcurrently(confirmed, (verdict) => deregister(services, verdict, noteFailure, step));

    const doomed = released.filter(isRemoval).map(({ instance }) => instance.id);
    const refusals = await callInBatches(doomed, (batch) => services.instances.terminate(batch, deadline));
    for (const verdict of released) {
      const refusal = refusals.get(verdict.instance.id);
      if (refusal) noteFailure(verdict, refusal);
      removal.outcomes.push(afterTermination(verdict, refusal));
      // With no answer the instance may be gone, and with no runner it is as good as gone.
      if (isRemoval(verdict) && (!refusal || refusal.kind === 'unavailable' || verdict.deregistered)) allowance -= 1;
    }

    const rest = waiting.slice(wave.length);
    const throttled = ({ owner }: Verdict) => throttledOwners.has(ownerKey(owner!));
    for (const verdict of rest.filter(throttled)) removal.outcomes.push({ ...verdict, reason: 'out-of-time' });
    waiting = rest.filter((verdict) => !throttled(verdict));
  }
  for (const verdict of waiting)
    removal.outcomes.push({ ...verdict, reason: allowance > 0 ? 'out-of-time' : 'termination-cap' });
  return removal;
}

/** Reads each runner, then the tags, and decides again. The tags come last because the DELETE re-checks `busy`. */
async function confirm(services: Removers, rules: Rules, wave: Verdict[], deadline: Deadline): Promise<Verdict[]> {
  const { settings } = rules;
  const step = () => deadline.share(1 / 4).atMost(LONGEST_STEP_MS);
  const now = services.clock.now();
  const readBy = step();
  const reread = await mapConcurrently(wave, async (candidate) => ({
    ...candidate,
    reading: await lookUpRunner(services.runners, candidate, settings.runnerNamePrefix, readBy),
  }));
  const query = {
    ids: wave.map(({ instance }) => instance.id),
    states: LIVE_STATES,
    tags: inEnvironment(settings.environment),
  };
  const instances = await attempt(services.instances.describe(query, step()));

  return reread.map((candidate): Verdict => {
    if (failed(instances)) return { ...candidate, reason: 'reading-failed', error: instances.message };
    const instance = instances.find(({ id }) => id === candidate.instance.id);
    if (!instance) return { ...candidate, reason: 'changed-meanwhile' };
    const fresh = decide({ ...candidate, instance }, { ...rules, now });
    if (!isRemoval(fresh)) return fresh;
    const same = fresh.reason === candidate.reason && !hasNewJob(instance, candidate.instance);
    return same ? { ...fresh, jobCheck: candidate.jobCheck } : { ...fresh, reason: 'changed-meanwhile' };
  });
}

function hasNewJob(now: Instance, before: Instance): boolean {
  const known = startedJobs(before).map((job) => job.id);
  return startedJobs(now).some((job) => !known.includes(job.id));
}

async function deregister(
  { runners }: Removers,
  verdict: Verdict,
  noteFailure: (verdict: Verdict, failure: Failure) => void,
  deadline: Deadline,
): Promise<Verdict> {
  // GitHub refuses to delete a busy runner, so a hung one's registration goes after its instance.
  if (!isRemoval(verdict) || verdict.reason === 'hung') return verdict;
  for (const runner of verdict.reading.runners) {
    const result = await attempt(runners.deregister(verdict.owner!, runner.id, deadline));
    if (!failed(result)) continue;
    noteFailure(verdict, result);
    if (result.kind === 'rejected') return { ...verdict, reason: 'busy-on-deregister', removableAt: undefined };
    return {
      ...verdict,
      reason: result.kind === 'deadline' ? 'out-of-time' : 'deregistration-failed',
      error: result.message,
    };
  }
  return { ...verdict, deregistered: verdict.reading.runners.length > 0 };
}

function afterTermination(verdict: Verdict, refusal: Failure | undefined): Verdict {
  if (!refusal) return verdict;
  return {
    ...verdict,
    reason: refusal.kind === 'not-found' ? 'changed-meanwhile' : 'termination-failed',
    error: refusal.message,
  };
}
