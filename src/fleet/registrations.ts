import { groupBy } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Owner } from './owner.js';
import { readAllPages } from './paging.js';
import type { RunnerPort } from './ports.js';
import { instanceIdOf, type Runner } from './runner.js';

/** An owner's runners by instance id. A live runner can be missing, so absence here proves nothing. */
export async function listRegistrations(
  runners: RunnerPort,
  owner: Owner,
  deadline: Deadline,
): Promise<Map<string | undefined, Runner[]>> {
  const { items } = await readAllPages((page) => runners.list(owner, page, deadline));
  const byId = new Map<number, Runner>();
  // Of two sightings of one runner, the busy one stands.
  for (const runner of items) if (!byId.get(runner.id)?.busy) byId.set(runner.id, runner);
  return groupBy(byId.values(), (runner) => instanceIdOf(runner.name));
}
