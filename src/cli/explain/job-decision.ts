// Asks the reconciler's own code about one queued job, so that `explain` cannot contradict it. It only reads.
import type { JobRecord } from '../../ledger/job-record.js';
import { Ledger } from '../../ledger/ledger.js';
import { MemoryStore } from '../../ledger/memory-store.js';
import { readWaitingJobs } from '../../observe/sources.js';
import type { JobDecision, PoolFacts } from '../../reconcile/decision.js';
import { observePool, runnerListings } from '../../reconcile/observe.js';
import { plan } from '../../reconcile/plan.js';
import { Failure } from '../../runtime/failure.js';
import { settingsOf } from '../deployment/deployment.js';
import type { SweptPool } from '../fleet/preview.js';
import type { Sources } from '../fleet/sources.js';

/** Where no reconciler runs, nothing waits before it decides, and no limit of its own applies. */
const WITHOUT_RECONCILER = { minQueuedMs: 0, launchesPerJob: Infinity, ledgerTable: undefined };

export type Verdict = Pick<JobDecision, 'reason' | 'instanceId'>;

/** Undefined if the pool could not be read. The caller looks for a pause, which the reconciler does before this step. */
export async function readDecision(
  sources: Sources,
  swept: SweptPool,
  queueUrl: string | undefined,
  job: JobRecord,
): Promise<Verdict | undefined> {
  const scaleUp = settingsOf(swept.handlers, 'scaleUpHandler');
  const settings = settingsOf(sources.deployment.shared, 'reconcileHandler') ?? WITHOUT_RECONCILER;
  const ledger = (sources.ledgerState === 'read' && sources.ledger) || new Ledger(new MemoryStore(), sources.aws);
  const services = { ...sources.withGitHub(swept.settings), ledger };

  return sources.read(`the runners of ${swept.key}`, async (deadline) => {
    const others = (await readWaitingJobs(services, deadline)).filter(
      ({ environment }) => environment === swept.environment,
    );
    const waiting = [...others.filter(({ id }) => id !== job.id), job];

    // Scale-down's settings do not say where runners are registered. With no others, only the instances show it.
    const configured = swept.route?.scope ?? scaleUp?.scope;
    const listed = configured ? undefined : await sources.listInstances([swept]);
    const pool: PoolFacts = {
      environment: swept.environment,
      scope: configured ?? listed?.find(({ owner }) => owner)?.owner ?? { type: 'Org' },
      maximumCount: swept.route?.maximumCount ?? scaleUp?.maximumCount,
      bootTimeMs: swept.route?.bootTimeMs,
      queueUrl,
    };
    const runnersOf = runnerListings(services, deadline);
    const known = { waiting, aged: waiting, listed };
    const snapshot = await observePool(services, swept.settings, pool, known, runnersOf, deadline);
    const decision = plan({ pool, jobs: waiting, snapshot }, settings, services.clock.now()).find(
      (one) => one.job.id === job.id,
    )!;
    if (decision.error) throw new Failure('unavailable', decision.error);
    return decision;
  });
}
