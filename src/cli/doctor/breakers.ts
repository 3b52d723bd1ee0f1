// Shows the launches and boots that are failing, as the breakers of scale-up and the warm pool judge them.
import { readBootLog } from '../../aws/boot-log.js';
import { judge, nextTrialAt } from '../../demand/breaker.js';
import { hasDynamicLabels, PLAIN } from '../../demand/class.js';
import type { Instance } from '../../fleet/instance.js';
import { UNREAD } from '../../fleet/reading.js';
import { breakerId, breakerKeyOf, Breakers, STANDBY_PREPARATION, STANDBY_START } from '../../launch/breakers.js';
import { Ledger } from '../../ledger/ledger.js';
import { MemoryStore } from '../../ledger/memory-store.js';
import type { BreakerRecord, Outcome } from '../../ledger/records.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { groupBy, mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { connectAll } from '../../wiring/connect.js';
import { SILENT_RUNTIME } from '../deployment/deployment.js';
import { formatDuration } from '../format.js';
import { categoryOfReason, meaningOfReason } from '../records/dispatch-reason.js';
import { findLoggedDecisions } from '../records/logs.js';
import { commandFor, inAMinute, launchingPools, type Examination, type LaunchingPool } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { LedgerView } from './ledger.js';

const { ok, warn, fail, skip, unasked } = findingsOf('launch');

const LOGS_SEARCHED_MS = 15 * MINUTE_MS;

/** `instances` are in any state, because a failed boot has usually ended. */
export async function checkBreakers(
  examination: Examination,
  instances: Instance[],
  stored: LedgerView | undefined,
): Promise<Finding[]> {
  const findings = await mapConcurrently(launchingPools(examination), async (pool) => {
    const ofPool = instances.filter(({ environment }) => environment === pool.environment);
    const records = await readBreakers(examination, pool, ofPool, stored);
    if (failed(records)) return [unasked(`the boots of ${pool.key}`, records, 'to read the ledger')];
    const judged = await mapConcurrently([...records], async ([key, record]) => [
      await describeBreaker(examination, pool, key, 'launches', record),
      await describeBreaker(examination, pool, key, 'boots', record),
    ]);
    const logged = stored ? undefined : await checkLoggedFailures(examination, pool, ofPool);
    const problems = [...judged.flat(), logged].filter((finding) => finding !== undefined);
    return problems.length > 0 ? problems : [ok(`no recent launch or boot of ${pool.key} is known to have failed`)];
  });
  return findings.flat();
}

/** What is stored, with the boots since then added as the next dispatch would add them. Nothing is written. */
function readBreakers(
  { clients }: Examination,
  { environment, launcher }: LaunchingPool,
  instances: Instance[],
  stored: LedgerView | undefined,
) {
  const settings = { ...launcher.settings, dryRun: true };
  const ledger = stored?.ledger ?? new Ledger(new MemoryStore(), SILENT_RUNTIME);
  const breakers = new Breakers({ ...connectAll(clients, SILENT_RUNTIME, settings), ledger }, settings);
  const prefix = breakerId(environment, '');
  const records = new Map(
    [...(stored?.breakers ?? [])]
      .filter(([id]) => id.startsWith(prefix))
      .map(([id, record]) => [id.slice(prefix.length), record]),
  );
  const added = mapConcurrently([...groupBy(instances, breakerKeyOf)], async ([key, ofClass]) => {
    const fleet = ofClass.map((instance) => ({ instance, reading: UNREAD }));
    if (key) records.set(key, await breakers.addBoots(key, fleet, records.get(key) ?? {}, inAMinute()));
  });
  return attempt(added.then(() => records));
}

/** `holdsUpAll` is false where the pool's ordinary jobs still get runners. */
function describeClass(key: string): { whose: string; holdsUpAll: boolean } {
  if (key === STANDBY_PREPARATION) return { whose: 'of new standbys', holdsUpAll: false };
  if (key === STANDBY_START) return { whose: 'from standby', holdsUpAll: false };
  const [owner, labelSet = PLAIN] = key.split(' ');
  const isDynamic = hasDynamicLabels(labelSet);
  return { whose: `for ${owner}${isDynamic ? ' with one set of dynamic labels' : ''}`, holdsUpAll: !isDynamic };
}

async function describeBreaker(
  examination: Examination,
  pool: LaunchingPool,
  key: string,
  stage: 'launches' | 'boots',
  record: BreakerRecord,
): Promise<Finding | undefined> {
  const now = examination.aws.clock.now();
  const { tripped, evidence } = judge(record[stage] ?? [], now);
  const latest = tripped?.latest ?? evidence.findLast(({ failure }) => failure);
  if (!latest) return undefined;

  const { whose, holdsUpAll } = describeClass(key);
  const { at, reason, error } = latest.failure!;
  const details = [`${formatDuration(now - at)} ago: ${error ?? reason}`];
  if (stage === 'boots') details.push(...(await endOfBootLog(examination, pool, latest)));
  const fix =
    stage === 'boots' ? commandFor(examination.deployment, 'explain', latest.id) : fixFor(reason, examination, pool);
  const subject = `${pool.key}: ${stage} ${whose}`;
  if (!tripped) return warn(`${subject} have begun to fail; the breaker trips if the next does too`, fix, details);
  if (tripped.successes > 0)
    return warn(`${subject} work again, and the breaker is letting more through`, fix, details);
  const waitMs = nextTrialAt(tripped) - now;
  const trial = `the breaker allows one trial ${waitMs > 0 ? `in ${formatDuration(waitMs)}` : 'at a time'}`;
  return (holdsUpAll ? fail : warn)(`${subject} keep failing, so ${trial}`, fix, details);
}

const fixFor = (reason: string, { deployment }: Examination, { key }: LaunchingPool) =>
  reason === 'no-capacity'
    ? 'Raise the quota if EC2 names one. Otherwise add instance_types or subnet_ids, or set on_demand_failover_errors.'
    : `Remove the cause, then try it: ${commandFor(deployment, 'doctor', `--boot ${key}`)}`;

async function endOfBootLog({ session }: Examination, { environment }: LaunchingPool, { id }: Outcome) {
  const lines = await attempt(readBootLog(session, environment, id));
  if (failed(lines)) return [`Its boot.log could not be read: ${lines.message}`];
  if (lines.length === 0) return [`It sent no boot.log. Try: aws ec2 get-console-output --instance-id ${id}`];
  return lines.map((line) => `| ${line}`);
}

/** Without a table, a refused launch leaves nothing behind but the decision in scale-up's log. */
async function checkLoggedFailures(examination: Examination, pool: LaunchingPool, instances: Instance[]) {
  if (!pool.launcher.source.deployed) return undefined;
  const now = examination.aws.clock.now();
  const since = instances.reduce((latest, { launchedAt }) => Math.max(latest, launchedAt), now - LOGS_SEARCHED_MS);
  const search = await attempt(findLoggedDecisions(examination.session, pool.launcher, 'error', since));
  if (failed(search)) return unasked(`the log of ${pool.key}`, search, 'logs:FilterLogEvents');
  const failures = search.decisions.filter(({ reason }) => categoryOfReason(reason) === 'failed');
  const latest = failures.at(-1);
  if (!latest && !search.isComplete) return skip(`the log of ${pool.key} is too large to search`, 'Try again.');
  if (!latest) return undefined;
  const { at, reason, error } = latest;
  return (failures.length > 1 ? fail : warn)(
    `${pool.key}: ${meaningOfReason(reason)}, and nothing has launched since`,
    fixFor(reason, examination, pool),
    [`${formatDuration(now - at)} ago: ${error ?? reason}`],
  );
}
