import type { Schedule } from '../../aws/schedules.js';
import type { Pause } from '../../ledger/records.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { handlerNamed, type DeployedPool } from '../deployment/deployment.js';
import { queuesOf, schedulesOf, type ConsumedQueue } from '../deployment/triggers.js';
import { formatTime } from '../format.js';
import type { Sources } from './sources.js';

/** What starts and stops a pool's launches. A list is undefined if it could not be read, or its function is not known. */
export interface PauseState {
  recorded: Pause | undefined;
  buildQueues: ConsumedQueue[] | undefined;
  warmPoolSchedules: Schedule[] | undefined;
}

export async function readPauseState(
  sources: Sources,
  { key, environment, handlers }: DeployedPool,
): Promise<PauseState> {
  const { session } = sources;
  const scaleUp = handlerNamed(handlers, 'scaleUpHandler');
  const warmPool = handlerNamed(handlers, 'adjustPool');
  const [record, buildQueues, warmPoolSchedules] = await Promise.all([
    sources.readLedger((ledger, deadline) => ledger.read('pool', environment, deadline)),
    scaleUp && sources.read(`the build queue of ${key}`, () => queuesOf(scaleUp, session)),
    warmPool ? sources.read(`the warm pool's schedules of ${key}`, () => schedulesOf(warmPool, session)) : [],
  ]);
  return { recorded: record?.pause, buildQueues, warmPoolSchedules };
}

/** A pool is paused if its ledger says so, or if nothing reads its build queue. This is the form that `--json` prints. */
export function pauseOf({ recorded, buildQueues = [], warmPoolSchedules = [] }: PauseState) {
  const queueIsOff = buildQueues.length > 0 && buildQueues.every(({ mapping }) => !mapping.enabled);
  if (!recorded && !queueIsOff) return null;
  return {
    since: recorded ? toIsoTime(recorded.at) : null,
    note: recorded?.note ?? null,
    inLedger: recorded !== undefined,
    /** The triggers that are still on, such as a schedule that was added during the pause. */
    stillOn: [
      ...buildQueues.filter(({ mapping }) => mapping.enabled),
      ...warmPoolSchedules.filter(({ enabled }) => enabled),
    ].map(({ name }) => name),
  };
}

export type PauseView = NonNullable<ReturnType<typeof pauseOf>>;

export function describePause(key: string, { since, note }: PauseView): string {
  if (!since) return `the pool ${key} is paused: the event source mapping of its build queue is disabled`;
  return `the pool ${key} has been paused since ${formatTime(Date.parse(since))}${note ? ` (${note})` : ''}`;
}
