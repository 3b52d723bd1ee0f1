import { chunk } from './collections.js';
import { attempt, failed, type Failure } from './failure.js';

const BATCH_SIZE = 500;
/** A missing right usually applies to every instance, so only a small batch is split to look for one that it applies to. */
const LARGEST_DENIED_BATCH_TO_SPLIT = 32;

function mayBeOneInstancesFault({ kind }: Failure, size: number): boolean {
  return kind === 'not-found' || kind === 'rejected' || (kind === 'denied' && size <= LARGEST_DENIED_BATCH_TO_SPLIT);
}

/** Makes an idempotent EC2 call for many instances, halving a batch that one of them fails. Returns failures by id. */
export async function callInBatches(
  ids: readonly string[],
  call: (ids: string[]) => Promise<void>,
): Promise<Map<string, Failure>> {
  const failures = new Map<string, Failure>();
  if (ids.length === 0) return failures;
  async function run(batch: string[]): Promise<void> {
    const result = await attempt(call(batch));
    if (!failed(result)) return;
    if (batch.length > 1 && mayBeOneInstancesFault(result, batch.length)) {
      await Promise.all(chunk(batch, Math.ceil(batch.length / 2)).map(run));
    } else {
      for (const id of batch) failures.set(id, result);
    }
  }
  await Promise.all(chunk(ids, BATCH_SIZE).map(run));
  return failures;
}
