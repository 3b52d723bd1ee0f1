import type { Instance } from '../fleet/instance.js';
import type { Owner } from '../fleet/owner.js';
import type { RunnerPort } from '../fleet/ports.js';
import { instanceIdOf, type Runner } from '../fleet/runner.js';
import { TAG } from '../fleet/tags.js';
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
  /** With no runner: what its name may start with. */
  namePrefixes?: string[];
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

export const namePrefixesOf = ({ instance, reading }: Sighting): string[] =>
  reading.runners.map(({ name }) => name.slice(0, -instance.id.length));

/** Asks for the runner itself: by id, then by name. Only the name query's 200 proves that a 404 was not lost access. */
export async function lookUpRunner(port: RunnerPort, sighting: Sighting, deadline: Deadline): Promise<Reading> {
  const { instance, owner, reading } = sighting;
  if (!owner) return reading;
  const own = (runners: (Runner | undefined)[]) =>
    runners.filter((runner): runner is Runner => instanceIdOf(runner?.name) === instance.id);
  const ids = reading.runners.map((runner) => runner.id);
  const taggedId = instance.tags[TAG.runnerId] ?? '';
  if (ids.length === 0 && /^\d{1,15}$/.test(taggedId)) ids.push(Number(taggedId));
  try {
    const byId = own(await Promise.all(ids.map((id) => port.get(owner, id, deadline).catch(tolerate('not-found')))));
    if (byId.length > 0) return readingOf(byId, 'absent');
    const namePrefixes = reading.namePrefixes ?? namePrefixesOf(sighting);
    const byName = await Promise.all(
      namePrefixes.map((prefix) => port.findByName(owner, `${prefix}${instance.id}`, deadline)),
    );
    return { ...readingOf(own(byName.flat()), 'absent'), namePrefixes };
  } catch (error) {
    return failedReading(asFailure(error));
  }
}
