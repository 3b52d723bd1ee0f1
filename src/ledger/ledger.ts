import { needsRunner } from '../fleet/job.js';
import type { Ports, Services } from '../fleet/ports.js';
import { DAY_MS, SECOND_MS } from '../runtime/clock.js';
import { chunk, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import type { Runtime } from '../runtime/runtime.js';
import { Archive } from './archive.js';
import { asStored } from './as-stored.js';
import type { JobRecord } from './job-record.js';
import { HISTORY_MS, LIFETIMES_MS, type Records } from './records.js';
import { decode, encode } from './stored-form.js';
import type { Item, ItemKey, LedgerStore } from './store.js';

/** The ports that a use case names, with the runtime and the ledger. */
export type LedgerServices<Used extends keyof Ports = keyof Ports> = Services<Used> & { ledger: Ledger };

/** Gives the new record, or undefined to leave things as they are. It may be called again, if someone else writes first. */
export type Change<T> = (current: T | undefined) => T | undefined;

const MAX_TRIES = 10;
const LONGEST_PAUSE_MS = 100;
const KEYS_PER_READ = 100;

// A job that waits for a runner lives in a partition of its own, so that demand can be listed without an index.
const WAITING = 'waiting-job';
const STARTED = 'job';
/** GitHub fails a job that has been queued for a day. */
const WAITING_LIFETIME_MS = 2 * DAY_MS;
/** Padded, so that jobs are listed in the order of their ids. */
function jobKeys(id: number): [started: ItemKey, waiting: ItemKey] {
  const sk = String(id).padStart(16, '0');
  return [
    { pk: STARTED, sk },
    { pk: WAITING, sk },
  ];
}

/**
 * Typed records on a store. Each update reads, changes and writes on the condition that nobody wrote in between.
 * Reads throw only if the store does, and the handlers' store does so only for `standbys` and `images`.
 */
export class Ledger {
  readonly archive: Archive;
  readonly #store: LedgerStore;
  readonly #runtime: Pick<Runtime, 'clock' | 'random'>;

  constructor(store: LedgerStore, runtime: Pick<Runtime, 'clock' | 'random'>) {
    this.#store = store;
    this.#runtime = runtime;
    this.archive = new Archive(store, runtime.clock);
  }

  /** Whether the other handlers write to it too, so that it knows of every job. */
  get isShared(): boolean {
    return !this.#store.isLocal;
  }

  /** Why the table could not be used in this invocation, if it could not. */
  get outage(): Failure | undefined {
    return this.#store.outage;
  }

  async read<Kind extends keyof Records>(
    kind: Kind,
    id: string,
    deadline: Deadline,
  ): Promise<Records[Kind] | undefined> {
    return (await this.readMany(kind, [id], deadline)).get(id);
  }

  async readMany<Kind extends keyof Records>(
    kind: Kind,
    ids: string[],
    deadline: Deadline,
  ): Promise<Map<string, Records[Kind]>> {
    const items = await this.#get(
      [...new Set(ids)].map((sk) => ({ pk: kind, sk })),
      deadline,
    );
    return new Map(
      items.filter((item) => this.#isCurrent(item)).map((item) => [item.sk, decode(item) as Records[Kind]]),
    );
  }

  list<Kind extends keyof Records>(kind: Kind, deadline: Deadline): AsyncGenerator<Records[Kind]> {
    return this.#list(kind, deadline);
  }

  /** Every record of a kind that has few, by id. */
  async readAll<Kind extends keyof Records>(kind: Kind, deadline: Deadline): Promise<Map<string, Records[Kind]>> {
    const records = new Map<string, Records[Kind]>();
    for await (const item of this.#list<Item>(kind, deadline, (same) => same))
      records.set(item.sk, decode(item) as Records[Kind]);
    return records;
  }

  /** Returns the record as it now stands, or the failure if it could not be written. */
  update<Kind extends keyof Records>(
    kind: Kind,
    id: string,
    change: Change<Records[Kind]>,
    deadline: Deadline,
  ): Promise<Records[Kind] | undefined | Failure> {
    const key = { pk: kind, sk: id };
    return this.#untilNoConflict(deadline, async () => {
      const [item] = await this.#store.get([key], deadline);
      const current = this.#valueOf<Records[Kind]>(item);
      const next = change(current) ?? current;
      if (next) await this.#write(key, item, next, LIFETIMES_MS[kind], deadline);
      return next;
    });
  }

  async readJobs(ids: number[], deadline: Deadline): Promise<Map<number, JobRecord>> {
    const items = await this.#get([...new Set(ids)].flatMap(jobKeys), deadline);
    const records = new Map<number, JobRecord>();
    for (const item of items.filter((one) => this.#isCurrent(one))) {
      const record = item.value as JobRecord;
      if (item.pk === STARTED || !records.has(record.id)) records.set(record.id, record);
    }
    return records;
  }

  /** The jobs that were last heard of while they waited. A crash can leave one here that `readJobs` knows has started. */
  listWaitingJobs(deadline: Deadline): AsyncGenerator<JobRecord> {
    return this.#list(WAITING, deadline);
  }

  /** The jobs that have started or ended. */
  listStartedJobs(deadline: Deadline): AsyncGenerator<JobRecord> {
    return this.#list(STARTED, deadline);
  }

  updateJob(id: number, change: Change<JobRecord>, deadline: Deadline): Promise<JobRecord | undefined | Failure> {
    const [startedKey, waitingKey] = jobKeys(id);
    return this.#untilNoConflict(deadline, async () => {
      const items = await this.#store.get([startedKey, waitingKey], deadline);
      const [startedItem, waitingItem] = [STARTED, WAITING].map((pk) => items.find((item) => item.pk === pk));
      const current = combine(this.#valueOf(startedItem), this.#valueOf(waitingItem));
      const next = change(current) ?? current;
      if (!next) return undefined;
      if (needsRunner(next)) {
        await this.#write(waitingKey, waitingItem, next, WAITING_LIFETIME_MS, deadline);
      } else {
        // In this order, a crash in between leaves two items, which the next update combines.
        await this.#write(startedKey, startedItem, next, HISTORY_MS, deadline);
        if (waitingItem) await this.#store.delete(waitingKey, waitingItem.revision, deadline);
      }
      return next;
    });
  }

  async #get(keys: ItemKey[], deadline: Deadline): Promise<Item[]> {
    if (keys.length === 0) return [];
    if (keys.length <= KEYS_PER_READ) return this.#store.get(keys, deadline);
    return (await mapConcurrently(chunk(keys, KEYS_PER_READ), (some) => this.#store.get(some, deadline))).flat();
  }

  async *#list<T>(pk: string, deadline: Deadline, read: (item: Item) => unknown = decode): AsyncGenerator<T> {
    let after: string | undefined;
    do {
      const page = await this.#store.list(pk, after, deadline);
      for (const item of page.items) if (this.#isCurrent(item)) yield read(item) as T;
      after = page.next;
    } while (after !== undefined);
  }

  /** Writes nothing if the value is the same, so that an event that comes twice costs one write. */
  async #write({ pk, sk }: ItemKey, stored: Item | undefined, value: object, lifetimeMs: number, deadline: Deadline) {
    const before = stored && this.#isCurrent(stored) ? stored.value : undefined;
    const next = asStored(encode(pk, value), before) as object;
    if (next === before) return;
    const { clock, random } = this.#runtime;
    const expiresAt = Math.ceil((clock.now() + lifetimeMs) / SECOND_MS) * SECOND_MS;
    const revision = `${clock.now()}.${Math.floor(random() * 2 ** 30).toString(36)}`;
    await this.#store.put({ pk, sk, revision, expiresAt, value: next }, stored?.revision, deadline);
  }

  async #untilNoConflict<T>(deadline: Deadline, update: () => Promise<T>): Promise<T | Failure> {
    for (let tries = 1; ; tries++) {
      const result = await attempt(update());
      if (!failed(result) || result.kind !== 'conflict' || tries === MAX_TRIES || deadline.isAlmostOver) return result;
      await this.#runtime.clock.sleep(this.#runtime.random() * LONGEST_PAUSE_MS);
    }
  }

  #isCurrent(item: Item): boolean {
    return item.expiresAt > this.#runtime.clock.now();
  }

  #valueOf<T>(item: Item | undefined): T | undefined {
    return item && this.#isCurrent(item) ? (decode(item) as T) : undefined;
  }
}

function combine(started: JobRecord | undefined, waiting: JobRecord | undefined): JobRecord | undefined {
  if (!started || !waiting) return started ?? waiting;
  const isNew = ({ instanceId }: JobRecord['launches'][number]) =>
    !started.launches.some((launch) => launch.instanceId === instanceId);
  return { ...waiting, ...started, launches: [...started.launches, ...waiting.launches.filter(isNew)] };
}
