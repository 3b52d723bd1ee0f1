// Which pools take a job's plain labels, and which of them suits it best.
import { hasAllLabels } from '../fleet/labels.js';
import type { Pool } from '../fleet/pools.js';

/** GitHub's default labels for the processor, in order of preference. A pool that names none comes in between. */
const ARCHITECTURES = { x64: -1, arm64: 1, arm: 1 };

/** The pools that take these labels, best first. */
export function matchingPools(pools: Pool[], wanted: string[]): Pool[] {
  const extras = (pool: Pool) => fewestExtraLabels(pool, wanted);
  return pools
    .filter((pool) => matchingLists(pool, wanted).length > 0)
    .sort(
      (a, b) =>
        Number(isStrict(b)) - Number(isStrict(a)) ||
        Number(offersAll(b, wanted)) - Number(offersAll(a, wanted)) ||
        a.priority - b.priority ||
        extras(a) - extras(b) ||
        architectureRank(a) - architectureRank(b) ||
        (a.key < b.key ? -1 : 1),
    );
}

/** Whether a matching pool may take the job in place of the best one: it matches in the same way, and fits no worse. */
export const canStandIn = (pool: Pool, best: Pool, wanted: string[]): boolean =>
  pool.exactMatch === best.exactMatch &&
  offersAll(pool, wanted) === offersAll(best, wanted) &&
  fewestExtraLabels(pool, wanted) <= fewestExtraLabels(best, wanted);

/** A loose pool takes a job with which it shares one label, but a runner runs it only if it has them all. */
const offersAll = (pool: Pool, wanted: string[]): boolean =>
  pool.labelMatchers.some((offered) => hasAllLabels(offered, wanted));

const isStrict = (pool: Pool) => pool.exactMatch || pool.bidirectionalLabelMatch;

function matchingLists(pool: Pool, wanted: string[]): string[][] {
  return pool.labelMatchers.filter((offered) => {
    if (wanted.length === 0) return !isStrict(pool);
    if (pool.bidirectionalLabelMatch) return hasAllLabels(offered, wanted) && hasAllLabels(wanted, offered);
    return pool.exactMatch ? hasAllLabels(offered, wanted) : wanted.some((label) => hasAllLabels(offered, [label]));
  });
}

/** A label that the job did not ask for, such as `gpu`, marks a machine that is meant for other jobs. */
function fewestExtraLabels(pool: Pool, wanted: string[]): number {
  const extrasIn = (offered: string[]) =>
    new Set(offered.filter((label) => !hasAllLabels(wanted, [label])).map((label) => label.toLowerCase())).size;
  return Math.min(...matchingLists(pool, wanted).map(extrasIn));
}

function architectureRank({ labelMatchers }: Pool): number {
  const [, rank = 0] = Object.entries(ARCHITECTURES).find(([name]) => hasAllLabels(labelMatchers.flat(), [name])) ?? [];
  return rank;
}
