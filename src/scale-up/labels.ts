import { configArgument } from '../fleet/config-argument.js';
import type { DispatchMessage } from '../fleet/dispatch.js';
import { findMalformedLabel, readCustomisation, type Customisation } from '../routing/customisation.js';
import { dynamicLabelsOf, labelProblem } from '../routing/labels.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Demand } from './demand.js';

type LabelResult = Customisation | { problem: string };

/** Reads no more into the labels than the webhook that sent the message can have checked. */
export function readLabels(
  labels: readonly string[],
  message: DispatchMessage,
  settings: ScaleUpSettings,
): LabelResult {
  // Only our reconciler sends an attempt, and its earlier releases did not add the mark.
  const checkedByItem =
    settings.labelsCheckedByItem || message.labelsCheckedByItem === true || message.reconcileAttempt !== undefined;
  const reading = readCustomisation(labels, { checkedByItem, fixedLabels: settings.runnerLabels });
  if ('problem' in reading || reading.labels.length === 0 || (settings.ephemeral && settings.jitConfig)) return reading;
  const argument = configArgument(reading.labels.join(','), settings.runnerLabels);
  return typeof argument === 'string' ? reading : argument;
}

/** What to launch once the jobs API has answered. No policy has seen the labels that it shows. */
export function readDemandedLabels(
  { message, customisation }: { message: DispatchMessage; customisation: Customisation },
  { reason, job, taken }: Demand,
  settings: ScaleUpSettings,
): LabelResult {
  if (!job) return customisation;
  // The stock webhook leaves a malformed label out of its message, but the job still waits for a runner that has it.
  if (reason !== 'displaced-job') return findMalformedLabel(job.labels, settings.runnerLabels) ?? customisation;

  // A displaced job has had a launch from this queue, so it passed the same webhook as this message did. If its runner
  // lacked a label all the same, the webhook withheld that label.
  const withheld = dynamicLabelsOf(job.labels).find((label) => taken?.runnerLabels?.includes(label) === false);
  return withheld
    ? labelProblem(withheld, 'the webhook did not pass it on')
    : readLabels(job.labels, message, settings);
}
