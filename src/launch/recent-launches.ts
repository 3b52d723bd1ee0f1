import { isLive, LIVE_STATES, toInstance, type Instance } from '../fleet/instance.js';
import { inEnvironment } from '../fleet/tags.js';
import type { Services } from '../fleet/ports.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';

/** AWS advises waiting this long for a write to show. */
const CONSISTENCY_MS = 5 * MINUTE_MS;

/** Adds what this container has just launched to EC2's listings, which can lag behind a launch and its tags. */
export class RecentLaunches {
  readonly #services: Services<'instances'>;
  readonly #environment: string;
  readonly #launched = new Map<string, Instance>();

  constructor(services: Services<'instances'>, environment: string) {
    this.#services = services;
    this.#environment = environment;
  }

  remember(instance: Instance): void {
    this.#launched.set(instance.id, instance);
  }

  /** The environment's pending and running instances; with `tags`, at least those that match. */
  async liveInstances(deadline: Deadline, tags: Record<string, string[]> = {}): Promise<Instance[]> {
    const { instances, clock } = this.#services;
    // EC2 cannot filter by owner for us, because its filters heed letter case and GitHub's names do not.
    const query = { states: LIVE_STATES, tags: { ...inEnvironment(this.#environment), ...tags } };
    const listed = await instances.describe(query, deadline);
    const live = new Map(listed.map((instance) => [instance.id, instance]));

    for (const { id, launchedAt } of this.#launched.values()) {
      if (clock.now() - launchedAt > CONSISTENCY_MS) this.#launched.delete(id);
    }
    const remembered = () => [...this.#launched.values()];
    const ids = remembered().flatMap(({ id }) => (live.has(id) ? [] : id));
    for (const instance of ids.length > 0 ? await instances.describe({ ids }, deadline) : []) {
      if (!isLive(instance)) this.#launched.delete(instance.id);
    }
    for (const instance of remembered()) {
      const seen = live.get(instance.id) ?? instance;
      live.set(instance.id, toInstance({ ...seen, tags: { ...instance.tags, ...seen.tags } }));
    }
    return [...live.values()];
  }
}
