import { buildMessage, type DispatchMessage } from '../fleet/dispatch.js';
import type { JobRef } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { describeScaleSet, takesJob } from '../fleet/scale-set.js';
import { readCustomisation } from './customisation.js';
import { findIneffectiveLabel } from './ineffective-labels.js';
import { dynamicLabelsOf, looksDynamic } from './labels.js';
import { canStandIn, matchingPools } from './match.js';
import { objection } from './policy.js';

export interface Refusal {
  reason: 'repository-not-allowed' | 'no-matching-pool' | 'invalid-label' | 'dynamic-labels-refused' | 'scale-set-job';
  detail: string;
}

export interface Route {
  /** The pools that may serve the job, best first; none if it is refused. */
  pools: Pool[];
  refusal?: Refusal;
}

/** What our module's allow list holds until the operator names an owner. */
export const EVERYONE = '*/*';

export const allowsEveryone = (allowList: string[]): boolean => allowList.length === 0 || allowList.includes(EVERYONE);

/** Whether the list allows any of the account's repositories. */
export const allowsAccount = (allowList: string[], account: string): boolean =>
  allowsEveryone(allowList) || allowList.some((entry) => accountOf(entry).toLowerCase() === account.toLowerCase());

/** An entry is `owner/name`, or `owner/*` for all of an owner's repositories. An empty list allows every one. */
export function isAllowed(allowList: string[], repository: string): boolean {
  const name = repository.toLowerCase();
  const entries = [name, `${name.split('/')[0]}/*`];
  return allowsEveryone(allowList) || allowList.some((entry) => entries.includes(entry.toLowerCase()));
}

/** The pool whose scale set GitHub gives the job to, if there is one. */
export const scaleSetFor = (pools: Pool[], job: { repository: string; labels: string[] }): Pool | undefined =>
  pools.find(({ scaleSet }) => scaleSet && takesJob(scaleSet, job));

/** The rules by which the webhook and the reconciler alike find a job's pools. */
export function route(pools: Pool[], allowList: string[], job: { repository: string; labels: string[] }): Route {
  const scaleSet = scaleSetFor(pools, job)?.scaleSet;
  if (scaleSet)
    return refuse({ reason: 'scale-set-job', detail: `the scale set ${describeScaleSet(scaleSet)} takes it` });
  if (!isAllowed(allowList, job.repository)) {
    return refuse({ reason: 'repository-not-allowed', detail: `${job.repository} is not on the allow list` });
  }

  const plain = job.labels.filter((label) => !looksDynamic(label));
  const matching = matchingPools(
    pools.filter((pool) => !pool.scaleSet),
    plain,
  );
  if (!matching[0]) {
    return refuse({ reason: 'no-matching-pool', detail: `no pool takes the labels ${JSON.stringify(plain)}` });
  }

  const willing = matching.filter((pool) => !refusalBy(pool, job.labels));
  const [best] = willing;
  if (!best) return refuse(refusalBy(matching[0], job.labels)!);
  const isDynamic = dynamicLabelsOf(job.labels).length > 0;
  return { pools: isDynamic ? [best] : willing.filter((pool) => pool === best || canStandIn(pool, best, plain)) };
}

const refuse = (refusal: Refusal): Route => ({ pools: [], refusal });

function refusalBy(pool: Pool, labels: string[]): Refusal | undefined {
  if (!labels.some(looksDynamic)) return undefined;
  const forbidden = objection(pool, dynamicLabelsOf(labels));
  if (forbidden) return { reason: 'dynamic-labels-refused', detail: `${pool.key}: ${forbidden}` };
  const fixedLabels = pool.labelMatchers.flat();
  const read = readCustomisation(labels, { checkedByItem: true, fixedLabels });
  const invalid = 'problem' in read ? read : findIneffectiveLabel(labels, fixedLabels);
  return invalid && { reason: 'invalid-label', detail: invalid.problem };
}

/** The message for a job that `route` gave to this pool. It tells scale-up that our policy has checked the labels. */
export const routedMessage = (job: JobRef & { labels: string[] }, ownerType: string, pool: Pool): DispatchMessage =>
  Object.assign(
    buildMessage(job, job.labels, ownerType, pool.queueUrl),
    pool.enableDynamicLabels && { labelsCheckedByItem: true },
  );

export function choosePools(pools: Pool[], strategy: 'first' | 'random' | 'all', random: () => number): Pool[] {
  if (strategy === 'all') return pools;
  const index = strategy === 'random' ? Math.floor(random() * pools.length) : 0;
  return pools.slice(index, index + 1);
}
