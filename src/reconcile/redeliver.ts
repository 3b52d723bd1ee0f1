import type { Delivery, Services } from '../fleet/ports.js';
import { HOUR_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

const LOOK_BACK_MS = 6 * HOUR_MS;
const MOST_PAGES = 10;
const MOST_ATTEMPTS = 4;
const MOST_A_RUN = 100;
/** The same body would get the same answer. */
const HOPELESS_STATUSES = [400, 413];

/** The events that matter and have never arrived, oldest first. `deliveries` is newest first. */
export function undelivered(deliveries: Delivery[]): Delivery[] {
  const relevant = deliveries.filter(
    ({ event, action }) => event === 'workflow_job' && (action === 'queued' || action === 'in_progress'),
  );
  const isFinal = ({ statusCode }: Delivery) =>
    (statusCode >= 200 && statusCode < 300) || HOPELESS_STATUSES.includes(statusCode);
  return (
    [...groupBy(relevant, ({ guid }) => guid).values()]
      // Only with the original in sight is the count of attempts whole.
      .filter((attempts) => attempts.some(({ redelivery }) => !redelivery))
      .filter((attempts) => attempts.length < MOST_ATTEMPTS && !attempts.some(isFinal))
      .map(([latest]) => latest)
      .reverse()
  );
}

/** Asks GitHub to send failed webhooks again, and returns those that it will. Throws if they cannot be listed. */
export async function redeliverWebhooks(
  { app, clock, log }: Services<'app'>,
  dryRun: boolean,
  deadline: Deadline,
): Promise<Delivery[]> {
  const since = clock.now() - LOOK_BACK_MS;
  const deliveries: Delivery[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < MOST_PAGES; page++) {
    const { items, next } = await app.listDeliveries(cursor, deadline);
    deliveries.push(...items.filter(({ deliveredAt }) => deliveredAt >= since));
    cursor = next;
    if (!next || items.some(({ deliveredAt }) => deliveredAt < since)) break;
  }

  const results = await mapConcurrently(undelivered(deliveries).slice(0, MOST_A_RUN), async (delivery) => {
    const { guid, action, statusCode } = delivery;
    const result = dryRun ? undefined : await attempt(app.redeliver(delivery.id, deadline));
    if (failed(result)) {
      log.warn(`could not redeliver ${guid}`, { delivery: guid, error: result.message });
      return [];
    }
    log.info(`${dryRun ? 'would redeliver' : 'redelivered'} ${guid}`, {
      delivery: guid,
      action,
      statusCode,
      reason: 'delivery-failed',
    });
    return [delivery];
  });
  return results.flat();
}
