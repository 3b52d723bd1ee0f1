import { DAY_MS, HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import type { Environment } from '../settings/parse.js';
import { assumptionsOf, type Assumptions } from './assumptions.js';
import { Checkers, type Violation } from './checkers.js';
import { deploy } from './deployment.js';
import { figuresOf, type Figures } from './figures.js';
import { Random } from './random.js';
import type { Scenario } from './scenario.js';
import { Recorder, type Trace } from './trace.js';
import type { Faults } from './world/faults.js';
import { World } from './world/world.js';

/** After the last job; longer than a hung runner's default grace. */
const LONGEST_DRAIN_MS = 5 * HOUR_MS;

export interface SimulateOptions {
  /** Default 1. */
  seed?: number;
  /** On top of the scenario's own. */
  settings?: Environment;
  trace?: boolean;
  /** The share of the jobs that have ended, from 0 to 1. */
  onProgress?: (done: number) => void;
}

export interface SimulationResult extends Figures {
  /** Those of `jobsKilled` that started in the last moments before the DELETE. */
  jobsKilledInRace: number;
  faultsStruck: Faults['struck'];
  assumptions: Assumptions;
  violations: Violation[];
  trace?: Trace;
}

/** Runs until every job has ended and the fleet has drained. Throws a `SettingsError` for a bad setting. */
export async function simulate(scenario: Scenario, options: SimulateOptions = {}): Promise<SimulationResult> {
  const { seed = 1, settings = {}, onProgress } = options;
  const random = new Random(seed);
  const setup = scenario.build(random.fork());
  const world = new World({ ...setup, seed: random.between(0, 2 ** 32) });
  const { clock, github, ec2 } = world;
  const recorder = options.trace ? new Recorder(world) : undefined;

  let bug: { error: unknown } | undefined;
  const layers = { scenario: scenario.settings, user: settings };
  const deployment = deploy(
    world,
    setup,
    layers,
    (handler, report) => recorder?.record(handler, report),
    (error) => (bug ??= { error }),
  );
  const checkers = new Checkers(world, deployment, setup.blindMs);

  for (const name of [...(setup.quietRepositories ?? []), ...setup.jobs.map((job) => job.repository)])
    github.repositories.add(name);
  for (const { owner, ageMs } of setup.runners ?? []) world.addRunner(owner, ageMs);
  for (const job of setup.jobs) clock.after(job.atMs, () => github.queue(job));

  let done = false;
  let lastWorkAt = clock.now();
  function watch(): void {
    const unfinished = [...github.unfinishedRuns]
      .flatMap((id) => github.runs.get(id)!)
      .filter((job) => job.status !== 'completed');
    const jobsLeft = setup.jobs.length - github.jobs.size + unfinished.length;
    const inTransit =
      world.webhooks.inTransit > 0 || [...world.queues.values()].some((queue) => queue.messages.size > 0);
    const faultsGoOn = clock.now() < world.startAt + (setup.faults?.untilMs ?? 0);
    if (jobsLeft > 0 || inTransit || faultsGoOn) lastWorkAt = clock.now();
    const drained = ec2.running.size + github.runners.size + deployment.scaleDown.active.size === 0;
    done = clock.now() > lastWorkAt && (drained || clock.now() - lastWorkAt > LONGEST_DRAIN_MS);
    onProgress?.(1 - jobsLeft / Math.max(1, setup.jobs.length));
    clock.after(MINUTE_MS, watch);
  }
  // Half way between sweeps.
  clock.after(MINUTE_MS / 2, watch);
  await clock.runUntil(() => done || !!bug);
  if (bug) throw bug.error;

  const endAt = clock.now();
  const result = {
    ...figuresOf(world, endAt),
    assumptions: assumptionsOf(setup),
    faultsStruck: { ...world.faults.struck },
    trace: recorder?.trace(endAt),
  };
  deployment.stopSchedules();
  // The housekeeper takes only tokens that are a day old.
  for (const token of world.parameters.values()) token.modifiedAt -= DAY_MS + HOUR_MS;
  if (world.parameters.size > 0) await clock.finish(deployment.keepHouse());
  checkers.checkOutcome();
  return { ...result, jobsKilledInRace: checkers.racesLost, violations: checkers.violations };
}
