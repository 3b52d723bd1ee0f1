import type { LabelRule, Pool } from '../fleet/pools.js';
import { EC2_LABELS } from './ec2-labels.js';
import { splitEc2Label } from './labels.js';

/** Why the pool does not allow these dynamic labels, if it does not. Of two with one key, both must pass. */
export function objection(
  { enableDynamicLabels, dynamicLabelPolicy: policy }: Pool,
  labels: string[],
): string | undefined {
  if (labels.length === 0) return undefined;
  if (!enableDynamicLabels) return 'dynamic labels are not enabled';
  for (const { key, value } of labels.flatMap((label) => splitEc2Label(label) ?? [])) {
    if (policy.blocked_keys.includes(key)) return `${key} is blocked`;
    if (!Object.hasOwn(policy.restricted_keys, key)) continue;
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
