import type { QueueRecord } from '../../fleet/dispatch.js';
import { DAY_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';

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
  readonly #context: Context;
  readonly #delayMs: number;

  constructor(context: Context, delayMs: number) {
    this.#context = context;
    this.#delayMs = delayMs;
  }

  send(body: string, delayMs = this.#delayMs): void {
    const { clock, faults } = this.#context;
    const copies = faults.strikes('lostMessage') ? 0 : faults.strikes('duplicateMessage') ? 2 : 1;
    for (let copy = 0; copy < copies; copy++) {
      const id = `m-${this.#context.nextId()}`;
      this.messages.set(id, { id, body, sentAt: clock.now(), visibleAt: clock.now() + delayMs, receives: 0 });
    }
    // Lambda's poller takes a moment, in which a burst becomes a batch.
    clock.after(delayMs + SECOND_MS, () => this.onVisible());
  }

  receive(): QueueRecord[] {
    const { clock } = this.#context;
    const now = clock.now();
    const received: Message[] = [];
    for (const message of this.messages.values()) {
      if (now - message.sentAt > RETENTION_MS) this.messages.delete(message.id);
      else if (message.visibleAt <= now && received.push(message) === BATCH_SIZE) break;
    }
    const records = received.map((message) => {
      // A message that is not acknowledged comes back behind the others.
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
    if (!this.#context.faults.strikes('lostAcknowledgement')) this.messages.delete(messageId);
  }
}
