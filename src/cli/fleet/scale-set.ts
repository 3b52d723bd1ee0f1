// What the commands can tell of a pool that is a scale set. The protocol gives a count and no job ids, so they tell of the
// set as a whole.
import { scaleSetKey, type ScaleSetName } from '../../fleet/scale-set.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { SET_REASONS } from '../../scale-sets/report.js';
import { settingsOf, type DeployedPool } from '../deployment/deployment.js';
import { formatTime } from '../format.js';
import type { Sources } from './sources.js';

/** The listener runs every minute, and can lose two runs to a session that a crash has left behind. */
const LONGEST_SILENCE_MS = 4 * MINUTE_MS;

export const scaleSetOfPool = ({ route, handlers, environment }: DeployedPool): ScaleSetName | undefined =>
  (route ?? settingsOf(handlers, 'scaleUpHandler')?.pools?.find((pool) => pool.environment === environment))?.scaleSet;

/** What the listener last recorded, as `--json` prints it. Without a ledger, only the name and the owner are known. */
export async function readScaleSet(sources: Sources, set: ScaleSetName) {
  const record = await sources.readLedger((ledger, deadline) => ledger.read('scale-set', scaleSetKey(set), deadline));
  const now = sources.aws.clock.now();
  const { backlog, heardAt, trouble } = record ?? {};
  const isCurrent = backlog !== undefined && now - (heardAt ?? -Infinity) < LONGEST_SILENCE_MS;
  const oldest = isCurrent ? backlog.jobs[0] : undefined;

  function problem(): { reason: string; text: string } | null {
    if (trouble) return { reason: trouble.reason, text: `${SET_REASONS[trouble.reason][1]} (${trouble.error})` };
    if (isCurrent || sources.ledgerState !== 'read') return null;
    const when = heardAt === undefined ? 'yet' : `since ${formatTime(heardAt)}`;
    return { reason: 'not-listening', text: `the listener has not heard from it ${when}` };
  }
  return {
    name: set.name,
    owner: set.owner.name,
    /** It leaves out the jobs that GitHub has not assigned yet, such as those above the pool's maximum. */
    waiting: isCurrent ? Math.max(backlog.count, backlog.jobs.length) : null,
    oldestWaitSeconds: oldest ? Math.round((now - oldest.assignedAt) / SECOND_MS) : null,
    heardAt: heardAt === undefined ? null : toIsoTime(heardAt),
    problem: problem(),
  };
}

export type ScaleSetView = Awaited<ReturnType<typeof readScaleSet>>;
