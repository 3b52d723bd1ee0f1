import { accountOf } from '../../fleet/owner.js';
import { PAGE_SIZE } from '../../fleet/ports.js';
import { TAG } from '../../fleet/tags.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { Configuration } from '../deployment.js';
import type { TrueInstance, TrueJob } from '../world/truth.js';
import type { World } from '../world/world.js';
import type { Findings } from './findings.js';

export const MAX_LAUNCHES_PER_JOB = 10;
const LONGEST_WEBHOOK_MS = 10 * SECOND_MS;

/** One run of the simulator, as every checker is given it. */
export interface Simulation {
  world: World;
  configuration: Configuration;
  findings: Findings;
}

/** Whether there is a table, and no fault failed a call to it between the two times. */
export const ledgerWorked = ({ world, configuration }: Simulation, from: number, to: number): boolean =>
  configuration.ledger && world.network.lastFailureAt('dynamodb', to) < from;

/** Whether the ledger has had every chance to learn of the job's event by the given time. */
export function ledgerKnows(simulation: Simulation, job: TrueJob, event: TrueJob['status'], by: number): boolean {
  const acceptedAt = job.acceptedAt[event] ?? Infinity;
  return acceptedAt <= by && ledgerWorked(simulation, acceptedAt - LONGEST_WEBHOOK_MS, acceptedAt);
}

/** Whether a sweep's budget cannot list runs of so many statuses in every repository that the instance could work for. */
export function isBeyondScan({ world, configuration }: Simulation, { tags }: TrueInstance, statuses = 1): boolean {
  const repositories = world.github.repositories.ofAccount(accountOf(tags[TAG.owner]!)).length;
  const requests = statuses * repositories + Math.ceil(repositories / PAGE_SIZE);
  return tags[TAG.ownerType] === 'Org' && requests > configuration.scaleDownSettings.scanMaxRequests;
}

/** A pool's maximum holds for each owner apart. Instances with the same key count against the same maximum. */
export const slotKey = (environment: string, owner: string): string => `${environment} ${owner.toLowerCase()}`;
export const slotKeyOf = ({ tags }: TrueInstance): string => slotKey(tags[TAG.environment]!, tags[TAG.owner]!);
