import { LIVE_STATES } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import { withLaunchId } from '../fleet/tags.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

const SEARCH_PAUSES_MS = [250, 500, 1000, 2000];
/** AWS advises allowing five minutes for a new instance to show in listings. This is twice that. */
const WATCH_MS = 10 * MINUTE_MS;

/**
 * Finds the instances of launch requests that EC2 did not answer, by their `ghr:launch_id` tag. Left alone, they would
 * hold slots, without tokens, until scale-down counts them as orphans.
 */
export class UnansweredLaunches {
  readonly #services: Services<'instances'>;
  /** By launch id. `claimed` holds the instances that have been handed to a caller. */
  readonly #watched = new Map<string, { claimed: Set<string>; until: number }>();

  constructor(services: Services<'instances'>) {
    this.#services = services;
  }

  /** Looks for a few seconds, and returns the known instances with those that it found. The caller must see to them. */
  async search(launchId: string, count: number, known: string[], deadline: Deadline): Promise<string[]> {
    const { clock } = this.#services;
    const claimed = new Set(known);
    for (let look = 0; claimed.size < count; look++) {
      for (const { id } of (await this.#list([launchId], deadline)) ?? []) claimed.add(id);
      const pauseMs = SEARCH_PAUSES_MS[look];
      if (claimed.size >= count || pauseMs === undefined || pauseMs > deadline.remainingMs / 2) break;
      await clock.sleep(pauseMs);
    }
    if (claimed.size < count) this.#watched.set(launchId, { claimed, until: clock.now() + WATCH_MS });
    return [...claimed];
  }

  /** The instances that have appeared since their search ended, each once. They have no token, and will get none. */
  async latecomers(deadline: Deadline): Promise<string[]> {
    if (this.#watched.size === 0) return [];
    const listed = await this.#list([...this.#watched.keys()], deadline);
    if (!listed) return [];
    const late: string[] = [];
    for (const { id, launchId = '' } of listed) {
      const claimed = this.#watched.get(launchId)?.claimed;
      if (!claimed || claimed.has(id)) continue;
      claimed.add(id);
      late.push(id);
    }
    for (const [launchId, { until }] of this.#watched) {
      if (until < this.#services.clock.now()) this.#watched.delete(launchId);
    }
    return late;
  }

  async #list(launchIds: string[], deadline: Deadline) {
    const query = { states: LIVE_STATES, tags: withLaunchId(launchIds) };
    const listed = await attempt(this.#services.instances.describe(query, deadline));
    return failed(listed) ? undefined : listed;
  }
}
