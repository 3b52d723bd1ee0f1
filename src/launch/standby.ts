// Scale-up's use of standbys: it claims some, starts them, and tags them as taken. Only then are they registered, so a
// standby without that tag has never had a runner, whichever step a crash came after.
import type { Instance } from '../fleet/instance.js';
import type { Owner } from '../fleet/owner.js';
import { inEnvironment, leaseTag, ownerTags, standbyClaimTag } from '../fleet/tags.js';
import { claimStandbys, giveBackStandbys } from '../ledger/standby-claims.js';
import { idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure, type FailureKind } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import { discard, NO_TOKEN, type Enrolment } from './enrol.js';

type Starter = Omit<Enrolment, 'registrar'>;

/** A start that fails in one of these ways is no fault of the standbys, so they are kept for other jobs. */
const REFUSED_UNTRIED: FailureKind[] = ['rate-limited', 'denied', 'deadline'];

export interface Starts {
  started: Instance[];
  /** Standbys that could be neither used nor terminated. They may hold slots, so no launch may take their place. */
  abandoned?: { count: number; failure: Failure };
}

const NONE: Starts = { started: [] };

/** If they cannot be listed, jobs get new instances. */
export async function listStopped(starter: Starter, deadline: Deadline): Promise<Instance[]> {
  const query = { states: ['stopped' as const], tags: inEnvironment(starter.settings.environment) };
  const stopped = await attempt(starter.services.instances.describe(query, deadline));
  if (failed(stopped)) reportUnavailable(starter, stopped);
  return failed(stopped) ? [] : stopped;
}

/** Starts up to `count` of the standbys. They have no runner yet, so any owner can have them. */
export async function startStandbys(
  starter: Starter,
  standbys: Instance[],
  { owner, count }: { owner: Owner; count: number },
  deadline: Deadline,
): Promise<Starts> {
  if (standbys.length === 0) return NONE;
  const { services, settings, onDecision } = starter;
  const step = () => LAUNCH_TIME.standbyStep(deadline);
  const claimant = { environment: settings.environment, holder: randomId(services) };
  const ids = await claimStandbys(services, claimant, idsOf(standbys), count, step());
  if (failed(ids)) reportUnavailable(starter, ids);
  if (failed(ids) || ids.length === 0) return NONE;

  // One call for all, because EC2 allows an account only five, and then two a second.
  const start = await attempt(services.instances.start(ids, step()));
  if (failed(start) && !start.inDoubt && REFUSED_UNTRIED.includes(start.kind)) {
    reportUnavailable(starter, start);
    await giveBackStandbys(services, claimant, step());
    return NONE;
  }
  if (failed(start)) {
    await giveUp(starter, ids, start, step());
    return NONE;
  }

  const now = services.clock.now();
  // The standby's lease ends here, or it would keep the runner if that stayed idle.
  const tags = { ...standbyClaimTag(now), ...ownerTags(owner), ...leaseTag(now) };
  const tagged = await attempt(services.instances.tag(ids, tags, step()));
  if (failed(tagged)) {
    const left = await giveUp(starter, ids, tagged, step());
    return { started: [], abandoned: { count: left, failure: tagged } };
  }
  for (const instanceId of ids)
    onDecision({ reason: 'standby-started', level: 'info', message: `started the standby ${instanceId}`, instanceId });
  return { started: standbys.filter(({ id }) => ids.includes(id)) };
}

/** Terminates all the standbys of a failed start, since any may be running. Returns how many could not be terminated. */
async function giveUp(starter: Starter, ids: string[], failure: Failure, deadline: Deadline): Promise<number> {
  const ended = await mapConcurrently(ids, (instanceId) => {
    const message = `could not start the standby ${instanceId}`;
    starter.onDecision({ reason: 'standby-start-failed', level: 'warn', message, instanceId, error: failure.message });
    return discard(starter, instanceId, NO_TOKEN, deadline);
  });
  return ended.filter((hasEnded) => !hasEnded).length;
}

function reportUnavailable({ onDecision }: Starter, { message: error }: Failure): void {
  const message = 'no standby could be had, so instances are launched';
  onDecision({ reason: 'standby-unavailable', level: 'warn', message, error });
}
