import type { World } from '../world/world.js';
import type { Classes } from './classes.js';
import type { Findings } from './findings.js';

export interface DeployedPool {
  environment: string;
  queueUrl: string;
  labels: string[];
  maximumCount: number;
  scaleSet?: { name: string; owner: string };
  /** With whom the runners for a repository's jobs are registered. */
  ownerFor(repository: string): string;
}

/** What the user has deployed and set. The checkers know nothing else of the control plane. */
export interface Configuration {
  ledger: boolean;
  reconciler: boolean;
  /** When the first pool's baking is turned off, if it bakes. */
  bakesUntil?: number;
  pools: DeployedPool[];
  removal: {
    sweepEveryMs: number;
    windowMs: number;
    bootTimeMs: number;
    minimumRunningTimeMs: number;
    hungGraceMs: number;
    scanMaxRequests: number;
    /** Whether a sweep may remove only so many instances. */
    isCapped: boolean;
  };
  /** Only the first pool has a warm pool, which is for this owner. */
  warmOwner: string;
  warmSizeAt(at: number): number;
}

/** One run of the simulator, as every checker is given it. */
export interface Simulation {
  world: World;
  configuration: Configuration;
  classes: Classes;
  findings: Findings;
}

/** Whether there is a table, and no call has found it out of reach since the given time. */
export const hasHadTable = ({ world, configuration }: Simulation, since: number): boolean =>
  configuration.ledger && world.network.lastFailedAt.dynamodb < since;

export const accountOf = (ownerOrRepository: string): string => ownerOrRepository.split('/')[0]!;
