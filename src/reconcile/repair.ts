// Finds the jobs that the ledger does not know of, because their events were lost or because there is no table.
import { hasEnded, type Instance } from '../fleet/instance.js';
import type { JobRef } from '../fleet/job.js';
import { accountKey } from '../fleet/owner.js';
import { refilled } from '../ledger/budget.js';
import type { JobFacts } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { ScanRecord } from '../ledger/records.js';
import { reserveForRechecks } from '../observe/quota.js';
import { allowsAccount } from '../routing/route.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { idsOf, mapConcurrently, rotate, uniqueBy } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { Router } from './routes.js';
import { continueRound } from './round.js';

/** Together, these stay under 15% of 5,000 requests, which is the least that GitHub gives an installation for an hour. */
export const SCAN_BUDGET = { burst: 150, perHour: 570 };
/** A little under five minutes, so that a five-minute schedule starts a round every time. */
const ROUND_INTERVAL_MS = 4 * MINUTE_MS;
/** While events are arriving, the scan is only a safeguard. */
const RELAXED_ROUND_INTERVAL_MS = 14 * MINUTE_MS;

export interface ScannedAccount {
  account: string;
  startedAt: number;
  /** Every job that was read, whether ours or not. */
  jobs: (JobFacts & { status: string; labels: string[] })[];
  /** Undefined if nothing was due. */
  progress?: Omit<ScanRecord, 'budget'>;
  requestsMade: number;
  failures: Failure[];
  hasRead: boolean;
}

export interface RepairContext {
  instances: Instance[];
  router: Router;
  allowList: string[];
  busyRepositories: Set<string>;
}

/** Reads only. Throws if the App's installations cannot be listed. */
export async function scanAccounts(
  services: LedgerServices<'app' | 'jobs'>,
  settings: ReconcileSettings,
  { instances, router, allowList, busyRepositories }: RepairContext,
  deadline: Deadline,
): Promise<ScannedAccount[]> {
  const { app, ledger, clock, random } = services;
  // Anyone can install a public App. A stranger's repositories must take no time from ours, nor put jobs in the ledger.
  const accounts = (await app.listAccounts(deadline)).filter(({ login }) => allowsAccount(allowList, login));
  const states = await ledger.readMany(
    'scan',
    accounts.map(({ login }) => login.toLowerCase()),
    deadline,
  );
  const suspects = await unrecordedJobs(services, instances, settings.bootTimeMs, deadline);

  return mapConcurrently(rotate(accounts, random), async ({ login, isOrganization, installationId }) => {
    const account = login.toLowerCase();
    const state = states.get(account);
    const now = clock.now();
    const limits = {
      scanMaxRequests: Math.min(settings.scanMaxRequests, refilled(state?.budget, SCAN_BUDGET, now).left),
      quotaReserve: reserveForRechecks(settings),
    };
    // Single look-ups take half of the budget at most, so that the round goes on however many there are.
    const ofAccount = suspects.filter(({ repository }) => accountKey(repository) === account);
    const first = rotate(ofAccount, random).slice(0, limits.scanMaxRequests / 2);
    const round = currentRound(state, now);
    const work = { account: login, first, from: round, allowList, busyRepositories };
    const { reached, ...scan } = await continueRound(services, limits, work, deadline);

    const ownerType = isOrganization ? 'Organization' : 'User';
    const jobs = scan.jobs.map((job) => Object.assign({}, job, { installationId, ownerType }));
    const ours = jobs.filter((job) => now - job.createdAt > MINUTE_MS && router(job).pools.length > 0);
    const records = await ledger.readJobs(idsOf(ours), deadline);
    const allAnnounced = ours.every(({ id }) => records.get(id)?.announced);
    const eventsArrive = ours.length === 0 ? round?.eventsArrive : allAnnounced && round?.eventsArrive !== false;
    const { requestsMade, failures, hasRead } = scan;
    const progress = round && { ...reached, roundStartedAt: round.roundStartedAt, eventsArrive };
    return { account, startedAt: now, jobs, progress, requestsMade, failures, hasRead };
  });
}

/** The round to go on with, a new one if it is due, or none. */
function currentRound(state: ScanRecord | undefined, now: number): Omit<ScanRecord, 'budget'> | undefined {
  if (state && (state.position !== undefined || state.runs.length > 0)) return state;
  const intervalMs = state?.eventsArrive ? RELAXED_ROUND_INTERVAL_MS : ROUND_INTERVAL_MS;
  return state && now - state.roundStartedAt < intervalMs ? undefined : { position: 0, runs: [], roundStartedAt: now };
}

/** The jobs that instances were launched for, where no tag shows the job starting and the ledger has never heard of it. */
async function unrecordedJobs(
  { ledger, clock }: LedgerServices<never>,
  instances: Instance[],
  bootTimeMs: number,
  deadline: Deadline,
): Promise<JobRef[]> {
  const started = new Set(idsOf(instances.flatMap(({ startedJobs }) => startedJobs)));
  const hadItsChance = (instance: Instance) => hasEnded(instance) || clock.now() - instance.launchedAt >= bootTimeMs;
  const jobs = instances
    .filter(hadItsChance)
    .flatMap(({ launchedFor }) => (launchedFor && !started.has(launchedFor.id) ? launchedFor : []));
  const records = await ledger.readJobs(idsOf(jobs), deadline);
  return uniqueBy(jobs, ({ id }) => id).filter(({ id }) => !records.has(id));
}
