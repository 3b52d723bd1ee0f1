import { dynamicLabelsOf, hasAllLabels, isDynamic, splitEc2Label } from './labels.js';
import type { LabelRule, Pool } from './pools.js';

export interface Route {
  /** The pools that may serve the job, best first; none if it is refused. */
  pools: Pool[];
  /** The job's labels, without malformed dynamic ones. */
  labels: string[];
  refusal?: { reason: 'repository-not-allowed' | 'no-matching-pool' | 'dynamic-labels-refused'; detail: string };
}

export const isAllowed = (allowList: string[], repository: string): boolean =>
  allowList.length === 0 || allowList.some((name) => name.toLowerCase() === repository.toLowerCase());

/** The rules by which the webhook and the reconciler alike find a job's pools. */
export function route(pools: Pool[], allowList: string[], job: { repository: string; labels: string[] }): Route {
  // The launch trims labels, so a padded one must not get past the policy as a plain one.
  const plain = job.labels.filter((label) => !isDynamic(label.trim()));
  const dynamic = dynamicLabelsOf(job.labels);
  const labels = job.labels.filter((label) => plain.includes(label) || dynamic.includes(label));
  const refuse = (reason: NonNullable<Route['refusal']>['reason'], detail: string) => ({
    pools: [],
    labels,
    refusal: { reason, detail },
  });
  if (!isAllowed(allowList, job.repository))
    return refuse('repository-not-allowed', `${job.repository} is not on the allow list`);

  const isStrict = (pool: Pool) => Number(pool.exactMatch || pool.bidirectionalLabelMatch);
  const matching = pools
    .filter((pool) => pool.labelMatchers.some((offered) => matches(pool, offered, plain)))
    .sort((a, b) => isStrict(b) - isStrict(a) || a.priority - b.priority || (a.key < b.key ? -1 : 1));
  const [best] = matching;
  if (!best) return refuse('no-matching-pool', `no pool takes the labels ${JSON.stringify(plain)}`);
  if (dynamic.length === 0) return { pools: matching.filter((pool) => pool.exactMatch === best.exactMatch), labels };

  const willing = matching.find((pool) => !objection(pool, dynamic));
  return willing
    ? { pools: [willing], labels }
    : refuse('dynamic-labels-refused', `${best.key}: ${objection(best, dynamic)}`);
}

export function choosePools(pools: Pool[], strategy: 'first' | 'random' | 'all', random: () => number): Pool[] {
  if (strategy === 'all') return pools;
  const index = strategy === 'random' ? Math.floor(random() * pools.length) : 0;
  return pools.slice(index, index + 1);
}

function matches(pool: Pool, offered: string[], wanted: string[]): boolean {
  if (wanted.length === 0) return !pool.exactMatch && !pool.bidirectionalLabelMatch;
  if (pool.bidirectionalLabelMatch) return hasAllLabels(offered, wanted) && hasAllLabels(wanted, offered);
  return pool.exactMatch ? hasAllLabels(offered, wanted) : wanted.some((label) => hasAllLabels(offered, [label]));
}

function objection({ enableDynamicLabels, dynamicLabelPolicy: policy }: Pool, labels: string[]): string | undefined {
  if (!enableDynamicLabels) return 'dynamic labels are not enabled';
  for (const { key, value } of labels.flatMap((label) => splitEc2Label(label) ?? [])) {
    if (policy.blocked_keys.includes(key)) return `${key} is blocked`;
    const rule = Object.hasOwn(policy.restricted_keys, key) ? policy.restricted_keys[key] : undefined;
    // Item by item, or `m5.large;p5.48xlarge` would pass for `m5.*`.
    const refused = rule && value.split(';').find((item) => !obeys(rule, item));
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
