import type { QueueRecord } from '../../fleet/dispatch.js';
import { DAY_MS, SECOND_MS } from '../../runtime/clock.js';
import type { World } from './world.js';

const BATCH_SIZE = 10;
const VISIBILITY_MS = 30 * SECOND_MS;
const RETENTION_MS = DAY_MS;

interface Message {
  id: string;
  body: string;
  sentAt: number;
  visibleAt: number;
  receives: number;
}

/** A standard SQS queue. */
export class Queue {
  readonly messages = new Map<string, Message>();
  /** Called when a message may have become visible. */
  onVisible: () => void = () => {};
  readonly #world: World;
  readonly #delayMs: number;

  constructor(world: World, delayMs: number) {
    this.#world = world;
    this.#delayMs = delayMs;
  }

  send(body: string, delayMs = this.#delayMs): void {
    const { clock, faults } = this.#world;
    const copies = faults.strikes('lostMessage') ? 0 : faults.strikes('duplicateMessage') ? 2 : 1;
    for (let copy = 0; copy < copies; copy++) {
      const id = `m-${this.#world.nextId()}`;
      this.messages.set(id, { id, body, sentAt: clock.now(), visibleAt: clock.now() + delayMs, receives: 0 });
    }
    // Lambda's poller takes a moment, in which a burst becomes a batch.
    clock.after(delayMs + SECOND_MS, () => this.onVisible());
  }

  receive(): QueueRecord[] {
    const { clock } = this.#world;
    const now = clock.now();
    const received: Message[] = [];
    for (const message of this.messages.values()) {
      if (now - message.sentAt > RETENTION_MS) this.messages.delete(message.id);
      else if (message.visibleAt <= now && received.push(message) === BATCH_SIZE) break;
    }
    const records = received.map((message) => {
      // To the back of the queue, if it is not acknowledged.
      this.messages.delete(message.id);
      this.messages.set(message.id, message);
      message.visibleAt = now + VISIBILITY_MS;
      const attributes = { SentTimestamp: String(message.sentAt), ApproximateReceiveCount: String(++message.receives) };
      return { messageId: message.id, body: message.body, attributes };
    });
    if (records.length > 0) clock.after(VISIBILITY_MS, () => this.onVisible());
    return records;
  }

  acknowledge(messageId: string): void {
    if (!this.#world.faults.strikes('lostAcknowledgement')) this.messages.delete(messageId);
  }
}
