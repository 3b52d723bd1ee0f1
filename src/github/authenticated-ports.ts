// The ports for an Octokit with its own credentials. They differ only where the usual ones depend on being a GitHub App.
import * as v from 'valibot';
import { organization } from '../fleet/owner.js';
import type { Repository } from '../fleet/job.js';
import { PAGE_SIZE, type AppPort, type JobPort } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure, tolerate } from '../runtime/failure.js';
import type { GitHubApi } from './endpoint.js';
import { githubJobs, webhookDeliveries } from './ports.js';
import * as responses from './responses.js';

/** A dispatch carries this installation id when the real one is not known. */
const UNKNOWN_INSTALLATION = 0;

const repositoryOwners = v.object({
  repositories: v.array(
    v.object({ full_name: v.string(), owner: v.nullish(v.object({ type: v.optional(v.string()) })) }),
  ),
});

export function authenticatedJobs(client: GitHubApi): JobPort {
  const jobs = githubJobs(client);
  /** GitHub gives no total for an organisation's repositories, so they are all read when the first page is asked for. */
  const listings = new Map<string, Repository[]>();

  async function readOrganizationRepositories(org: string, deadline: Deadline): Promise<Repository[]> {
    const repositories: Repository[] = [];
    for (let page = 1; ; page++) {
      // With the oldest first, a repository that is created meanwhile does not shift the pages.
      const parameters = { org, sort: 'created', direction: 'asc', page, per_page: PAGE_SIZE };
      const schema = v.array(responses.repository);
      const endpoint = { route: 'GET /orgs/{org}/repos', parameters, schema, useEtag: true };
      const items = await client.request(organization(org), endpoint, deadline);
      repositories.push(...items);
      if (items.length < PAGE_SIZE) return repositories;
    }
  }

  return {
    ...jobs,
    async listRepositories(account, page, deadline) {
      if (page === 1) listings.delete(account);
      if (!listings.has(account)) {
        // GitHub refuses this request to a personal access token, which belongs to no installation.
        const ofInstallation = await jobs.listRepositories(account, page, deadline).catch(tolerate('denied'));
        if (ofInstallation) return ofInstallation;
        listings.set(account, await readOrganizationRepositories(account, deadline));
      }
      const all = listings.get(account)!;
      return { items: all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), total: all.length };
    },
  };
}

export function authenticatedApp(client: GitHubApi): AppPort {
  return {
    ...webhookDeliveries(client),

    /** An installation belongs to one account, so any one of its repositories tells which. */
    async listAccounts(deadline) {
      const parameters = { page: 1, per_page: 1 };
      const endpoint = { route: 'GET /installation/repositories', parameters, schema: repositoryOwners };
      const result = await attempt(client.request(organization(''), endpoint, deadline));
      if (failed(result)) {
        if (result.kind !== 'denied') throw result;
        const advice = 'the Octokit must be authenticated as an installation of a GitHub App';
        throw new Failure('denied', `${advice} (${result.message})`, result);
      }
      return result.repositories.slice(0, 1).map(({ full_name, owner }) => ({
        login: full_name.split('/')[0]!,
        isOrganization: owner?.type !== 'User',
        installationId: UNKNOWN_INSTALLATION,
      }));
    },
  };
}
