import type { LabelRule, Pool } from '../fleet/pools.js';
import { EC2_LABELS } from './ec2-labels.js';
import { keyMeantBy } from './ineffective-labels.js';
import { splitEc2Label } from './labels.js';

const REQUIREMENTS = [...EC2_LABELS].filter(([, { path }]) => path[0] === 'InstanceRequirements').map(([key]) => key);

/** Each row lists the ways to choose one thing, and each way has one or more keys. */
const ALTERNATIVES: string[][][] = [
  [['instance-type'], REQUIREMENTS],
  [
    ['subnet-id'],
    ['availability-zone'],
    ['availability-zone-id'],
    ['placement-availability-zone'],
    ['placement-availability-zone-id'],
  ],
  [['placement-group-name'], ['placement-group-id']],
  [['placement-tenancy'], ['placement-host-id'], ['placement-host-resource-group-arn']],
];

/** The keys that choose by other means what this key chooses. */
function alternativesTo(key: string): string[] {
  const ways = ALTERNATIVES.find((row) => row.flat().includes(key)) ?? [];
  return ways.filter((way) => !way.includes(key)).flat();
}

/** Why the pool does not allow these dynamic labels, if it does not. Of two with one key, both must pass. */
export function objection(
  { enableDynamicLabels, dynamicLabelPolicy: policy }: Pool,
  labels: string[],
): string | undefined {
  if (labels.length === 0) return undefined;
  if (!enableDynamicLabels) return 'dynamic labels are not enabled';
  const hasRule = (key: string) => Object.hasOwn(policy.restricted_keys, key);
  // A misspelt key would leave open what it was meant to limit, so such a policy allows nothing.
  const misspelt = [...policy.blocked_keys, ...Object.keys(policy.restricted_keys)].find((key) => !EC2_LABELS.has(key));
  for (const { key, value } of labels.flatMap((label) => splitEc2Label(label) ?? [])) {
    if (misspelt)
      return `its policy has the unknown key ${misspelt}; did you mean ${keyMeantBy(`ghr-ec2-${misspelt}`)}?`;
    if (policy.blocked_keys.includes(key)) return `${key} is blocked`;
    if (!hasRule(key)) {
      const evaded = alternativesTo(key).find((other) => hasRule(other) || policy.blocked_keys.includes(other));
      if (evaded) return `${key} would get past the limit on ${evaded}, so it needs a rule of its own`;
      continue;
    }
    const rule = policy.restricted_keys[key]!;
    // A list is checked item by item, or `m5.large;p5.48xlarge` would pass for `m5.*`.
    const items = EC2_LABELS.get(key)?.type.items?.(value) ?? [value];
    const refused = items.find((item) => !obeys(rule, item));
    if (refused !== undefined) return `${key} may not be "${refused}"`;
  }
  return undefined;
}

function obeys({ allowed = [], denied = [], max }: LabelRule, value: string): boolean {
  const fits = (glob: string) => {
    const pattern = glob
      .replace(/[^\w*?]/g, '\\$&')
      .replaceAll('?', '.')
      .replace(/\*+/g, '.*');
    return new RegExp(`^${pattern}$`, 'i').test(value);
  };
  return (
    (allowed.length === 0 || allowed.some(fits)) && !denied.some(fits) && (max === undefined || Number(value) <= max)
  );
}
