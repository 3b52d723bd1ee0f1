// The entry point of the thread that `Replayer` starts.
import { parentPort } from 'node:worker_threads';
import { replay, type Replayed, type ReplayTask } from './replay.js';

export type WorkerMessage = { done: number } | { replayed: Replayed };

const send = (message: WorkerMessage) => parentPort!.postMessage(message);

parentPort!.on('message', (task: ReplayTask) => {
  let percent = 0;
  function onProgress(done: number): void {
    if (done * 100 < percent + 1) return;
    percent = done * 100;
    send({ done });
  }
  // A bug is left unhandled, which ends the thread and reaches `Replayer` with its stack.
  void replay(task, onProgress).then((replayed) => send({ replayed }));
});
