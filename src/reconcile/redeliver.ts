import type { Delivery, Services } from '../fleet/ports.js';
import type { Decision } from '../report/decision.js';
import { HOUR_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';

const LOOK_BACK_MS = 6 * HOUR_MS;
const MAX_PAGES = 10;
const MAX_ATTEMPTS = 4;
const MAX_REDELIVERIES_PER_RUN = 100;
/** The same body would get the same answer. */
const HOPELESS_STATUSES = [400, 413];

export interface Redelivery {
  delivery: Delivery;
  result: 'planned' | 'requested' | Failure;
}

/** The events that matter and have never arrived, oldest first. `deliveries` is newest first. */
export function undelivered(deliveries: Delivery[]): Delivery[] {
  const relevant = deliveries.filter(
    ({ event, action }) => event === 'workflow_job' && (action === 'queued' || action === 'in_progress'),
  );
  const isFinal = ({ statusCode }: Delivery) =>
    (statusCode >= 200 && statusCode < 300) || HOPELESS_STATUSES.includes(statusCode);
  if (relevant.every(isFinal)) return [];
  return (
    [...groupBy(relevant, ({ guid }) => guid).values()]
      // Without the original in sight, earlier attempts could be missing from the count.
      .filter((attempts) => attempts.some(({ redelivery }) => !redelivery))
      .filter((attempts) => attempts.length < MAX_ATTEMPTS && !attempts.some(isFinal))
      .map(([latest]) => latest)
      .reverse()
  );
}

/** The failed deliveries that GitHub should be asked to send again. Throws if they cannot be listed. */
export async function findFailedDeliveries({ app, clock }: Services<'app'>, deadline: Deadline): Promise<Redelivery[]> {
  const since = clock.now() - LOOK_BACK_MS;
  const deliveries: Delivery[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    const { items, next } = await app.listDeliveries(cursor, deadline);
    deliveries.push(...items.filter(({ deliveredAt }) => deliveredAt >= since));
    cursor = next;
    if (!next || items.some(({ deliveredAt }) => deliveredAt < since)) break;
  }

  return undelivered(deliveries)
    .slice(0, MAX_REDELIVERIES_PER_RUN)
    .map((delivery) => ({ delivery, result: 'planned' }));
}

export function redeliver({ app }: Services<'app'>, planned: Redelivery[], deadline: Deadline): Promise<Redelivery[]> {
  return mapConcurrently(planned, async ({ delivery }) => {
    const result = await attempt(app.redeliver(delivery.id, deadline));
    return { delivery, result: failed(result) ? result : 'requested' };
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
