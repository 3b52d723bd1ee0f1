import type { Scope } from './owner.js';
import type { ScaleSetName, ScaleSetSpec } from './scale-set.js';

export interface LabelRule {
  allowed?: string[];
  denied?: string[];
  max?: number;
}

/** One build queue, the fleet behind it, and the jobs that it takes. */
export interface Pool {
  key: string;
  queueUrl: string;
  /** The `ghr:environment` of its instances. */
  environment: string;
  scope: Scope;
  /** Its jobs come from this set, and from no webhook. What is left out is taken from the handler's own settings. */
  scaleSet?: ScaleSetName & Partial<ScaleSetSpec>;
  /** The most instances that one owner may have. These two are absent if the routing table leaves them out. */
  maximumCount?: number;
  bootTimeMs?: number;
  labelMatchers: string[][];
  exactMatch: boolean;
  bidirectionalLabelMatch: boolean;
  priority: number;
  enableDynamicLabels: boolean;
  dynamicLabelPolicy: { blocked_keys: string[]; restricted_keys: Record<string, LabelRule> };
}

/** Undefined for a pool that is not a scale set's. */
export function scaleSetOf(
  { scaleSet }: Pool,
  defaults: Pick<ScaleSetSpec, 'runnerGroup' | 'disableAutoUpdate'>,
): ScaleSetSpec | undefined {
  if (!scaleSet) return undefined;
  const { name, owner, runnerGroup = defaults.runnerGroup, disableAutoUpdate = defaults.disableAutoUpdate } = scaleSet;
  return { name, owner, runnerGroup, disableAutoUpdate };
}

/** Such a deployment has no webhook. */
export const areAllScaleSets = (pools: Pool[]): boolean => pools.length > 0 && pools.every(({ scaleSet }) => scaleSet);
