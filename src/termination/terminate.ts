// The only way to TerminateInstances. A caller says why an instance cannot hold a job, and one rule judges that.
import { isBakeInstance } from '../fleet/image.js';
import type { Instance } from '../fleet/instance.js';
import type { Services } from '../fleet/ports.js';
import type { Reading } from '../fleet/reading.js';
import { callInBatches } from '../runtime/batches.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure } from '../runtime/failure.js';

/** What was read of an instance's runners just now, and the ids of those that GitHub has deleted since. */
export interface Deregistration {
  reading: Reading;
  deleted: number[];
}

export type Evidence =
  /** No write of its token was sent, or each was refused. `deletion` is how the DELETE of its runner failed, if it did. */
  | { kind: 'no-token'; deletion?: Failure }
  /** A standby that the caller has claimed in the ledger, so that nobody else can start it. */
  | { kind: 'standby-claim' }
  /** A bake's instance, which never gets a token. */
  | { kind: 'bake'; instance: Instance }
  | ({ kind: 'deregistered' } & Deregistration);

export interface Termination {
  instanceId: string;
  evidence: Evidence;
}

/** Why the instance might hold a job in spite of the evidence. Undefined if it cannot. */
export function objectionTo(evidence: Evidence): string | undefined {
  if (evidence.kind === 'standby-claim') return undefined;
  if (evidence.kind === 'bake') return isBakeInstance(evidence.instance) ? undefined : 'it is not a bake’s';
  if (evidence.kind === 'no-token')
    return evidence.deletion?.kind === 'rejected' ? 'GitHub says that its runner is busy' : undefined;

  const { reading, deleted } = evidence;
  if (reading.runners.length === 0)
    return reading.state === 'absent' ? undefined : 'no direct look-up has shown that it has no runner';
  // The one exception: GitHub will not delete a hung runner, so its registration goes after its instance.
  const remaining = reading.runners.find(
    ({ id, busy }) => !deleted.includes(id) && !(busy && reading.state === 'hung'),
  );
  return remaining && `its runner ${remaining.name} is still registered`;
}

/** Terminates the instances whose evidence holds. Returns a failure for each of the rest, by instance id. */
export async function terminate(
  { instances }: Services<'instances'>,
  terminations: Termination[],
  deadline: Deadline,
): Promise<Map<string, Failure>> {
  const refused = new Map<string, Failure>();
  for (const { instanceId, evidence } of terminations) {
    const objection = objectionTo(evidence);
    if (objection) refused.set(instanceId, new Failure('rejected', `${instanceId} may hold a job: ${objection}`));
  }
  const ids = terminations.map(({ instanceId }) => instanceId).filter((id) => !refused.has(id));
  return new Map([...refused, ...(await callInBatches(ids, (batch) => instances.terminate(batch, deadline)))]);
}
