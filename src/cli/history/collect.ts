// Walks through the repositories, their runs and the runs' jobs, and saves what is not saved yet.
import type { HistoryApi } from '../../github/history.js';
import { chunk } from '../../runtime/collections.js';
import { failed, tolerate, type Failure } from '../../runtime/failure.js';
import { counted, formatNumber } from '../format.js';
import type { Terminal } from '../terminal.js';
import type { Download } from './download.js';
import { allJobs, allRuns } from './listings.js';

/** GitHub asks for few requests at a time. Four are enough to spend an hour's quota in minutes. */
const RUNS_AT_ONCE = 4;
/** One run can fail by itself. This many failures with no success between them mean that GitHub is down. */
const MAX_FAILURES_IN_A_ROW = 8;

export interface Gap {
  repository: string;
  problem: string;
  /** Whether running the command again may help. A missing right stays missing. */
  temporary: boolean;
}

/** Resolves to the repositories that could not be read whole. Rejects if there is no point in going on. */
export async function collectJobs(
  api: HistoryApi,
  repositories: string[],
  download: Download,
  terminal: Terminal,
): Promise<Gap[]> {
  const gaps = new Map<string, Gap>();
  let failuresInARow = 0;

  /** Runs one step. If it fails, the failure is noted and the result is undefined. */
  async function tryStep<T>(repository: string, step: Promise<T>): Promise<T | undefined> {
    try {
      const result = await step;
      failuresInARow = 0;
      return result;
    } catch (error) {
      if (!failed(error) || error.code === '401') throw error;
      const temporary = isTemporary(error);
      if (temporary && ++failuresInARow >= MAX_FAILURES_IN_A_ROW) throw error;
      if (!gaps.get(repository)?.temporary) gaps.set(repository, { repository, problem: error.message, temporary });
      return undefined;
    }
  }

  for (const [index, repository] of repositories.entries()) {
    if (download.finishedRepositories.has(repository)) continue;
    const showProgress = (detail: string) =>
      terminal.progress(
        `${counted(download.jobs, 'job')} saved; repository ${index + 1} of ${repositories.length}, ${detail}: ${repository}`,
      );
    showProgress('listing runs');
    const runs = [...new Set(await tryStep(repository, allRuns(api, repository, download.range)))];
    const unsaved = runs.filter((run) => !download.savedRuns.has(run));

    let done = runs.length - unsaved.length;
    for (const batch of chunk(unsaved, RUNS_AT_ONCE)) {
      showProgress(`run ${formatNumber(done + 1)} of ${formatNumber(runs.length)}`);
      // A run that has been deleted since it was listed has no jobs.
      const readJobs = async (run: number) => (await allJobs(api, repository, run).catch(tolerate('not-found'))) ?? [];
      const answers = await Promise.all(batch.map((run) => tryStep(repository, readJobs(run))));
      for (const [at, jobs] of answers.entries()) if (jobs) download.saveRun(batch[at]!, jobs);
      done += batch.length;
    }
    if (!gaps.has(repository)) download.finishRepository(repository);
  }
  return [...gaps.values()];
}

const isTemporary = ({ kind }: Failure) => kind !== 'denied' && kind !== 'not-found' && kind !== 'rejected';
