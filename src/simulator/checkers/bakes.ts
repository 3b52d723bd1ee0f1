// What is promised to a pool that bakes: its images are clean and have its hooks, no job waits for a bake, a bad image
// costs only a few boots, and nothing is left behind.
import { MINUTE_MS } from '../../runtime/clock.js';
import type { Invocation, TrueImage } from '../world/truth.js';
import type { Simulation } from './simulation.js';

/** How long a bake's instance may live, and what nothing needs may stay, once the faults are over. */
const CLEAN_UP_MS = 40 * MINUTE_MS;
/** The one that is used, and its successor. */
const MOST_IMAGES = 2;
/** So many boots of an image that has never worked may be under way at once, and fail in all. */
const MOST_TRIALS_AT_ONCE = 2;
const MOST_FAILED_TRIALS = 6;
/** Within this time of its first failure, an image that has stopped working is no longer used. */
const FALL_BACK_MS = 45 * MINUTE_MS;

export class BakeChecker {
  readonly #simulation: Simulation;
  readonly #reported = new Set<string>();
  /** The version of the hooks at the last two samples. A launch that began before an apply may still have those. */
  #recentHooks = [1, 1];
  #fewImagesAt = -Infinity;

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  askedForImage(image: TrueImage, count: number, by: Invocation): void {
    const flaw = this.#flawInUsing(image, count);
    if (flaw) this.#violate('bake-misused', `${by.handler} launched ${image.id}, ${flaw}`);
  }

  #flawInUsing(image: TrueImage, count: number): string | undefined {
    const { world, configuration } = this.#simulation;
    const { source, boots } = image;
    const now = world.clock.now();
    if (world.images.stateOf(image) !== 'available') return 'and so made a job wait for its bake';
    if (![...this.#recentHooks, world.ec2.hooks].includes(source.hooks!)) return 'which has old hooks';

    const afterFaults = boots.filter(({ launchedAt }) => launchedAt > world.faults.endAt);
    if (image.flaw === 'never-boots') {
      const booting = boots.filter(({ launchedAt }) => now - launchedAt < configuration.removal.bootTimeMs);
      if (booting.length + count > MOST_TRIALS_AT_ONCE) return 'for many jobs before any boot of it had worked';
      if (afterFaults.length >= MOST_FAILED_TRIALS) return 'although all its trials have failed';
    }
    // A job that names its machine may have itself to blame, so its boot says nothing of the image.
    const failed = afterFaults.filter(({ bootFails, token }) => bootFails && !token?.labels.join().includes('ghr-'));
    const hasFailedForLong = now - (failed[MOST_FAILED_TRIALS]?.launchedAt ?? now) > FALL_BACK_MS;
    return hasFailedForLong ? 'long after its boots began to fail' : undefined;
  }

  /** To be called once a minute. */
  sample(): void {
    const { world, configuration } = this.#simulation;
    if (configuration.bakesUntil === undefined) return;
    const { clock, ec2, images, faults } = world;
    const isOverdue = (since: number) => clock.now() - Math.max(since, faults.endAt) > CLEAN_UP_MS;
    this.#recentHooks = [this.#recentHooks[1]!, ec2.hooks];

    if (images.registered.length <= MOST_IMAGES) this.#fewImagesAt = clock.now();
    if (isOverdue(this.#fewImagesAt)) this.#violate('bake-leaked', 'images pile up');
    for (const { id, isBake, launchedAt } of [...ec2.running, ...ec2.stopped])
      if (isBake && isOverdue(launchedAt)) this.#violate('bake-leaked', `${id} has outlived its bake`);
    for (const { id, image } of images.snapshots.values()) {
      if (isOverdue(image.deregisteredAt ?? Infinity)) this.#violate('bake-leaked', `${id} has outlived its image`);
      if (isOverdue(configuration.bakesUntil))
        this.#violate('bake-leaked', `${id} is left after baking was turned off`);
    }
  }

  checkOutcome(): void {
    const { images } = this.#simulation.world;
    for (const { id, source, wasSealed } of images.all.values()) {
      if (source.token || source.jobs.length > 0)
        this.#violate('bake-misused', `${id} was made of ${source.id}, which was a runner`);
      else if (!wasSealed) this.#violate('bake-misused', `${id} was made of ${source.id} before that was sealed`);
    }
  }

  #violate(checker: 'bake-misused' | 'bake-leaked', detail: string): void {
    if (!this.#reported.has(detail)) this.#simulation.findings.violate(checker, detail);
    this.#reported.add(detail);
  }
}
