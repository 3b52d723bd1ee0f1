import { callInBatches } from '../runtime/batches.js';
import type { InstancePort } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';

/** Not a time, so it restarts the window. */
const BROKEN = 'broken';

/** Removes a span's tag, or else spoils it: left standing, it would let one later reading complete the span. */
export async function clearSpanTag(
  instances: InstancePort,
  key: string,
  ids: string[],
  deadline: Deadline,
): Promise<Map<string, Failure>> {
  const firstTry = deadline.share(1 / 2);
  const standing = await callInBatches(ids, (batch) => instances.untag(batch, [key], firstTry));
  return callInBatches([...standing.keys()], (batch) => instances.tag(batch, { [key]: BROKEN }, deadline));
}
