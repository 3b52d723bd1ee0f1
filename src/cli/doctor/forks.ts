// Anyone can fork a public repository and propose a workflow. What that leaves on a persistent runner meets the next job.
import type { Repository } from '../../fleet/job.js';
import { ownerFor } from '../../fleet/owner.js';
import { RunnerGroups } from '../../launch/runner-group.js';
import { readAllPages } from '../../observe/paging.js';
import { isAllowed } from '../../routing/route.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { inAMinute, launchingPools, type Examination, type LaunchingPool } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { WorkingApp } from './github.js';

const { ok, fail, skip } = findingsOf('forks');

export async function checkForks(
  examination: Examination,
  { services, accounts }: WorkingApp,
  allowList: string[],
): Promise<Finding[]> {
  const listings = new Map<string, Promise<Repository[]>>();
  function publicRepositoriesOf(account: string): Promise<Repository[]> {
    const list = async () => {
      const { items } = await readAllPages((page) => services.jobs.listRepositories(account, page, inAMinute()));
      return items.filter(({ isPublic, dormant }) => isPublic && !dormant);
    };
    if (!listings.has(account)) listings.set(account, list());
    return listings.get(account)!;
  }

  async function findServed({ launcher: { settings } }: LaunchingPool, account: string): Promise<string | undefined> {
    if (settings.scope.type === 'Repo')
      return (await publicRepositoriesOf(account)).find(({ name }) => isAllowed(allowList, name))?.name;
    const installed = await services.app.listAccounts(inAMinute());
    if (installed.some(({ login, isOrganization }) => login === account && !isOrganization)) return undefined;
    // The allow list only limits launches. The group decides whose jobs an organisation's runner takes.
    const owner = ownerFor(account, settings.scope);
    const groups = new RunnerGroups(services, settings.runnerGroup);
    if ((await groups.groupOf(owner, inAMinute())).isPrivateOnly) return undefined;
    for (const { name } of await publicRepositoriesOf(account))
      if ((await groups.shutOutAmong(owner, [name], inAMinute())).length === 0) return name;
    return undefined;
  }

  const persistent = launchingPools(examination).filter(({ launcher }) => !launcher.settings.ephemeral);
  const findings = await mapConcurrently(persistent, (pool) =>
    mapConcurrently(accounts, async (account) => {
      const runners = `the persistent runners of ${pool.key}`;
      const served = await attempt(findServed(pool, account));
      if (failed(served))
        return skip(`could not read which repositories ${runners} serve: ${served.message}`, 'Put that right first.');
      if (!served) return ok(`${runners} serve no public repository that the App sees in ${account}`);
      return fail(
        `${runners} serve the public repository ${served}, so a fork's job can tamper with later jobs`,
        'Set ephemeral = true, or keep public repositories out of the runner group and the allow list.',
      );
    }),
  );
  return findings.flat();
}
