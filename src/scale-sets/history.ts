// Does for a set's jobs what the webhook does for others: it tags an instance with its job, and keeps both in the ledger.
// A message is only the occasion. What is recorded comes from the jobs API, because `JobCompleted` can arrive in mid-job.
import type { Job } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import { instanceIdsIn } from '../fleet/runner.js';
import type { AssignedJob, SetNews } from '../fleet/scale-set.js';
import { recordJobEvent } from '../job-events/record.js';
import type { JobWait } from '../job-events/wait-metric.js';
import { recordStartOn } from '../ledger/record-job.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { readRun } from '../observe/assigned-jobs.js';
import { hasQuota, reserveForRechecks } from '../observe/quota.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

const ASK_AGAIN_AFTER_MS = 30 * SECOND_MS;
const GIVE_UP_AFTER_MS = 10 * MINUTE_MS;

interface Unrecorded extends AssignedJob {
  runnerName: string;
  hasEnded: boolean;
  notedAt: number;
  askedAt?: number;
}

export class JobHistory {
  readonly #services: LedgerServices<'jobs' | 'instances'>;
  readonly #quotaReserve: number;
  readonly #environment: string;
  /** By runner name. A set's runner takes one job. */
  readonly #unrecorded = new Map<string, Unrecorded>();
  readonly #waits: JobWait[] = [];

  constructor(services: LedgerServices<'jobs' | 'instances'>, settings: { quotaReserve: number }, environment: string) {
    this.#services = services;
    this.#quotaReserve = reserveForRechecks(settings);
    this.#environment = environment;
  }

  note(news: SetNews[]): void {
    const notedAt = this.#services.clock.now();
    for (const one of news) {
      if (!('runnerName' in one) || !one.runnerName || instanceIdsIn(one.runnerName).length === 0) continue;
      const { job, runnerName, type } = one;
      this.#unrecorded.set(runnerName, { ...job, runnerName, hasEnded: type === 'completed', notedAt });
    }
  }

  /** Records what it has time and quota for. The rest waits for a later call. */
  async catchUp(deadline: Deadline): Promise<void> {
    const now = this.#services.clock.now();
    for (const [name, { notedAt }] of this.#unrecorded)
      if (now - notedAt > GIVE_UP_AFTER_MS) this.#unrecorded.delete(name);
    const due = [...this.#unrecorded.values()].filter(({ askedAt = -Infinity }) => now - askedAt >= ASK_AGAIN_AFTER_MS);

    await mapConcurrently([...groupBy(due, ({ runId }) => runId).values()], async (ofRun) => {
      if (deadline.isAlmostOver || !hasQuota(this.#services, accountOf(ofRun[0].repository), this.#quotaReserve))
        return;
      for (const one of ofRun) one.askedAt = now;
      const read = await readRun(this.#services, ofRun[0], deadline);
      if (failed(read)) return;
      await mapConcurrently(ofRun, async ({ runnerName, hasEnded }) => {
        const job = read.find((one) => one.runnerName === runnerName);
        if (!job || failed(await attempt(this.#record(job, deadline)))) return;
        if (!hasEnded || job.status === 'completed') this.#unrecorded.delete(runnerName);
      });
    });
  }

  /** The waits of the jobs that have been seen to start since this was last called. */
  takeWaits(): JobWait[] {
    return this.#waits.splice(0);
  }

  async #record(job: Job, deadline: Deadline): Promise<void> {
    const options = { environments: [this.#environment], ours: true, dryRun: false };
    const { reason, wait } = await recordJobEvent(
      this.#services,
      options,
      { action: 'in_progress', job: { ...job, announced: true } },
      deadline,
    );
    if (wait) this.#waits.push(wait);
    if (reason !== 'not-our-runner') return;
    // The instance has ended, which it can do before the start of a short job has been recorded.
    const started = { ...job, startedAt: job.startedAt ?? job.createdAt };
    await recordStartOn(this.#services, job.runnerName, started, deadline);
  }
}
