// What a bake makes in EC2. Each part gets its tags as it is created, so none can exist that a listing would miss.
import type { Instance } from './instance.js';
import type { BakeMark } from './tags.js';

export interface Image {
  id: string;
  state: 'pending' | 'available' | 'failed';
  createdAt: number;
  /** EC2's words for why it has failed. */
  problem?: string;
  bake: BakeMark;
}

/** It has the same `bake.id` as its image, and outlives that unless it is deleted. */
export interface Snapshot {
  id: string;
  createdAt: number;
  /** What is stored and billed. Until EC2 knows that, it is the size of the disk. */
  sizeGb: number;
  bake: BakeMark;
}

export type BakeInstance = Instance & { bake: BakeMark };

/** A bake's instance belongs to no pool, so no sweep counts it. A runner's instance is never one, whatever tags it gains. */
export const isBakeInstance = (instance: Instance): instance is BakeInstance =>
  instance.bake !== undefined && instance.environment === undefined && instance.owner === undefined;
