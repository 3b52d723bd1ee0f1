import { hasAllLabels } from '../fleet/labels.js';
import type { LaunchOverrides } from '../fleet/ports.js';
import { EC2_LABELS } from './ec2-labels.js';
import { dynamicLabelsOf, labelProblem, malformation, splitEc2Label } from './labels.js';

const MAX_DYNAMIC_LABELS = 50;

/** What a job's dynamic labels ask for. */
export interface Customisation {
  labels: string[];
  overrides: LaunchOverrides;
}

export const UNCUSTOMISED: Customisation = { labels: [], overrides: {} };

export interface LabelContext {
  /** Whether our own policy passed the labels. If not, a webhook may have checked each value only as it is written. */
  checkedByItem: boolean;
  /** The labels that every runner of the pool has. A job may ask for these, however they are written. */
  fixedLabels: readonly string[];
}

/** Names the first label that no runner of the pool could be given, because it is malformed. */
export function findMalformedLabel(
  jobLabels: readonly string[],
  fixedLabels: readonly string[],
): { problem: string } | undefined {
  for (const label of jobLabels) {
    const cause = malformation(label);
    if (cause && !hasAllLabels(fixedLabels, [label])) return labelProblem(label, cause);
  }
  return undefined;
}

/** Reads what the labels ask for, or says why no runner could carry them. */
export function readCustomisation(
  jobLabels: readonly string[],
  { checkedByItem, fixedLabels }: LabelContext,
): Customisation | { problem: string } {
  const malformed = findMalformedLabel(jobLabels, fixedLabels);
  if (malformed) return malformed;
  const labels = dynamicLabelsOf(jobLabels);
  if (labels.length > MAX_DYNAMIC_LABELS) {
    return { problem: `${labels.length} dynamic labels; the limit is ${MAX_DYNAMIC_LABELS}` };
  }

  const overrides: LaunchOverrides = {};
  for (const label of labels) {
    const { key = '', value = '' } = splitEc2Label(label) ?? {};
    const row = EC2_LABELS.get(key);
    if (!row || value === '') continue;
    const parsed = row.type.read(value);
    if (parsed === undefined) return labelProblem(label, `expected ${row.type.expected}`);
    const { extension } = row.type;
    if (!checkedByItem && extension?.pattern.test(value)) {
      return labelProblem(label, `${extension.name} needs this project's webhook, whose policy can check it`);
    }
    const parent = row.path.slice(0, -1).reduce((node, field) => (node[field] ??= {}) as LaunchOverrides, overrides);
    parent[row.path.at(-1)!] = parsed;
  }
  return { labels: [...new Set(labels)].sort(), overrides };
}
