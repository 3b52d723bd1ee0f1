import { MINUTE_MS, type Clock } from './clock.js';
import type { Deadline } from './deadline.js';

/** Short, so that a rotated secret takes effect without a deployment. */
const LIFETIME_MS = 5 * MINUTE_MS;

/** Keeps what `load` returns for some minutes. A failure is not kept. */
export function cached<T>(clock: Clock, load: (deadline: Deadline) => Promise<T>): (deadline: Deadline) => Promise<T> {
  let entry: { value: Promise<T>; until: number } | undefined;
  return (deadline) => {
    if (!entry || entry.until <= clock.now()) {
      const value = load(deadline);
      entry = { value, until: clock.now() + LIFETIME_MS };
      value.catch(() => (entry = undefined));
    }
    return entry.value;
  };
}
