import type { Instance } from '../fleet/instance.js';
import type { Owner } from '../fleet/owner.js';
import type { RunnerPort } from '../fleet/ports.js';
import { namesInstance, type Runner } from '../fleet/runner.js';
import { TAG } from '../fleet/tags.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { asFailure, tolerate, type Failure } from '../runtime/failure.js';

/** What GitHub says of one instance's runner. */
export interface Reading {
  /**
   * `hung` is offline and busy. `absent` comes only from a direct look-up, `unlisted` from a listing alone.
   * `unknown` is a failed reading, and `unread` one that was never tried.
   */
  state: 'busy' | 'hung' | 'idle' | 'offline' | 'absent' | 'unlisted' | 'unknown' | 'unread';
  runners: Runner[];
  failure?: Failure;
  /** Names under which the instance may have a runner that the listing lost. */
  otherNames?: string[];
}

export interface Sighting {
  instance: Instance;
  owner: Owner | undefined;
  reading: Reading;
}

export function readingOf(runners: Runner[], whenNone: 'absent' | 'unlisted'): Reading {
  if (runners.length === 0) return { state: whenNone, runners };
  const online = runners.some((runner) => runner.online);
  if (runners.some((runner) => runner.busy)) return { state: online ? 'busy' : 'hung', runners };
  return { state: online ? 'idle' : 'offline', runners };
}

export const failedReading = (failure: Failure): Reading => ({
  state: failure.kind === 'deadline' ? 'unread' : 'unknown',
  runners: [],
  failure,
});

export const isNotBusy = ({ state }: Reading): boolean => state === 'idle' || state === 'offline';

/** Asks for the runners themselves: by id, then by name. Only the name query's 200 proves that a 404 was not lost access. */
export async function lookUpRunner(port: RunnerPort, sighting: Sighting, deadline: Deadline): Promise<Reading> {
  const { instance, owner, reading } = sighting;
  if (!owner) return reading;
  const own = (runners: (Runner | undefined)[]) =>
    runners.filter((runner): runner is Runner => namesInstance(runner?.name, instance.id));
  const ids = reading.runners.map((runner) => runner.id);
  const taggedId = instance.tags[TAG.runnerId] ?? '';
  if (ids.length === 0 && /^\d{1,15}$/.test(taggedId)) ids.push(Number(taggedId));
  try {
    const byId = own(await mapConcurrently(ids, (id) => port.get(owner, id, deadline).catch(tolerate('not-found'))));
    const names = [...new Set([...reading.runners.map(({ name }) => name), ...(reading.otherNames ?? [])])];
    // A runner whose name ends with the instance id is the instance's only one.
    const isComplete = byId.length === ids.length && byId.some(({ name }) => name.endsWith(instance.id));
    const missing = isComplete ? [] : names.filter((name) => !byId.some((runner) => runner.name === name));
    const byName = await mapConcurrently(missing, (name) => port.findByName(owner, name, deadline));
    const found = new Map([...byId, ...own(byName.flat())].map((runner) => [runner.id, runner]));
    return { ...readingOf([...found.values()], 'absent'), otherNames: names };
  } catch (error) {
    return failedReading(asFailure(error));
  }
}
