import type { Random } from '../random.js';
import type { VirtualClock } from '../virtual-clock.js';
import type { Faults } from './faults.js';
import type { Observer } from './truth.js';

/** What the parts of the world have in common. */
export interface Context {
  readonly clock: VirtualClock;
  /** When the simulation began. */
  readonly startAt: number;
  readonly random: Random;
  readonly faults: Faults;
  readonly observer: Observer;
  /** Returns a number that no instance, runner or message has had. */
  readonly nextId: () => number;
}
