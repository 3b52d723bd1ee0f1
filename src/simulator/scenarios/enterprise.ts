import type { Random } from '../random.js';
import type { Setup } from '../scenario.js';

const OTHER_ORGANIZATIONS = ['beta/web', 'globex/site'];

/** Registers every runner with one enterprise, and spreads the runs so that a runner often works for another organisation. */
export function joinEnterprise(setup: Setup, random: Random): void {
  setup.settings = { ...setup.settings, RUNNER_ENTERPRISE: 'big' };
  setup.quietRepositories = [...(setup.quietRepositories ?? []), ...OTHER_ORGANIZATIONS];
  if (random.chance(0.5)) {
    // With no events and a flag that is often wrong, only a scan of every organisation protects a job.
    setup.jobEvents = false;
    setup.faults = { ...setup.faults, rates: { ...setup.faults?.rates, staleFlag: 0.8 } };
  }
  const moves = new Map<number | undefined, string>();
  for (const job of setup.jobs) {
    if (!moves.has(job.run)) moves.set(job.run, random.pick([job.repository, ...OTHER_ORGANIZATIONS]));
    job.repository = moves.get(job.run)!;
  }
}
