import type { QueueRecord } from '../../fleet/dispatch.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';

const BATCH_SIZE = 10;
/** Lambda's poller takes a moment, in which messages that become visible together make one batch. */
const BATCHING_MS = SECOND_MS;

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
  /** Undefined for a message that names no job. */
  jobId: number | undefined;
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
  /** Called with the job of a message that a fault has lost. */
  onLost: (jobId: number | undefined) => void = () => {};
  /** In the order in which they became visible, so a message that is not acknowledged comes back behind the others. */
  readonly #visible = new Set<Message>();
  readonly #context: Context;

  constructor(context: Context, options: QueueOptions) {
    this.#context = context;
    this.options = options;
  }

  send(body: string, delayMs = this.options.delayMs ?? 0): void {
    const { clock, faults, nextId } = this.#context;
    const jobId = (JSON.parse(body) as { id?: number }).id;
    if (faults.strikes('lostMessage')) return this.onLost(jobId);
    for (let copies = faults.strikes('duplicateMessage') ? 2 : 1; copies > 0; copies--) {
      const id = `m-${nextId()}`;
      const message = { id, body, jobId, sentAt: clock.now(), visibleAt: clock.now() + delayMs, receives: 0 };
      this.messages.set(id, message);
      if (delayMs > 0) clock.after(delayMs, () => this.#show(message));
      else this.#show(message);
    }
    clock.after(delayMs + BATCHING_MS, () => this.onVisible());
  }

  receive(): QueueRecord[] {
    const { clock, random } = this.#context;
    const { visibilityMs, retentionMs, maxReceives, jitterMs = 0 } = this.options;
    const now = clock.now();
    const received: Message[] = [];
    for (const message of this.#visible) {
      this.#visible.delete(message);
      if (message.visibleAt > now || !this.messages.has(message.id)) continue;
      if (now - message.sentAt > retentionMs || message.receives >= maxReceives) this.messages.delete(message.id);
      else if (received.push(message) === BATCH_SIZE) break;
    }
    if (received.length === 0) return [];

    const hiddenMs = visibilityMs + random.between(0, jitterMs);
    clock.after(hiddenMs, () => this.#bringBack(received));
    return received.map((message) => {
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
    clock.after(delayMs, () => this.#bringBack([message]));
  }

  acknowledge(messageId: string): void {
    if (!this.#context.faults.strikes('lostAcknowledgement')) this.messages.delete(messageId);
  }

  #show(message: Message): void {
    if (this.messages.has(message.id) && message.visibleAt <= this.#context.clock.now()) this.#visible.add(message);
  }

  #bringBack(messages: Message[]): void {
    for (const message of messages) this.#show(message);
    if (this.#visible.size > 0) this.#context.clock.after(BATCHING_MS, () => this.onVisible());
  }
}
