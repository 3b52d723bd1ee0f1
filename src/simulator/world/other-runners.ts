import { accountOf } from '../../fleet/owner.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';
import type { Ec2 } from './ec2.js';
import type { GitHub } from './github.js';
import type { TrueJob } from './truth.js';

const OTHER_FLEET_IDLE_MS = 15 * MINUTE_MS;

/**
 * Runs a job that is not ours. GitHub's hosted runners show only in the job's events. Another fleet has its instances
 * in our AWS account and its runners in our organisation, and differs from ours by its environment tag and its labels.
 */
export function serveElsewhere({ clock, random }: Context, github: GitHub, ec2: Ec2, job: TrueJob): void {
  const startsInMs = random.between(5 * SECOND_MS, 2 * MINUTE_MS);
  if (job.spec.servedBy === 'hosted') return clock.after(startsInMs, () => github.startOnHostedRunner(job));

  const owner = accountOf(job.spec.repository);
  const instance = ec2.createForeign({
    [TAG.application]: APPLICATION,
    [TAG.environment]: 'other-fleet',
    [TAG.ownerType]: 'Org',
    [TAG.owner]: owner,
  });
  const runner = github.register(owner, instance.id, job.labels, true);
  runner.instance = instance;
  clock.after(startsInMs, () => ec2.bringOnline(instance, runner));
  clock.after(OTHER_FLEET_IDLE_MS, () => {
    if (instance.jobs.length > 0) return;
    github.deregister(runner);
    ec2.end(instance, 'itself');
  });
}
