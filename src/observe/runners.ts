import type { Instance } from '../fleet/instance.js';
import type { Owner } from '../fleet/owner.js';
import { PAGE_SIZE, type RunnerPort } from '../fleet/ports.js';
import { failedReading, readingOf, type Reading } from '../fleet/reading.js';
import { instanceIdsIn, type Runner } from '../fleet/runner.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { readAllPages } from './paging.js';

export interface OwnersRunners {
  readingFor(instance: Instance): Reading;
  /** How many requests it took. */
  pages: number;
  /** Set if the listing failed, in which case every reading is unknown. */
  failure?: Failure;
}

/** Lists an owner's runners, and matches them to instances by name. */
export async function listRunners(port: RunnerPort, owner: Owner, deadline: Deadline): Promise<OwnersRunners> {
  const listed = await attempt(readAllPages((page) => port.list(owner, page, deadline)));
  if (failed(listed)) return { readingFor: () => failedReading(listed), pages: 0, failure: listed };

  const byId = new Map<number, Runner>();
  // A runner that slid between pages is listed twice, and then the busy reading stands.
  for (const runner of listed.items) if (!byId.get(runner.id)?.busy) byId.set(runner.id, runner);
  const byInstance = new Map<string, Runner[]>();
  for (const runner of byId.values()) {
    for (const id of new Set(instanceIdsIn(runner.name))) byInstance.set(id, [...(byInstance.get(id) ?? []), runner]);
  }
  return {
    readingFor: ({ id }) => readingOf(byInstance.get(id) ?? [], 'unlisted'),
    pages: Math.ceil(listed.items.length / PAGE_SIZE),
  };
}
