import type { Scope } from './owner.js';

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
