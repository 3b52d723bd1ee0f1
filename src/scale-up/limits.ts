// What stands between a job that has no runner coming and its launch.
import { allowanceOf, underWay, type Allowance } from '../demand/breaker.js';
import type { Supply } from '../demand/shortfall.js';
import { accountKey, ownerKey, type Owner } from '../fleet/owner.js';
import { freeSlots } from '../observe/pool.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { DispatchReason } from './decision.js';
import type { Snapshot } from './snapshot.js';

/** The limits on one plan, less what that plan has taken so far. */
export class Limits {
  readonly #snapshot: Snapshot;
  readonly #supply: Supply[];
  readonly #maximum: number;
  readonly #now: number;
  readonly #taken = new Map<string, number>();

  constructor(snapshot: Snapshot, supply: Supply[], { maximumCount }: ScaleUpSettings, now: number) {
    this.#snapshot = snapshot;
    this.#supply = supply;
    this.#maximum = maximumCount;
    this.#now = now;
  }

  /** The first limit that all the owner's classes share and that is used up, if one is. */
  reachedFor(owner: Owner): { reason: DispatchReason; error?: string } | undefined {
    const { observed, turnLimits } = this.#snapshot;
    if (observed.pool.pause) return { reason: 'pool-paused' };
    if (observed.failure && this.#maximum < Infinity)
      return { reason: 'slots-unknown', error: observed.failure.message };
    if (this.#count(slotsKey(owner)) >= freeSlots(observed, owner, this.#maximum)) return { reason: 'at-maximum' };
    const turns = turnLimits.get(accountKey(owner.name));
    return turns && this.#count(turnsKey(owner)) >= turns.count ? { reason: turns.reason } : undefined;
  }

  /** Whether any of the class's recent launches or boots has failed, even if its breaker has not tripped. */
  hasTrouble(classKey: string): boolean {
    const { launches = [], boots = [] } = this.#snapshot.breakers.get(classKey) ?? {};
    return launches.length + boots.length > 0;
  }

  /** Undefined unless the class's breaker has tripped. */
  allowanceFor(classKey: string): Allowance | undefined {
    const record = this.#snapshot.breakers.get(classKey);
    const allowance = allowanceOf(record, underWay(this.#supply, classKey), this.#now);
    return allowance && { ...allowance, count: Math.max(0, allowance.count - this.#count(classKey)) };
  }

  take(owner: Owner, classKey: string): void {
    for (const key of [slotsKey(owner), turnsKey(owner), classKey]) this.#taken.set(key, this.#count(key) + 1);
  }

  #count(key: string): number {
    return this.#taken.get(key) ?? 0;
  }
}

// These share a map with the classes' keys. No owner's name has a colon, so they cannot collide.
const slotsKey = (owner: Owner) => `slots:${ownerKey(owner)}`;
const turnsKey = (owner: Owner) => `turns:${accountKey(owner.name)}`;
