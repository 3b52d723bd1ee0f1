// An enterprise's runner can be running the job of any of its organisations. The token may not list those, so they are
// taken from where the App is installed, and from the organisations that the enterprise's runner groups name.
import type { Enterprise } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { readAllPages } from '../observe/paging.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';

export interface EnterpriseReach {
  /** Those whose jobs the App can read. */
  organizations: string[];
  repositoryCount: number;
  /** Those that a runner group names, and that have not installed the App. */
  unreadable: string[];
  /** Whether `organizations` has every one that is known. */
  complete: boolean;
}

/** The names, in lower case, of the organisations that the enterprise's runner groups are restricted to. */
async function organizationsInGroups(
  { runners }: Services<'runners'>,
  owner: Enterprise,
  deadline: Deadline,
): Promise<string[]> {
  const groups = await readAllPages((page) => runners.listGroups(owner, page, deadline));
  const listings = await mapConcurrently(
    groups.items.filter(({ restricted }) => restricted),
    ({ id }) =>
      readAllPages((page) => runners.listGroupOrganizations(owner, id, page, deadline)).catch(tolerate('not-found')),
  );
  return [...new Set(listings.flatMap((listing) => listing?.items ?? []).map((name) => name.toLowerCase()))];
}

/** Throws if an organisation that could use the runners should be readable, and is not. */
export async function readEnterpriseReach(
  services: Services<'app' | 'jobs' | 'runners'>,
  owner: Enterprise,
  mostOrganizations: number,
  deadline: Deadline,
): Promise<EnterpriseReach> {
  const { app, jobs, runners } = services;
  const [accounts, inGroups] = await Promise.all([
    app.listAccounts(deadline),
    organizationsInGroups(services, owner, deadline),
  ]);
  const installed = accounts.filter(({ isOrganization }) => isOrganization).map(({ login }) => login.toLowerCase());
  const known = [...new Set([...installed, ...inGroups])];
  const reach: Omit<EnterpriseReach, 'complete'> = { organizations: [], repositoryCount: 0, unreadable: [] };
  if (known.length > mostOrganizations) return { ...reach, complete: false };

  await mapConcurrently(known, async (name) => {
    const page = await attempt(jobs.listRepositories(name, 1, deadline));
    if (!failed(page)) {
      reach.organizations.push(name);
      reach.repositoryCount += page.total;
    } else if (page.kind === 'denied' && !installed.includes(name)) {
      reach.unreadable.push(name);
    } else {
      // Anyone can install a public App and then refuse its requests, which must not keep our instances up.
      const open = await attempt(runners.listGroupsOpenTo(owner, name, 1, deadline));
      if (failed(open) || open.total > 0) throw page;
    }
  });
  return { ...reach, complete: reach.organizations.length > 0 && reach.unreadable.length === 0 };
}
