import { on } from 'node:events';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { WorkerMessage } from './replay-worker.js';
import { replay, type Replayed, type ReplayTask } from './replay.js';

/** With fewer, a second thread takes about as long to warm up as it saves. */
export const FEWEST_JOBS_FOR_A_WORKER = 500;

/** Runs one or two replays at once. The second gets a thread of its own where that helps; the results are the same. */
export class Replayer {
  /** It is kept between replays, because its compiled code is worth several seconds. */
  #worker: Worker | undefined;

  run(tasks: ReplayTask[], onProgress: (done: number) => void): Promise<Replayed[]> {
    const shares = tasks.map(() => 0);
    return Promise.all(
      tasks.map((task, index) => {
        function onOwnProgress(done: number): void {
          shares[index] = done;
          onProgress(shares.reduce((sum, share) => sum + share) / shares.length);
        }
        const isWorthAWorker = task.part.jobs.length >= FEWEST_JOBS_FOR_A_WORKER && availableParallelism() > 1;
        return index === 1 && isWorthAWorker ? this.#runInWorker(task, onOwnProgress) : replay(task, onOwnProgress);
      }),
    );
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  async #runInWorker(task: ReplayTask, onProgress: (done: number) => void): Promise<Replayed> {
    this.#worker ??= new Worker(new URL('./replay-worker.js', import.meta.url));
    this.#worker.postMessage(task);
    for await (const [message] of on(this.#worker, 'message', { close: ['exit'] }) as AsyncIterable<[WorkerMessage]>) {
      if ('replayed' in message) return message.replayed;
      onProgress(message.done);
    }
    throw new Error('the thread of a replay ended without a result');
  }
}
