import { HOURLY_QUOTA } from '../world/github-limits.js';
import type { Observer } from '../world/truth.js';
import type { World } from '../world/world.js';
import { BakeChecker } from './bakes.js';
import { BootChecker } from './boots.js';
import { Classes } from './classes.js';
import { EvidenceChecker } from './evidence.js';
import { Findings } from './findings.js';
import { checkFutileBoots } from './futile-boots.js';
import { Harms } from './harms.js';
import { KillChecker } from './kills.js';
import { checkLeftovers } from './leftovers.js';
import type { Configuration } from './simulation.js';
import { Slots } from './slots.js';
import { checkStart, checkToken } from './standby.js';
import { WaitChecker } from './waits.js';

export interface Checkers {
  findings: Findings;
  /** To be called once a minute. */
  sample(): void;
  /** To be called at the end of a run whose faults have stopped. */
  checkOutcome(): void;
}

/** The checkers judge by the truth and by what the world has answered, never by what the handlers say of themselves. */
export function attachCheckers(world: World, configuration: Configuration): Checkers {
  const findings = new Findings(world.clock);
  const classes = new Classes(configuration.pools);
  const simulation = { world, configuration, classes, findings };
  const kills = new KillChecker(simulation);
  const evidence = new EvidenceChecker(simulation);
  const slots = new Slots(simulation);
  const harms = new Harms(simulation);
  const waits = new WaitChecker(simulation, slots, harms);
  const boots = new BootChecker(simulation);
  const bakes = new BakeChecker(simulation);

  const observer: Required<Observer> = {
    jobQueued: (job) => classes.ofJob(job)?.queued.add(job),
    jobLeftQueue(job) {
      const own = classes.ofJob(job);
      if (!own) return;
      own.queued.delete(job);
      boots.jobLeftQueue(job, own);
      if (!job.instance) return;
      harms.jobStarted(job, job.instance);
      waits.jobStarted(own);
    },
    dispatchHarmed: (job, fault, until) => (until ? harms.harm(job, fault, until, until) : harms.loseJob(job, fault)),
    invocationHarmed(invocation, fault) {
      if (invocation.handler === 'scaleDownHandler') slots.removalsHeldUp(invocation.environment);
      else harms.invocationHarmed(invocation, fault);
    },
    instanceEnded(instance) {
      slots.freed(instance);
      harms.instanceEnded(instance);
      boots.instanceEnded(instance);
    },
    read: kills.read,
    reported: (runner, busy, to) => evidence.reported(runner, busy, to),
    sweepEnded: (sweep, succeeded) => evidence.sweepEnded(sweep, succeeded),
    charged({ account, charged }) {
      if (charged === HOURLY_QUOTA)
        findings.violate('quota-exhausted', `all ${HOURLY_QUOTA} requests of ${account}'s hour are spent`);
    },
    launched: (instance, by) => slots.taken(instance, by),
    askedForImage: (image, count, by) => bakes.askedForImage(image, count, by),
    starting: (instance, by) => checkStart(simulation, instance, by),
    givingToken: (instance, by) => checkToken(simulation, instance, by),
    tokenGiven(instance, by) {
      boots.tokenGiven(instance, by);
      waits.tokenGiven(instance);
    },
    deregistering(runner, by) {
      if (runner.job) kills.killing(runner.job, by);
      evidence.deregistering(runner, by);
    },
    terminating(instance, by) {
      if (instance.runner?.job) kills.killing(instance.runner.job, by);
      evidence.terminating(instance, by);
    },
  };
  Object.assign(world.observer, observer);

  return {
    findings,
    sample() {
      waits.sample();
      bakes.sample();
    },
    checkOutcome() {
      waits.checkOutcome();
      bakes.checkOutcome();
      checkFutileBoots(simulation);
      checkLeftovers(simulation, slots);
    },
  };
}
