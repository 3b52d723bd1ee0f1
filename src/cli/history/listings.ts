// Reads GitHub's paged lists to their end.
import { MAX_RUNS_LISTED, PAGE_SIZE, type Page } from '../../fleet/ports.js';
import type { HistoryApi, SavedJob, TimeRange } from '../../github/history.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { Failure } from '../../runtime/failure.js';
import { toIsoTime } from '../../runtime/iso-time.js';

export async function allRepositories(api: HistoryApi): Promise<string[]> {
  const names: string[] = [];
  for (let page = 1; ; page++) {
    const some = await api.listRepositories(page);
    names.push(...some);
    if (some.length < PAGE_SIZE) return [...new Set(names)];
  }
}

/** A range that reaches GitHub's cap is halved, until each part can be listed whole. */
export async function allRuns(api: HistoryApi, repository: string, range: TimeRange): Promise<number[]> {
  const first = await api.listRuns(repository, range, 1);
  if (first.total < MAX_RUNS_LISTED) return withLaterPages(first, (page) => api.listRuns(repository, range, page));
  const { from, to } = range;
  if (from === to) {
    throw new Failure('rejected', `GitHub cannot list all the runs that were created at ${toIsoTime(from)}`);
  }
  const middle = from + Math.floor((to - from) / 2 / SECOND_MS) * SECOND_MS;
  const earlier = await allRuns(api, repository, { from, to: middle });
  return [...earlier, ...(await allRuns(api, repository, { from: middle + SECOND_MS, to }))];
}

export async function allJobs(api: HistoryApi, repository: string, runId: number): Promise<SavedJob[]> {
  const readPage = (page: number) => api.listJobs(repository, runId, page);
  return withLaterPages(await readPage(1), readPage);
}

async function withLaterPages<T>(first: Page<T>, readPage: (page: number) => Promise<Page<T>>): Promise<T[]> {
  const items = [...first.items];
  for (let page = 2; (page - 1) * PAGE_SIZE < first.total; page++) items.push(...(await readPage(page)).items);
  return items;
}
