import { MINUTE_MS } from '../../runtime/clock.js';
import type { Random } from '../random.js';
import type { Setup } from '../scenario.js';
import type { ImageFlaw } from '../world/truth.js';

const FLAWS: ImageFlaw[] = ['never-made', 'refused', 'never-boots', 'never-boots', 'stops-booting'];

/** Makes the default pool bake. A bake and its trials take a while, so the jobs come again, and the faults go on. */
export function addBaking(setup: Setup, random: Random): void {
  const { faults = {}, jobs } = setup;
  const waveMs = Math.max(faults.untilMs ?? 0, 20 * MINUTE_MS);
  const waves = random.between(2, 3);
  const runs = Math.max(0, ...jobs.map(({ run = 0 }) => run)) + 1;
  const repeated = jobs.filter(({ zombie, maxParallel }) => !zombie && !maxParallel).slice(0, 20);
  for (let wave = 1; wave < waves; wave++) {
    for (const job of repeated) {
      const durationMs = Math.min(job.durationMs, 10 * MINUTE_MS);
      jobs.push({ ...job, atMs: job.atMs + wave * waveMs, durationMs, run: (job.run ?? 0) + wave * runs });
    }
  }

  const periodMs = waves * waveMs;
  const sometimes = (chance: number) => (random.chance(chance) ? [random.between(0, periodMs)] : []);
  setup.ledger = true;
  setup.module = 'ours';
  setup.faults = { ...faults, untilMs: random.between(waveMs, periodMs) };
  setup.failedInstalls = random.pick([0, 0, 0, 0, 0, 1, 3, Infinity]);
  setup.imageFlaws = Array.from({ length: 4 }, () => (random.chance(0.5) ? random.pick(FLAWS) : undefined));
  setup.imageChangesAtMs = [...(setup.imageChangesAtMs ?? []), ...sometimes(0.5)];
  setup.baking = {
    // It is turned off at any step of a bake, or else long enough after the faults for a leak to show.
    untilMs: sometimes(0.3)[0] ?? periodMs + 60 * MINUTE_MS,
    hooksChangeAtMs: sometimes(0.3),
    jobsForgeTags: random.chance(0.3),
  };
}
