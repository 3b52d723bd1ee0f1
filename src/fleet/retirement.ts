// What the tags say about a request to retire. docs/scale-down.md#the-agent describes the protocol.
import { MINUTE_MS } from '../runtime/clock.js';
import { endedItself, type Instance } from './instance.js';

/** The agent refuses an older request, so after this long it can no longer end the instance in our name. */
const REQUEST_LIFE_MS = 15 * MINUTE_MS;

export type RequestState = 'none' | 'refused' | 'open' | 'unanswered';

/** A request counts as none if its time is damaged or in the future, or if the instance has restarted or worked since. */
export function requestState({ retireRequest, launchedAt, startedJobs }: Instance, now: number): RequestState {
  const at = retireRequest?.at;
  if (at === undefined || at > now || at <= launchedAt) return 'none';
  if (retireRequest!.refused) return 'refused';
  if (startedJobs.some(({ startedAt }) => startedAt > at && startedAt <= now)) return 'none';
  return now - at < REQUEST_LIFE_MS ? 'open' : 'unanswered';
}

/** Whether an agent that read the tags now might still shut the instance down. */
export const mayStillRetire = ({ retireRequest }: Instance, now: number): boolean =>
  retireRequest?.at !== undefined && !retireRequest.refused && now - retireRequest.at < REQUEST_LIFE_MS;

/** It shut itself down while our request stood. */
export function hasRetired(instance: Instance, now: number): boolean {
  const state = requestState(instance, now);
  return endedItself(instance) && (state === 'open' || state === 'unanswered');
}
