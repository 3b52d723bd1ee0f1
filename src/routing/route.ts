import { buildMessage, type DispatchMessage } from '../fleet/dispatch.js';
import type { JobRef } from '../fleet/job.js';
import { hasAllLabels } from '../fleet/labels.js';
import type { Pool } from '../fleet/pools.js';
import { readCustomisation } from './customisation.js';
import { dynamicLabelsOf, looksDynamic } from './labels.js';
import { objection } from './policy.js';

export interface Refusal {
  reason: 'repository-not-allowed' | 'no-matching-pool' | 'invalid-label' | 'dynamic-labels-refused';
  detail: string;
}

export interface Route {
  /** The pools that may serve the job, best first; none if it is refused. */
  pools: Pool[];
  refusal?: Refusal;
}

export const isAllowed = (allowList: string[], repository: string): boolean =>
  allowList.length === 0 || allowList.some((name) => name.toLowerCase() === repository.toLowerCase());

/** The rules by which the webhook and the reconciler alike find a job's pools. */
export function route(pools: Pool[], allowList: string[], job: { repository: string; labels: string[] }): Route {
  if (!isAllowed(allowList, job.repository)) {
    return refuse({ reason: 'repository-not-allowed', detail: `${job.repository} is not on the allow list` });
  }

  const plain = job.labels.filter((label) => !looksDynamic(label));
  const isStrict = (pool: Pool) => Number(pool.exactMatch || pool.bidirectionalLabelMatch);
  // A loose pool takes a job with which it shares one label, but a runner runs it only if it has them all.
  const hasAll = (pool: Pool) => Number(pool.labelMatchers.some((offered) => hasAllLabels(offered, plain)));
  const matching = pools
    .filter((pool) => pool.labelMatchers.some((offered) => matches(pool, offered, plain)))
    .sort(
      (a, b) =>
        isStrict(b) - isStrict(a) || hasAll(b) - hasAll(a) || a.priority - b.priority || (a.key < b.key ? -1 : 1),
    );
  if (!matching[0]) {
    return refuse({ reason: 'no-matching-pool', detail: `no pool takes the labels ${JSON.stringify(plain)}` });
  }

  const willing = matching.filter((pool) => !refusalBy(pool, job.labels));
  const [best] = willing;
  if (!best) return refuse(refusalBy(matching[0], job.labels)!);
  const isDynamic = dynamicLabelsOf(job.labels).length > 0;
  return {
    pools: isDynamic
      ? [best]
      : willing.filter((pool) => pool.exactMatch === best.exactMatch && hasAll(pool) === hasAll(best)),
  };
}

const refuse = (refusal: Refusal): Route => ({ pools: [], refusal });

function refusalBy(pool: Pool, labels: string[]): Refusal | undefined {
  const forbidden = objection(pool, dynamicLabelsOf(labels));
  if (forbidden) return { reason: 'dynamic-labels-refused', detail: `${pool.key}: ${forbidden}` };
  const read = readCustomisation(labels, { checkedByItem: true, fixedLabels: pool.labelMatchers.flat() });
  return 'problem' in read ? { reason: 'invalid-label', detail: read.problem } : undefined;
}

/** The message for a job that `route` gave to this pool. It tells scale-up that our policy has checked the labels. */
export const routedMessage = (job: JobRef & { labels: string[] }, ownerType: string, pool: Pool): DispatchMessage => ({
  ...buildMessage(job, job.labels, ownerType, pool.queueUrl),
  ...(pool.enableDynamicLabels && { labelsCheckedByItem: true }),
});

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
