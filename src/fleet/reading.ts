import type { Failure } from '../runtime/failure.js';
import type { Instance } from './instance.js';
import type { Runner } from './runner.js';

export type ReadingState =
  | 'busy'
  /** Offline and busy. */
  | 'hung'
  | 'idle'
  | 'offline'
  /** A direct look-up found no runner. */
  | 'absent'
  /** A listing showed no runner, which proves nothing: a live runner can slip between its pages. */
  | 'unlisted'
  /** The request failed. */
  | 'unknown'
  /** No request was made. */
  | 'unread';

/** What GitHub says of one instance's runners. */
export interface Reading {
  state: ReadingState;
  runners: Runner[];
  failure?: Failure;
  /** Names under which the instance may have a runner that the listing lost. */
  otherNames?: string[];
  /** It is unlisted because its job has just ended, so it was not looked up. */
  jobJustEnded?: boolean;
  /** Why it was left unread on purpose, between two listings of a large owner. */
  skipped?: 'presumed-busy' | 'too-young';
}

/** One entry of a fleet's snapshot. */
export interface ObservedInstance {
  instance: Instance;
  reading: Reading;
}

export const UNREAD: Reading = { state: 'unread', runners: [] };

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

export const wasRead = ({ state }: Reading): boolean => state !== 'unknown' && state !== 'unread';
