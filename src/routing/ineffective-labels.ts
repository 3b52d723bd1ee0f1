// Scale-up skips a `ghr-ec2-` label that it cannot read, as terraform-aws-github-runner's does. Our own routing refuses
// such a job, because it would otherwise run on a machine that its author did not ask for.
import { closest } from 'fastest-levenshtein';
import { hasAllLabels } from '../fleet/labels.js';
import { EC2_LABELS } from './ec2-labels.js';
import { labelProblem, splitEc2Label } from './labels.js';

const MEANT_FOR_EC2 = /^ghr-ec2(?![a-z0-9])/i;

/** What people call the things that they ask for most, where the key is nothing like it. */
const EVERYDAY_NAMES: [RegExp, string][] = [
  [/^(root-)?(disk|volume|storage|ebs)(-size)?(-gi?b)?$/, 'ebs-volume-size'],
  [/^(instance|type|size|machine(-type)?)$/, 'instance-type'],
  [/^(ami(-id)?|image)$/, 'image-id'],
  [/^(v?cpus?|cores)(-count)?$/, 'vcpu-count-min'],
  [/^(ram|mem|memory)$/, 'memory-mib-min'],
  [/^gpus?(-count)?$/, 'accelerator-count-min'],
  [/^(az|zone)$/, 'availability-zone'],
];

/** Names the first label that is meant to change the instance and would not. A pool's own labels are only names. */
export function findIneffectiveLabel(
  jobLabels: readonly string[],
  fixedLabels: readonly string[],
): { problem: string } | undefined {
  for (const label of jobLabels) {
    const cause = MEANT_FOR_EC2.test(label) && !hasAllLabels(fixedLabels, [label]) && whyIneffective(label);
    if (cause) return labelProblem(label, cause);
  }
  return undefined;
}

function whyIneffective(label: string): string | undefined {
  const { key = '', value = '' } = splitEc2Label(label) ?? {};
  const type = EC2_LABELS.get(key)?.type;
  if (!type) return `its key is unknown; did you mean ghr-ec2-${keyMeantBy(label)}:<value>?`;
  if (value === '') return `it has no value; expected ${type.expected} after a colon`;
  return type.intended?.test(value) === false ? `expected ${type.expected}` : undefined;
}

export function keyMeantBy(label: string): string {
  const [written = ''] = label.replace(MEANT_FOR_EC2, '').slice(1).split(':');
  const key = written.toLowerCase().replaceAll('_', '-');
  const keys = [...EC2_LABELS.keys()];
  const everyday = EVERYDAY_NAMES.find(([pattern]) => pattern.test(key))?.[1];
  const overlapping = keys.filter((known) => known.includes(key) || key.startsWith(known));
  return everyday ?? closest(key, overlapping.length > 0 ? overlapping : keys);
}
