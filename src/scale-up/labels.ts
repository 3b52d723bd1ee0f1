import type { PoolView } from '../demand/view.js';
import { configArgument } from '../fleet/config-argument.js';
import type { DispatchMessage } from '../fleet/dispatch.js';
import { usesJit } from '../fleet/runner.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { JobCheck } from '../observe/job-state.js';
import { findMalformedLabel, readCustomisation, type Customisation } from '../routing/customisation.js';
import { dynamicLabelsOf, labelProblem } from '../routing/labels.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';

type LabelResult = Customisation | { problem: string };

/** Reads no more into the labels than the webhook that sent the message can have checked. */
export function readLabels(
  labels: readonly string[],
  message: DispatchMessage,
  settings: ScaleUpSettings,
): LabelResult {
  // Release 0.1.0's reconciler checked the labels too, but its messages say so only by having a `reconcileAttempt`.
  const checkedByItem =
    settings.labelsCheckedByItem || message.labelsCheckedByItem === true || message.reconcileAttempt !== undefined;
  const reading = readCustomisation(labels, { checkedByItem, fixedLabels: settings.runnerLabels });
  if ('problem' in reading || reading.labels.length === 0 || usesJit(settings)) return reading;
  const argument = configArgument(reading.labels.join(','), settings.runnerLabels);
  return typeof argument === 'string' ? reading : argument;
}

/** What to launch for the job that a dispatch stands for. No policy has seen the labels that GitHub shows. */
export function readJobsLabels(
  { job: own, message, customisation }: Candidate,
  job: JobRecord,
  check: JobCheck | undefined,
  { fleet }: PoolView,
  settings: ScaleUpSettings,
): LabelResult {
  const labels = check?.labelsAtGitHub ?? job.labels;
  // The stock webhook leaves a malformed label out of its message, but the job still waits for a runner that has it.
  if (job.id === own.id) return findMalformedLabel(labels ?? [], settings.runnerLabels) ?? customisation;
  if (!labels) return customisation;

  // The other job has had a launch from this queue, so it passed the same webhook as this message did. If its runner lacked
  // a label all the same, the webhook withheld that label.
  const had = fleet.get(job.launches.at(-1)?.instanceId ?? '')?.instance.runnerLabels;
  const withheld = dynamicLabelsOf(labels).find((label) => had?.includes(label) === false);
  return withheld ? labelProblem(withheld, 'the webhook did not pass it on') : readLabels(labels, message, settings);
}
