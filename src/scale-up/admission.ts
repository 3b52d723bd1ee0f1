import { dispatchKey, isRetry } from '../fleet/dispatch.js';
import type { Instance } from '../fleet/instance.js';
import type { JobRef } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { TAG } from '../fleet/tags.js';
import type { Launcher } from '../launch/launcher.js';
import type { Customisation } from '../routing/customisation.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { askDemand, mustAsk, type Demand } from './demand.js';
import { readDemandedLabels } from './labels.js';
import { categoryOf, outcomeOf, type DispatchOutcome } from './outcome.js';
import { createParking } from './parking.js';
import type { Applicant } from './screen.js';

/** A job is queued anew after an approval. A message sent this long after a launch is not a copy of its cause. */
const COPY_LAG_MS = 5 * MINUTE_MS;
/** With less, a look-up would fail open for lack of time alone, and boot a runner for a dead job. */
const FAIR_LOOK_UP_MS = 3 * SECOND_MS;

export interface Admitted {
  applicant: Applicant;
  demand: Demand;
  target: JobRef;
  customisation: Customisation;
}

export interface Admission {
  admitted: Admitted[];
  /** Copies of a dispatch that has its instance. */
  served: { applicant: Applicant; instance: Instance }[];
  settled: DispatchOutcome[];
}

/** The function that it returns gives one owner's free slots to the oldest dispatches that still need a runner. */
export function createAdmission(
  services: Services<'jobs' | 'instances' | 'queues'>,
  settings: ScaleUpSettings,
  launcher: Launcher,
): (applicants: [Applicant, ...Applicant[]], deadline: Deadline) => Promise<Admission> {
  const { clock } = services;
  const park = createParking(services, settings);

  return async (applicants, deadline) => {
    const admission: Admission = { admitted: [], served: [], settled: [] };
    const unlimited = settings.maximumCount === Infinity;
    const onlyCopies = { [TAG.dispatch]: applicants.map(({ message }) => dispatchKey(message)) };
    const listed = await attempt(
      launcher.liveInstances(applicants[0].owner, deadline.share(3 / 4), unlimited ? onlyCopies : {}),
    );
    const parkAll = (some: Applicant[]) => mapConcurrently(some, (applicant) => park(applicant, deadline));
    if (failed(listed) && !unlimited) {
      const settled = (await parkAll(applicants)).map((outcome): DispatchOutcome =>
        outcome.reason === 'at-maximum' ? { ...outcome, reason: 'slots-unknown', error: listed.message } : outcome,
      );
      return { ...admission, settled };
    }
    const live = failed(listed) ? [] : listed;

    const waiting: Applicant[] = [];
    for (const applicant of applicants) {
      const instance = live.find((one) => wasLaunchedBy(applicant, one));
      if (instance) admission.served.push({ applicant, instance });
      else waiting.push(applicant);
    }

    // Or a job that EC2 keeps refusing would take the slot at every delivery.
    waiting.sort((a, b) => Number(launcher.failedLately(a)) - Number(launcher.failedLately(b)));

    const freeSlots = () => settings.maximumCount - live.length - admission.admitted.length;
    while (waiting.length > 0 && freeSlots() > 0) {
      const answers = await mapConcurrently(waiting.splice(0, freeSlots()), async (applicant) => {
        const demand: Demand = mustAsk(settings, applicant, clock.now())
          ? await askDemand(services, settings, applicant, deadline)
          : { reason: 'unchecked' };
        return { applicant, demand };
      });
      for (const { applicant, demand } of answers) admit(applicant, demand, settings, admission);
      if (freeSlots() > 0 && deadline.remainingMs < FAIR_LOOK_UP_MS) {
        admission.settled.push(...waiting.splice(0).map((applicant) => outcomeOf(applicant, 'out-of-time')));
      }
    }
    admission.settled.push(...(await parkAll(waiting)));
    return admission;
  };
}

function wasLaunchedBy({ message, sentAt }: Applicant, { tags, launchedAt }: Instance): boolean {
  return tags[TAG.dispatch] === dispatchKey(message) && (isRetry(message) || sentAt < launchedAt + COPY_LAG_MS);
}

function admit(
  applicant: Applicant,
  demand: Demand,
  settings: ScaleUpSettings,
  { admitted, settled }: Admission,
): void {
  if (categoryOf(demand.reason) === 'dropped') return void settled.push(outcomeOf(applicant, demand.reason));
  const target = demand.job ?? applicant.job;
  const displaced = demand.reason === 'displaced-job' && demand.job;
  const customisation = readDemandedLabels(applicant, demand, settings);
  if ('problem' in customisation) {
    return void settled.push(outcomeOf(applicant, 'invalid-label', { target, error: customisation.problem }));
  }

  const candidate = { applicant, demand, target, customisation };
  const index = admitted.findIndex((other) => other.target.id === target.id);
  if (index < 0) return void admitted.push(candidate);
  // Of two for one job, its own stays, because that one carries its retries.
  const replaces = !displaced && admitted[index]!.demand.reason === 'displaced-job';
  const [surplus] = replaces ? admitted.splice(index, 1, candidate) : [candidate];
  settled.push(outcomeOf(surplus!.applicant, 'duplicate', { target }));
}
