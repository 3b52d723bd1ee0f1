import type { QueueRecord } from '../../fleet/dispatch.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';

const BATCH_SIZE = 10;

export interface QueueLimits {
  visibilityMs: number;
  retentionMs: number;
  /** A message that has been received this often goes to the dead letter queue, which nothing reads. */
  maxReceives: number;
}

export interface QueueOptions extends QueueLimits {
  delayMs?: number;
  /** A message can come back this much after its visibility timeout, so that batches do not stay in step for ever. */
  jitterMs?: number;
}

interface Message {
  id: string;
  body: string;
  jobId: number;
  sentAt: number;
  visibleAt: number;
  receives: number;
}

/** A standard SQS queue. */
export class Queue {
  readonly messages = new Map<string, Message>();
  readonly options: QueueOptions;
  /** Called when a message may have become visible. */
  onVisible: () => void = () => {};
  readonly #context: Context;

  constructor(context: Context, options: QueueOptions) {
    this.#context = context;
    this.options = options;
  }

  send(body: string, delayMs = this.options.delayMs ?? 0): void {
    const { clock, faults, nextId } = this.#context;
    const jobId = (JSON.parse(body) as { id: number }).id;
    if (faults.strikesJob('lostMessage', jobId)) return;
    for (let copies = faults.strikesJob('duplicateMessage', jobId) ? 2 : 1; copies > 0; copies--) {
      const id = `m-${nextId()}`;
      this.messages.set(id, { id, body, jobId, sentAt: clock.now(), visibleAt: clock.now() + delayMs, receives: 0 });
    }
    // Lambda's poller takes a moment, in which a burst becomes a batch.
    clock.after(delayMs + SECOND_MS, () => this.onVisible());
  }

  receive(): QueueRecord[] {
    const { clock, random } = this.#context;
    const { visibilityMs, retentionMs, maxReceives, jitterMs = 0 } = this.options;
    const now = clock.now();
    const received: Message[] = [];
    for (const message of this.messages.values()) {
      if (message.visibleAt > now) continue;
      if (now - message.sentAt > retentionMs || message.receives >= maxReceives) this.messages.delete(message.id);
      else if (received.push(message) === BATCH_SIZE) break;
    }
    if (received.length === 0) return [];

    const hiddenMs = visibilityMs + random.between(0, jitterMs);
    clock.after(hiddenMs, () => this.onVisible());
    return received.map((message) => {
      // A message that is not acknowledged comes back behind the others.
      this.messages.delete(message.id);
      this.messages.set(message.id, message);
      message.visibleAt = now + hiddenMs;
      const attributes = { SentTimestamp: String(message.sentAt), ApproximateReceiveCount: String(++message.receives) };
      return { messageId: message.id, receiptHandle: message.id, body: message.body, attributes };
    });
  }

  returnAfter(receiptHandle: string, delayMs: number): void {
    const { clock } = this.#context;
    const message = this.messages.get(receiptHandle);
    if (!message) return;
    message.visibleAt = clock.now() + delayMs;
    clock.after(delayMs, () => this.onVisible());
  }

  acknowledge(messageId: string): void {
    const message = this.messages.get(messageId);
    if (message && !this.#context.faults.strikesJob('lostAcknowledgement', message.jobId))
      this.messages.delete(messageId);
  }
}
