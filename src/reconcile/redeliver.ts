// GitHub never sends a failed webhook again by itself. Only the failures are listed, so however many deliveries succeed,
// they cannot push one out of sight.
import type { Delivery } from '../fleet/ports.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { RedeliveryRecord } from '../ledger/records.js';
import type { Decision } from '../report/decision.js';
import { HOUR_MS, MINUTE_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

const LOOK_BACK_MS = 6 * HOUR_MS;
const MAX_PAGES = 30;
const MAX_REDELIVERIES_PER_RUN = 100;
/** A delivery that got one of these is not sent again, because the same body would get the same answer. */
const HOPELESS_STATUSES = [400, 413];
/** In order of urgency, since a lost `queued` leaves a job with no runner. */
const ACTIONS = ['queued', 'in_progress', 'completed'];
/** An event that has failed for longer than this is tried less and less often, so that a long outage uses up no tries. */
const QUICK_TRIES_MS = 15 * MINUTE_MS;
/** Long enough to span the pauses between a quiet deployment's tries, so that its alarm stays on. */
const UNAUTHORIZED_FOR_MS = 30 * MINUTE_MS;

export interface Redelivery {
  delivery: Delivery;
  result: 'planned' | 'requested' | Failure;
}

/** The latest attempt of each event that matters and is due for another, most urgent first. `deliveries` is newest first. */
export function undelivered(deliveries: Delivery[], now: number): Delivery[] {
  const relevant = deliveries.filter(({ event, action = '' }) => event === 'workflow_job' && ACTIONS.includes(action));
  const isFinal = ({ statusCode }: Delivery) =>
    (statusCode >= 200 && statusCode < 300) || HOPELESS_STATUSES.includes(statusCode);
  const isDue = (attempts: [Delivery, ...Delivery[]]) => {
    const [{ deliveredAt: latest }] = attempts;
    const failingMs = latest - attempts.at(-1)!.deliveredAt;
    return failingMs < QUICK_TRIES_MS || now - latest >= failingMs / 2;
  };
  return (
    [...groupBy(relevant, ({ guid }) => guid).values()]
      // Once the original is out of sight, the event is too old, and its tries must end.
      .filter(
        (attempts) => attempts.some(({ redelivery }) => !redelivery) && !attempts.some(isFinal) && isDue(attempts),
      )
      .map(([latest]) => latest)
      .sort((a, b) => ACTIONS.indexOf(a.action!) - ACTIONS.indexOf(b.action!) || a.deliveredAt - b.deliveredAt)
  );
}

/** The sign of a wrong webhook secret. Anyone can get a 401 from the webhook, but only GitHub's own requests are listed here. */
const countUnauthorized = (deliveries: Delivery[], now: number): number =>
  deliveries.filter(
    ({ event, statusCode, deliveredAt }) =>
      event === 'workflow_job' && statusCode === 401 && now - deliveredAt < UNAUTHORIZED_FOR_MS,
  ).length;

/** The failed deliveries that GitHub should be asked to send again, and a count for the alarm. Throws if they cannot be listed. */
export async function findFailedDeliveries(
  { app, ledger, clock }: LedgerServices<'app'>,
  deadline: Deadline,
): Promise<{ planned: Redelivery[]; unauthorized: number }> {
  const since = clock.now() - LOOK_BACK_MS;
  const deliveries: Delivery[] = [];
  const listBy = deadline.share(1 / 2);
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES && (page === 0 || !listBy.expired); page++) {
    const { items, next } = await app.listFailedDeliveries(cursor, deadline);
    deliveries.push(...items.filter(({ deliveredAt }) => deliveredAt >= since));
    cursor = next;
    if (!next || items.some(({ deliveredAt }) => deliveredAt < since)) break;
  }

  // A redelivery that worked is not among the failures, so only the ledger shows that it was made.
  const due = undelivered(deliveries, clock.now());
  const asked = await ledger.readMany(
    'redelivery',
    due.map(({ guid }) => guid),
    deadline,
  );
  const planned = due
    .filter(({ guid, id }) => asked.get(guid)?.deliveryId !== id)
    .slice(0, MAX_REDELIVERIES_PER_RUN)
    .map((delivery): Redelivery => ({ delivery, result: 'planned' }));
  return { planned, unauthorized: countUnauthorized(deliveries, clock.now()) };
}

export function redeliver(
  { app, ledger }: LedgerServices<'app'>,
  planned: Redelivery[],
  deadline: Deadline,
): Promise<Redelivery[]> {
  return mapConcurrently(planned, async ({ delivery }): Promise<Redelivery> => {
    const result = await attempt(app.redeliver(delivery.id, deadline));
    if (failed(result)) return { delivery, result };
    await ledger.update('redelivery', delivery.guid, (): RedeliveryRecord => ({ deliveryId: delivery.id }), deadline);
    return { delivery, result: 'requested' };
  });
}

export function describeRedelivery({ delivery: { guid, action, statusCode }, result }: Redelivery): Decision {
  const verb = failed(result) ? 'could not redeliver' : result === 'planned' ? 'would redeliver' : 'redelivered';
  return {
    reason: 'delivery-failed',
    level: failed(result) ? 'warn' : 'info',
    message: `${verb} ${guid}`,
    error: failed(result) ? result.message : undefined,
    details: { delivery: guid, action, statusCode },
  };
}
