import { ownerFor, type Scope } from '../../fleet/owner.js';
import { uniqueBy } from '../../runtime/collections.js';
import type { PastJob } from '../../simulator/index.js';
import { UsageError } from '../exit.js';

/** Stands in the settings when the files do not say whose the jobs are. */
export const UNKNOWN_ACCOUNT = 'YOUR-ORGANISATION';
const MOST_NAMED = 5;

/** The one owner that the warm runners would be registered with, and the jobs, each with a repository. */
export function withOwner(jobs: PastJob[], scope: Scope): { owner: string; jobs: PastJob[] } {
  const ownerOf = (repository: string) => ownerFor(repository, scope).name;
  const repositories = jobs.flatMap(({ repository }) => repository ?? []);
  const owners = uniqueBy(repositories.map(ownerOf), (name) => name.toLowerCase());
  if (owners.length > 1) {
    const kind = scope.type === 'Org' ? 'organisation' : 'repository';
    const names = [...owners.slice(0, MOST_NAMED), ...(owners.length > MOST_NAMED ? ['others'] : [])].join(', ');
    throw new UsageError(
      `a warm pool serves one ${kind}, but the jobs are of ${names}`,
      `Save one ${kind}'s jobs, with "runnerctl history --org NAME${scope.type === 'Org' ? '' : ' --repo NAME'}".`,
    );
  }
  const fallback = repositories[0] ?? `${UNKNOWN_ACCOUNT}/YOUR-REPOSITORY`;
  return { owner: ownerOf(fallback), jobs: jobs.map((job) => ({ ...job, repository: job.repository ?? fallback })) };
}
