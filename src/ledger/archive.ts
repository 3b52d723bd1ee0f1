// Copies of the jobs and instances that have expired, for reports on earlier months. The originals are keyed by id, so
// a report must read them all. The copies are keyed by time, so a report reads only as far back as its period goes.
import type { Clock } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { JobRecord } from './job-record.js';
import { HISTORY_MS, KEPT_FOR_REPORTS_MS, type ArchivedKind, type InstanceRecord } from './records.js';
import type { Item, LedgerStore } from './store.js';

interface Archived {
  instance: InstanceRecord;
  job: JobRecord;
}

const partitionOf = (kind: ArchivedKind) => `archived-${kind}`;
const lastChangeOf = ({ expiresAt }: Item) => expiresAt - HISTORY_MS;

export class Archive {
  readonly #store: LedgerStore;
  readonly #clock: Clock;

  constructor(store: LedgerStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Copies those of a page of originals that last changed in the period. Copying one again changes nothing. */
  async copyPage(
    kind: ArchivedKind,
    after: string | undefined,
    period: { from: number; to: number },
    deadline: Deadline,
  ) {
    const { items, next } = await this.#store.list(kind, after, deadline);
    const due = items.filter((item) => lastChangeOf(item) >= period.from && lastChangeOf(item) < period.to);
    await mapConcurrently(due, (item) => {
      const changedAt = lastChangeOf(item);
      const key = { pk: partitionOf(kind), sk: `${toIsoTime(changedAt)} ${item.sk}` };
      return this.#store.put({ ...item, ...key, expiresAt: changedAt + KEPT_FOR_REPORTS_MS }, undefined, deadline);
    });
    return { copied: due.length, next };
  }

  /**
   * The copies of expired originals that last changed in the period, oldest first. A record that changed again after it
   * was copied comes once for each copy.
   */
  async *list<Kind extends ArchivedKind>(
    kind: Kind,
    { from, to }: { from: number; to: number },
    deadline: Deadline,
  ): AsyncGenerator<Archived[Kind]> {
    const end = Math.min(to, this.#clock.now() - HISTORY_MS);
    let after = from <= end ? toIsoTime(from) : undefined;
    while (after !== undefined) {
      const page = await this.#store.list(partitionOf(kind), after, deadline);
      for (const { expiresAt, value } of page.items) {
        if (expiresAt - KEPT_FOR_REPORTS_MS > end) return;
        yield value as Archived[Kind];
      }
      after = page.next;
    }
  }
}
