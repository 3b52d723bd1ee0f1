import type { Deadline } from '../runtime/deadline.js';
import type { Owner } from './owner.js';
import { readAllPages } from './paging.js';
import type { RunnerPort } from './ports.js';
import { instanceIdsIn, type Runner } from './runner.js';

/** An owner's runners by instance id. A live runner can be missing, so absence here proves nothing. */
export async function listRegistrations(
  runners: RunnerPort,
  owner: Owner,
  deadline: Deadline,
): Promise<Map<string, Runner[]>> {
  const { items } = await readAllPages((page) => runners.list(owner, page, deadline));
  const byId = new Map<number, Runner>();
  // Of two sightings of one runner, the busy one stands.
  for (const runner of items) if (!byId.get(runner.id)?.busy) byId.set(runner.id, runner);
  const byInstance = new Map<string, Runner[]>();
  for (const runner of byId.values()) {
    for (const id of new Set(instanceIdsIn(runner.name))) byInstance.set(id, [...(byInstance.get(id) ?? []), runner]);
  }
  return byInstance;
}
