import { DAY_MS, HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import type { Environment } from '../settings/parse.js';
import { assumptionsOf, type Assumptions } from './assumptions.js';
import { attachCheckers } from './checkers/checkers.js';
import type { Findings, Violation } from './checkers/findings.js';
import { deploy } from './deployment.js';
import { figuresOf, type Figures } from './figures.js';
import { Random } from './random.js';
import type { Scenario } from './scenario.js';
import { Recorder, type Trace } from './trace.js';
import type { Faults } from './world/faults.js';
import { World } from './world/world.js';

/** How long a fleet has to drain after its last job. This is longer than a hung runner's default grace. */
const LONGEST_DRAIN_MS = 5 * HOUR_MS;
/** A cap on terminations can make that too short, so a fleet that still loses an instance this often may go on. */
const SLOWEST_REMOVAL_MS = 10 * MINUTE_MS;
/** EC2 forgets a terminated instance after an hour, so a registration that is left by then stays. */
const REGISTRATION_DRAIN_MS = HOUR_MS;

export interface SimulateOptions {
  /** Default 1. */
  seed?: number;
  /** On top of the scenario's own. */
  settings?: Environment;
  /** Whether there is a table, whatever the scenario says. */
  ledger?: boolean;
  /** Gives every instance a working agent, whatever the scenario says. */
  agents?: boolean;
  trace?: boolean;
  /** Called at the end, for each job that started. */
  onWait?: (queuedAt: number, waitMs: number) => void;
  /** The share of the jobs that have ended, from 0 to 1. */
  onProgress?: (done: number) => void;
}

export interface SimulationResult extends Figures {
  /** Those of `jobsKilled` that started after our last read of the jobs that could have shown them. */
  jobsKilledInRace: number;
  /** Those of `needlessBoots` that broke no promise: as far as could be known at the launch, a job needed the runner. */
  unavoidableBoots: number;
  /** How often a job was sent to a listener that its agent had just killed, and waited a minute for that. */
  jobsOfferedAgain: number;
  faultsStruck: Faults['struck'];
  assumptions: Assumptions;
  violations: Violation[];
  /** What would have been a violation but for a named cause: how often, by checker and cause. */
  excused: Findings['excused'];
  trace?: Trace;
}

/** Runs until every job has ended and the fleet has drained. Throws a `SettingsError` for a bad setting. */
export async function simulate(scenario: Scenario, options: SimulateOptions = {}): Promise<SimulationResult> {
  const { seed = 1, settings = {}, onProgress } = options;
  const random = new Random(seed);
  const setup = { ...scenario.build(random.fork()), ...(options.agents && { agents: { share: 1 } }) };
  const world = new World({ ...setup, seed: random.between(0, 2 ** 32) });
  const { clock, github, ec2 } = world;
  const recorder = options.trace ? new Recorder(world) : undefined;

  let bug: { error: unknown } | undefined;
  const deployment = deploy(world, setup, {
    layers: { scenario: scenario.settings, user: settings },
    ledger: options.ledger ?? setup.ledger ?? true,
    onReport: (handler, report) => recorder?.record(handler, report),
    onBug: (error) => (bug ??= { error }),
  });
  const checkers = attachCheckers(world, deployment);

  for (const name of [...(setup.quietRepositories ?? []), ...setup.jobs.map((job) => job.repository)])
    github.repositories.add(name);
  for (const { owner, ageMs } of setup.runners ?? []) world.addRunner(owner, ageMs);
  for (const job of setup.jobs) clock.after(job.atMs, () => github.queue(job));

  let done = false;
  let lastWorkAt = clock.now();
  let lastInstanceAt = clock.now();
  let [fewestRunning, shrankAt] = [0, clock.now()];
  const faultsEndAt = world.faults.endAt;
  const queues = [...world.queues.values()];
  function watch(): void {
    const now = clock.now();
    checkers.sample();
    const jobsLeft = setup.jobs.length - github.jobsEnded;
    if (
      jobsLeft > 0 ||
      now < faultsEndAt ||
      now < world.startAt + (setup.warmPoolUntilMs ?? 0) ||
      now < (deployment.bakesUntil ?? 0) ||
      world.webhooks.inTransit > 0 ||
      queues.some(({ messages }) => messages.size > 0)
    )
      lastWorkAt = now;
    if (ec2.running.size + ec2.stopped.size > 0) lastInstanceAt = now;
    const registrationsSettled = github.runners.size === 0 || now - lastInstanceAt > REGISTRATION_DRAIN_MS;
    const drained =
      ec2.running.size + ec2.stopped.size + world.images.snapshots.size === 0 &&
      registrationsSettled &&
      !deployment.isSweeping();
    if (ec2.running.size < fewestRunning || now === lastWorkAt) [fewestRunning, shrankAt] = [ec2.running.size, now];
    const isStuck = now - lastWorkAt > LONGEST_DRAIN_MS && now - shrankAt > SLOWEST_REMOVAL_MS;
    done = now > lastWorkAt && (drained || isStuck);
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
    jobsOfferedAgain: github.jobsOfferedAgain,
    faultsStruck: { ...world.faults.struck },
    trace: recorder?.trace(endAt),
  };
  for (const { createdAt, startedAt } of github.jobs.values())
    if (startedAt !== undefined) options.onWait?.(createdAt, startedAt - createdAt);
  deployment.stopTriggers();
  // The housekeeper takes only tokens that are a day old.
  for (const token of world.parameters.values()) token.modifiedAt -= DAY_MS + HOUR_MS;
  if (world.parameters.size > 0) await clock.finish(deployment.keepHouse());
  checkers.checkOutcome();
  const { violations, excused, avoidableBoots } = checkers.findings;
  // Runners stand in for each other, so the one that was left over need not be the one that was launched too many.
  const unavoidableBoots = Math.max(0, result.needlessBoots - avoidableBoots);
  return { ...result, unavoidableBoots, jobsKilledInRace: excused['job-killed']?.race ?? 0, violations, excused };
}
