import { dispatchKey, type QueueEvent } from '../fleet/dispatch.js';
import { launchedFor } from '../fleet/instance.js';
import { jobKey } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { TAG } from '../fleet/tags.js';
import { createLauncher, type LaunchOrder, type LaunchResult } from '../launch/launcher.js';
import type { Census } from '../runtime/census.js';
import { SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { isTransient } from '../runtime/retry.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { createAdmission, type Admission, type Admitted } from './admission.js';
import { askDemand } from './demand.js';
import { createFollowUp } from './follow-up.js';
import { categoryOf, keepsMessage, outcomeOf, type DispatchCategory, type DispatchOutcome } from './outcome.js';
import { reportBatch } from './report.js';
import { screen } from './screen.js';

const FOLLOW_UP_MS = SECOND_MS;

export interface BatchReport {
  outcomes: DispatchOutcome[];
  census: Census<DispatchCategory>;
  batchItemFailures: { itemIdentifier: string }[];
}

export function createScaleUp(
  services: Services<'instances' | 'parameters' | 'queues' | 'runners' | 'jobs'>,
  settings: ScaleUpSettings,
): (event: QueueEvent, deadline: Deadline) => Promise<BatchReport> {
  const { clock } = services;
  const launcher = createLauncher(services, settings, 'scaleUp');
  const admit = createAdmission(services, settings, launcher);
  const followUp = createFollowUp(services, settings);

  async function conclude(
    { applicant, demand, target }: Admitted,
    result: LaunchResult,
    deadline: Deadline,
  ): Promise<DispatchOutcome> {
    if ('instanceId' in result) {
      const ownJobHasStarted = demand.reason === 'displaced-job' || demand.reason === 'displaced-unknown';
      const unsent = ownJobHasStarted ? undefined : await followUp(applicant, result.instanceId, deadline);
      const detail = { target, instanceId: result.instanceId, error: unsent?.message ?? demand.error };
      // Kept for one more try at most: a message that outlives its instance would launch again, uncounted.
      const keep = unsent && (isTransient(unsent) || unsent.kind === 'deadline');
      return outcomeOf(applicant, keep ? 'follow-up-failed' : demand.reason, detail);
    }
    if (demand.reason === 'unchecked' && settings.checkWaitedJobs) {
      const { reason } = await askDemand(services, settings, applicant, deadline.share(1 / 2));
      if (categoryOf(reason) === 'dropped') return outcomeOf(applicant, reason);
    }
    return outcomeOf(applicant, result.reason, { error: result.error });
  }

  /** The invocation that launched may have died before its follow-up, or failed to send it. */
  async function concludeCopy(
    { applicant, instance }: Admission['served'][number],
    deadline: Deadline,
  ): Promise<DispatchOutcome> {
    const owesFollowUp = applicant.redelivered && !settings.dryRun && launchedFor(instance)?.id === applicant.job.id;
    const unsent = owesFollowUp ? await followUp(applicant, instance.id, deadline) : undefined;
    return outcomeOf(applicant, 'duplicate', { instanceId: instance.id, error: unsent?.message });
  }

  async function launch(admitted: Admitted[], deadline: Deadline): Promise<DispatchOutcome[]> {
    if (settings.dryRun)
      return admitted.map(({ applicant, demand, target }) => outcomeOf(applicant, demand.reason, { target }));
    const orders = new Map(admitted.map((one) => [toOrder(one), one]));
    const results = await launcher.launch([...orders.keys()], deadline.sparing(FOLLOW_UP_MS));
    return mapConcurrently([...results], ([order, result]) => conclude(orders.get(order)!, result, deadline));
  }

  return async (event, deadline) => {
    const { applicants, settled } = screen(event.Records, settings, clock.now());
    const admissionDeadline = deadline.share(1 / 3);
    const byOwner = groupBy(applicants, ({ owner }) => owner.name);
    const admissions = await mapConcurrently([...byOwner.values()], (group) => admit(group, admissionDeadline));

    const admitted = admissions
      .flatMap((one) => one.admitted)
      .sort((a, b) => a.applicant.firstSeenAt - b.applicant.firstSeenAt);
    const [launched, copies] = await Promise.all([
      launch(admitted, deadline),
      mapConcurrently(
        admissions.flatMap((one) => one.served),
        (copy) => concludeCopy(copy, deadline),
      ),
    ]);

    const outcomes = [...settled, ...admissions.flatMap((one) => one.settled), ...copies, ...launched];
    const kept = settings.dryRun ? outcomes : outcomes.filter(keepsMessage);
    const batchItemFailures = kept.map(({ messageId }) => ({ itemIdentifier: messageId }));
    return { outcomes, census: reportBatch(services, settings, outcomes), batchItemFailures };
  };
}

function toOrder({ applicant, target, customisation }: Admitted): LaunchOrder {
  const tags = { [TAG.launchedFor]: jobKey(target), [TAG.dispatch]: dispatchKey(applicant.message) };
  return { owner: applicant.owner, customisation, tags };
}
