// An instance that goes without having had a job leaves its class one runner short. A dispatch makes scale-up count again
// now, where the reconciler would take some minutes.
import { jobKey } from '../fleet/job.js';
import { withLaterDispatch } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord } from '../ledger/records.js';
import type { Decision } from '../report/decision.js';
import { dispatchAgain } from '../routing/dispatch-again.js';
import { route } from '../routing/route.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { InstanceEventSettings } from '../settings/handlers.js';
import { poolsLoader } from '../settings/load-pools.js';

export type Replace = (instance: InstanceRecord, deadline: Deadline) => Promise<Decision<'runner-lost'>[]>;

/** Without the routing table, or a record of the job, there is no queue to send to, and the reconciler sees to it. */
export function createReplace(
  services: LedgerServices<'parameters' | 'queues'>,
  settings: InstanceEventSettings,
): Replace {
  const { ledger, clock } = services;
  const loadPools = poolsLoader(services, settings);

  async function send(
    { id: instanceId, environment }: InstanceRecord,
    jobId: number,
    deadline: Deadline,
  ): Promise<boolean> {
    const job = (await ledger.readJobs([jobId], deadline)).get(jobId);
    const isReplaced = job?.launches.at(-1)?.instanceId !== instanceId;
    const wasCancelled = job?.status === 'completed' && !job.runnerName;
    if (!job?.labels || isReplaced || wasCancelled) return false;
    const pools = (await loadPools(deadline)).filter((pool) => pool.environment === environment);
    const [pool] = route(pools, [], { ...job, labels: job.labels }).pools;
    if (!pool || settings.dryRun) return false;
    const at = clock.now();
    await dispatchAgain(services, job, pool, deadline);
    await ledger.updateJob(jobId, (record) => record && withLaterDispatch(record, environment, at), deadline);
    return true;
  }

  return async (instance, deadline) => {
    const { id: instanceId, launchedFor, jobs } = instance;
    if (!launchedFor || jobs.length > 0 || !(settings.pools ?? settings.poolsParameter)) return [];
    const sent = await attempt(send(instance, launchedFor.id, deadline));
    if (!sent) return [];
    const job = jobKey(launchedFor);
    const message = `${failed(sent) ? 'could not dispatch' : 'dispatched'} ${job} again: ${instanceId} will not take it`;
    const error = failed(sent) ? sent.message : undefined;
    return [{ reason: 'runner-lost', level: error ? 'warn' : 'info', message, instanceId, job, error }];
  };
}
