// What invokes the functions: EventBridge's schedules, and Lambda's polling of a queue.
import type { QueueEvent } from '../fleet/dispatch.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import type { Queue } from './world/queue.js';
import type { TrueJob } from './world/truth.js';
import type { World } from './world/world.js';

/** How many batches Lambda takes from a queue at once, unless the mapping has a maximum concurrency. */
export const POLLERS = 5;
const MAX_EVENT_AGE_MS = 2 * MINUTE_MS;

interface Target<Event, Result> {
  isThrottled(): boolean;
  invoke(event: Event, jobs?: TrueJob[]): Promise<Result>;
}

export class Triggers {
  readonly #context: World;
  readonly #onBug: (error: unknown) => void;
  #stopped = false;

  constructor(context: World, onBug: (error: unknown) => void) {
    this.#context = context;
    this.#onBug = onBug;
  }

  stop(): void {
    this.#stopped = true;
  }

  /** Sends the event now and after every period. Lambda retries a throttled event until it is too old. */
  schedule<Event>(periodMs: number, target: Target<Event, unknown>, event: Event, until = Infinity): void {
    const { clock, faults, random } = this.#context;
    const deliver = (ageMs = 0) => {
      if (this.#stopped || ageMs > MAX_EVENT_AGE_MS) return;
      if (!target.isThrottled()) return void target.invoke(event).catch(this.#onBug);
      const pauseMs = Math.max(SECOND_MS, ageMs);
      clock.after(pauseMs, () => deliver(ageMs + pauseMs));
    };
    const tick = () => {
      if (this.#stopped || clock.now() > until) return;
      clock.after(periodMs, tick);
      deliver();
      if (faults.strikes('overlap')) clock.after(random.between(0, 2 * SECOND_MS), deliver);
    };
    clock.after(0, tick);
  }

  /**
   * An event source mapping. `keptBy` gives the ids of the messages that a result leaves on the queue, or undefined if
   * the whole batch has failed. The pollers know nothing of the function's reserved concurrency: one whose batch is
   * throttled holds it, and takes no other, until the visibility timeout has passed.
   */
  poll<Result>(
    queue: Queue,
    pollers: number,
    target: Target<QueueEvent, Result>,
    keptBy: (result: Result) => string[] | undefined,
  ): void {
    const { clock, faults, github } = this.#context;
    let idlePollers = pollers;

    const deliver = async ({ Records }: QueueEvent) => {
      if (target.isThrottled()) await clock.sleep(queue.options.visibilityMs);
      else {
        const jobs = Records.flatMap(
          ({ messageId }) => github.jobs.get(queue.messages.get(messageId)?.jobId ?? 0) ?? [],
        );
        const kept = keptBy(await target.invoke({ Records }, jobs));
        for (const { messageId } of Records) if (kept?.includes(messageId) === false) queue.acknowledge(messageId);
      }
      idlePollers += 1;
      queue.onVisible();
    };
    queue.onVisible = () => {
      while (!this.#stopped && idlePollers > 0 && !faults.incidentStrikes('unreadQueues')) {
        const Records = queue.receive();
        if (Records.length === 0) return;
        idlePollers -= 1;
        deliver({ Records }).catch(this.#onBug);
      }
    };
    faults.afterEach('unreadQueues', queue.onVisible);
  }
}
