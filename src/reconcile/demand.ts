import { JobScan, reserveForRechecks, SCAN_LIMIT } from '../observe/job-scan.js';
import { jobKey, type Job } from '../fleet/job.js';
import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import { isAllowed, route } from '../routing/route.js';
import { mapConcurrently, rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';

/** A queued job that one of the pools would take. */
export interface QueuedJob {
  job: Job;
  pools: Pool[];
  ownerType: 'Organization' | 'User';
}

export interface QueuedJobs {
  jobs: QueuedJob[];
  /** Set if not one repository could be read. */
  failure?: Failure;
}

/** Throws if the App's installations cannot be listed. */
export async function findQueuedJobs(
  { app, jobs, log, random }: Services<'app' | 'jobs'>,
  settings: ReconcileSettings,
  pools: Pool[],
  deadline: Deadline,
): Promise<QueuedJobs> {
  const found = new Map<number, QueuedJob>();
  const faults: Failure[] = [];
  let repositoriesRead = 0;

  await mapConcurrently(
    rotate(await app.listAccounts(deadline), random),
    async ({ login, isOrganization, installationId }) => {
      const usable = pools.filter((pool) => isOrganization || !pool.organizationRunners);
      const note = (job: Job) => {
        if (job.status !== 'queued') return;
        const { pools: candidates, refusal } = route(usable, settings.repositoryAllowList, job);
        // A job that matches no pool is meant for other runners, but these two will wait for ours in vain.
        if (refusal?.reason === 'invalid-label' || refusal?.reason === 'dynamic-labels-refused') {
          log.warn(`refused ${jobKey(job)}: ${refusal.detail}`, { job: jobKey(job), reason: refusal.reason });
        }
        const ownerType = isOrganization ? 'Organization' : 'User';
        if (candidates.length > 0) found.set(job.id, { job: { ...job, installationId }, pools: candidates, ownerType });
      };

      const scan = new JobScan(jobs, login, { ...settings, quotaReserve: reserveForRechecks(settings) }, deadline);
      const listed = await attempt(scan.repositories());
      const names = failed(listed) ? [] : listed.names.filter((name) => isAllowed(settings.repositoryAllowList, name));
      // If the budget falls short, the likeliest are read every time and the others take turns.
      const always = Math.floor(scan.affordableRepositories / 4);
      const order = [...names.slice(0, always), ...rotate(names.slice(always), random)];
      const results = await mapConcurrently(order, (name) => attempt(scan.visitUnfinishedJobs(name, note)));

      const failures = [listed, ...results].filter(failed);
      repositoriesRead += results.filter((result) => !failed(result)).length;
      faults.push(...failures.filter(({ code }) => code !== SCAN_LIMIT.size && code !== SCAN_LIMIT.quota));
      if (failures.length > 0) {
        log.warn(`the scan of ${login} is incomplete`, {
          account: login,
          unread: failures.length,
          error: failures[0]!.message,
        });
      }
    },
  );
  return { jobs: [...found.values()], failure: repositoriesRead === 0 ? faults[0] : undefined };
}
