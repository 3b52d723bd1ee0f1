import { dispatchKey } from '../fleet/dispatch.js';
import { accountOf, ownerKey } from '../fleet/owner.js';
import { isKnownToHaveStarted } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { withDispatch } from '../fleet/tags.js';
import type { Launcher } from '../launch/launcher.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import { mayHaveTakenWarmRunner, mustCheckJob, readDemand, type Demand } from './demand.js';
import type { Snapshot } from './plan.js';

/** Reads what limits the launches. `launchBy` is the deadline that they will have. */
export async function observe(
  { ledger }: LedgerServices<never>,
  launcher: Launcher,
  settings: ScaleUpSettings,
  candidates: Candidate[],
  { readBy, launchBy }: { readBy: Deadline; launchBy: Deadline },
): Promise<Snapshot> {
  // The reconciler can send a dispatch while the job's first one is still waiting, and either may launch.
  const keysOf = ({ message }: Candidate) =>
    message.reconcileAttempt === undefined
      ? dispatchKey(message)
      : [dispatchKey(message), dispatchKey({ ...message, reconcileAttempt: undefined })];
  const onlyCopies = withDispatch(candidates.flatMap(keysOf));
  const [slots, records, booked] = await Promise.all([
    launcher.readSlots(settings.maximumCount === Infinity ? onlyCopies : undefined, readBy),
    ledger.readJobs(
      candidates.map(({ job }) => job.id),
      readBy,
    ),
    launcher.turns.read(readBy),
  ]);
  const turnLimits: Snapshot['turnLimits'] = new Map();
  for (const [account, ofAccount] of groupBy(candidates, ({ owner }) => accountOf(ownerKey(owner)))) {
    const turns = launcher.turns.preview(
      booked,
      ofAccount.map(({ owner }) => owner),
      launchBy,
    );
    const reason = turns.find((turn) => typeof turn === 'string');
    if (reason) turnLimits.set(account, { count: turns.indexOf(reason), reason });
  }
  return { slots, records, turnLimits, demands: new Map() };
}

/** Finds out whether each candidate's job needs a runner, and could use one of ours. */
export async function checkCandidates(
  services: LedgerServices<'jobs' | 'instances'>,
  launcher: Launcher,
  settings: ScaleUpSettings,
  { candidates, records, slots }: Snapshot & { candidates: Candidate[] },
  deadline: Deadline,
): Promise<[Candidate, Demand][]> {
  const shutOut = new Set<string>();
  const accessBy = SCALE_UP_TIME.groupAccess(deadline);
  const byOwner = groupBy(candidates, ({ owner }) => ownerKey(owner));
  await mapConcurrently([...byOwner.values()], async (ofOwner) => {
    const repositories = [...new Set(ofOwner.map(({ job }) => job.repository))];
    for (const name of await launcher.groups.shutOutAmong(ofOwner[0].owner, repositories, accessBy)) shutOut.add(name);
  });

  const checksAll = mayHaveTakenWarmRunner(settings, slots, services.clock.now());
  return mapConcurrently(candidates, async (candidate): Promise<[Candidate, Demand]> => {
    if (shutOut.has(candidate.job.repository)) return [candidate, { reason: 'repository-not-in-group' }];
    const record = records.get(candidate.job.id);
    if (!checksAll && !isKnownToHaveStarted(record) && !mustCheckJob(settings, candidate, services.clock.now()))
      return [candidate, { reason: 'unchecked' }];
    return [candidate, await readDemand(services, settings, candidate, record, deadline)];
  });
}
