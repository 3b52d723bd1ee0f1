import type { Configuration } from '../deployment.js';
import type { Observer } from '../world/truth.js';
import type { World } from '../world/world.js';
import { checkBoots } from './boots.js';
import { EvidenceChecker } from './evidence.js';
import { Findings } from './findings.js';
import { KillChecker } from './kills.js';
import { checkLeftovers } from './leftovers.js';
import { checkMaximum } from './maximum.js';
import { QuotaChecker } from './quota.js';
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
  const simulation = { world, configuration, findings };
  const kills = new KillChecker(simulation);
  const evidence = new EvidenceChecker(simulation);
  const quota = new QuotaChecker(simulation);
  const waits = new WaitChecker(simulation);

  const observer: Required<Observer> = {
    read: kills.read,
    reported: (runner, busy, to) => evidence.reported(runner, busy, to),
    sweepEnded: (sweep, succeeded) => evidence.sweepEnded(sweep, succeeded),
    charged: (call, hour, to) => quota.charged(call, hour, to),
    launched: (instance, by) => checkMaximum(simulation, instance, by),
    starting: (instance, by) => checkStart(simulation, instance, by),
    givingToken: (instance, by) => checkToken(simulation, instance, by),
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
    sample: () => waits.sample(),
    checkOutcome() {
      waits.checkOutcome();
      quota.checkOutcome();
      checkLeftovers(simulation);
      checkBoots(simulation);
    },
  };
}
