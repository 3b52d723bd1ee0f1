// After EC2's warning, a runner that has no job must not take one. It goes by a sweep of that one instance.
import type { Instance } from '../fleet/instance.js';
import { LONGEST_JOB_MS } from '../fleet/job.js';
import { UNREAD, type Reading } from '../fleet/reading.js';
import { isOnlyRunnerOf } from '../fleet/runner.js';
import { lookUpRunner } from '../observe/runner-lookup.js';
import { listRunners } from '../observe/runners.js';
import type { Report } from '../report/decision.js';
import type { Deadline } from '../runtime/deadline.js';
import { INSTANCE_EVENT_TIME } from '../runtime/time-budgets.js';
import type { InstanceDecision } from '../scale-down/decision.js';
import { nameGuesser } from '../scale-down/runner-names.js';
import { createSweep, type SweepServices } from '../scale-down/scale-down.js';
import type { InstanceEventSettings, ScaleDownSettings } from '../settings/handlers.js';

/**
 * This handler does not know the pool's settings. A warned instance goes whatever they are, so these are so long that
 * nothing can go for any other reason.
 */
const ONLY_WARNINGS = {
  computeProvider: 'ec2',
  runnerNamePrefix: '',
  bootTimeMs: LONGEST_JOB_MS,
  minimumRunningTimeMs: LONGEST_JOB_MS,
  windowMs: LONGEST_JOB_MS,
  hungGraceMs: LONGEST_JOB_MS,
  maxAgeMs: undefined,
  maxTerminations: undefined,
  idleSchedule: [],
  jobCheck: true,
} satisfies Partial<ScaleDownSettings>;

export async function takeOut(
  services: SweepServices,
  settings: InstanceEventSettings,
  instance: Instance,
  deadline: Deadline,
): Promise<Report<InstanceDecision>> {
  const reading = await readRunners(services, instance, INSTANCE_EVENT_TIME.readRunners(deadline));
  const sweep = createSweep(services, { ...settings, ...ONLY_WARNINGS, environment: instance.environment! });
  // As if there were job events, because there is no time to search a very large organisation.
  return sweep({ present: [{ instance, reading }], ended: [], spans: undefined, hasJobEvents: true }, deadline);
}

/** One request finds the usual single runner by its id. Only a listing can find any others. */
async function readRunners({ runners }: SweepServices, instance: Instance, deadline: Deadline): Promise<Reading> {
  if (!instance.owner) return UNREAD;
  const byId = await lookUpRunner(runners, { instance, reading: UNREAD }, deadline);
  if (byId.runners.some(({ name }) => isOnlyRunnerOf(name, instance.id))) return byId;
  const listing = await listRunners(runners, instance.owner, deadline);
  return { ...listing.readingFor(instance), otherNames: nameGuesser([], '')(instance) };
}
