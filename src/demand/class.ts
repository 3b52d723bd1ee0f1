// A class is a set of runners that can stand in for each other: those of one pool, with one owner and the same dynamic
// labels. Demand is counted, and failures are remembered, class by class.
import { createHash } from 'node:crypto';
import type { Instance } from '../fleet/instance.js';
import { ownerKey, type Owner } from '../fleet/owner.js';
import { dynamicLabelsOf } from '../routing/labels.js';

/** The label set of a job that has no dynamic labels, and of the warm pool. */
export const PLAIN = 'plain';
/** The label set of the runner that `doctor --boot` launches, which no job has. */
export const BOOT_TEST = 'boot-test';

/** A short name for the dynamic labels among `labels`. They can run to kilobytes, and this name is stored. */
export function labelSetOf(labels: readonly string[] = []): string {
  const dynamic = dynamicLabelsOf(labels);
  if (dynamic.length === 0) return PLAIN;
  const text = [...new Set(dynamic)].sort().join();
  return createHash('sha1').update(text).digest('base64url').slice(0, 12);
}

/** A set's runners take only that set's jobs, so they are a class by themselves. A set that is made again has a new id. */
export const labelSetOfScaleSet = ({ id }: { id: number }): string => `set-${id}`;

/** A boot test counts too: like a job with dynamic labels, it says nothing about the pool's ordinary runners. */
export const hasDynamicLabels = (labelSet: string): boolean => labelSet !== PLAIN && !/^set-\d+$/.test(labelSet);

/** Instances that the incumbent or release 0.1.0 launched have no tag for it, and at most their runner's labels. */
export const labelSetOfInstance = ({ labelSet, runnerLabels }: Instance): string =>
  labelSet ?? labelSetOf(runnerLabels);

/** Names a class within its pool. */
export const classKey = (owner: Owner, labelSet: string): string => `${ownerKey(owner)} ${labelSet}`;
