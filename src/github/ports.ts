import { accountOf, organization, repositoryNamed, type Owner } from '../fleet/owner.js';
import { PAGE_SIZE, type AppPort, type JobPort, type RunnerPort } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { GitHubClient } from './client.js';
import { pathOf, type GitHubApi, type ResponseSchema } from './endpoint.js';
import * as responses from './responses.js';

const REGISTER_JIT = 'POST {path}/actions/runners/generate-jitconfig';

const runnerPage = responses.page('runners', responses.runner);
const groupPage = responses.page('runner_groups', responses.runnerGroup);
const organizationPage = responses.page('organizations', responses.organizationName);
const runPage = responses.page('workflow_runs', responses.run);
const repositoryPage = responses.page('repositories', responses.repository);

/** Returns a function that sends a request. `{path}` in its route stands for the owner's path. */
function ownerCaller(client: GitHubApi) {
  return <T>(
    owner: Owner,
    route: string,
    parameters: Record<string, unknown>,
    schema: ResponseSchema<T>,
    deadline: Deadline,
  ) => {
    const { path, parameters: ownerParameters } = pathOf(owner);
    const isListing = 'page' in parameters;
    const endpoint = {
      route: route.replace('{path}', path),
      parameters: {
        ...(route.includes('{path}') && ownerParameters),
        ...parameters,
        ...(isListing && { per_page: PAGE_SIZE }),
      },
      schema,
      expectedStatus: route.startsWith('DELETE') ? 204 : route.includes('/rerun') ? 201 : undefined,
      useEtag: route.startsWith('GET'),
    };
    return client.request(owner, endpoint, deadline);
  };
}

export function githubRunners(client: GitHubApi): RunnerPort {
  const call = ownerCaller(client);
  return {
    list: (owner, page, deadline) => call(owner, 'GET {path}/actions/runners', { page }, runnerPage, deadline),
    get: (owner, runner_id, deadline) =>
      call(owner, 'GET {path}/actions/runners/{runner_id}', { runner_id }, responses.runner, deadline),
    findByName: async (owner, name, deadline) =>
      (await call(owner, 'GET {path}/actions/runners', { name }, runnerPage, deadline)).items,
    deregister: (owner, runner_id, deadline) =>
      call(owner, 'DELETE {path}/actions/runners/{runner_id}', { runner_id }, responses.noContent, deadline),
    registerJit(owner, { name, groupId, labels }, deadline) {
      const body = { name, runner_group_id: groupId, labels };
      return call(owner, REGISTER_JIT, body, responses.jitConfig, deadline);
    },
    jitWaitMs: (owner) => client.waitMs(owner.name, REGISTER_JIT.replace('{path}', pathOf(owner).path)),
    appCount: (owner) => client.appCount(owner.name),
    registrationToken: (owner, deadline) =>
      call(owner, 'POST {path}/actions/runners/registration-token', {}, responses.registrationToken, deadline),
    listGroups: (owner, page, deadline) =>
      call(owner, 'GET {path}/actions/runner-groups', { page }, groupPage, deadline),
    listGroupsOpenTo(owner, repository, page, deadline) {
      const [account, name] = repository.split('/');
      const filter =
        owner.type === 'Enterprise' ? { visible_to_organization: account } : { visible_to_repository: name };
      return call(owner, 'GET {path}/actions/runner-groups', { page, ...filter }, groupPage, deadline);
    },
    listGroupOrganizations: (owner, runner_group_id, page, deadline) =>
      call(
        owner,
        'GET {path}/actions/runner-groups/{runner_group_id}/organizations',
        { runner_group_id, page },
        organizationPage,
        deadline,
      ),
    noteInstallation: (account, id) => client.noteInstallation(account, id),
  };
}

/** GitHub refuses a re-run with 403 whatever the cause, so only the message tells a missing right from the others. */
function classifyRerunRefusal(error: unknown): never {
  if (!failed(error) || error.kind !== 'denied' || error.code !== '403') throw error;
  if (/not accessible|admin rights|permission/i.test(error.message)) throw error;
  throw new Failure(/already running/i.test(error.message) ? 'conflict' : 'rejected', error.message, error);
}

export function githubJobs(client: GitHubApi): JobPort {
  const call = ownerCaller(client);
  return {
    get({ repository: name, id: job_id, installationId }, deadline) {
      if (installationId) client.noteInstallation(accountOf(name), installationId);
      return call(
        repositoryNamed(name),
        'GET {path}/actions/jobs/{job_id}',
        { job_id },
        responses.jobIn(name),
        deadline,
      );
    },
    getRun: (name, run_id, deadline) =>
      call(repositoryNamed(name), 'GET {path}/actions/runs/{run_id}', { run_id }, responses.run, deadline),
    getRepository: (name, deadline) => call(repositoryNamed(name), 'GET {path}', {}, responses.repository, deadline),
    listRepositories: (name, page, deadline) =>
      call(organization(name), 'GET /installation/repositories', { page }, repositoryPage, deadline),
    listRuns: (name, status, page, deadline) =>
      call(
        repositoryNamed(name),
        'GET {path}/actions/runs',
        { status, page, exclude_pull_requests: true },
        runPage,
        deadline,
      ),
    listRunsSince(name, since, deadline) {
      // A whole day, so that the request, and with it the ETag, stays the same from one scan to the next.
      const parameters = {
        created: `>=${toIsoTime(since).slice(0, 10)}T00:00:00Z`,
        page: 1,
        exclude_pull_requests: true,
      };
      return call(repositoryNamed(name), 'GET {path}/actions/runs', parameters, runPage, deadline);
    },
    listJobs: (name, run_id, page, deadline, filter) =>
      call(
        repositoryNamed(name),
        'GET {path}/actions/runs/{run_id}/jobs',
        { run_id, page, ...(filter && { filter }) },
        responses.page('jobs', responses.jobIn(name)),
        deadline,
      ),
    async listLatestRunsLike(name, { workflowId: workflow_id, branch }, deadline) {
      const route = 'GET {path}/actions/workflows/{workflow_id}/runs';
      const parameters = { workflow_id, branch, page: 1, exclude_pull_requests: true };
      return (await call(repositoryNamed(name), route, parameters, runPage, deadline)).items;
    },
    rerunJob: ({ repository: name, id: job_id }, deadline) =>
      call(
        repositoryNamed(name),
        'POST {path}/actions/jobs/{job_id}/rerun',
        { job_id },
        responses.noContent,
        deadline,
      ).catch(classifyRerunRefusal),
    rerunFailedJobs: (name, run_id, deadline) =>
      call(
        repositoryNamed(name),
        'POST {path}/actions/runs/{run_id}/rerun-failed-jobs',
        { run_id },
        responses.noContent,
        deadline,
      ).catch(classifyRerunRefusal),
    remainingQuota: (account) => client.remainingQuota(account),
  };
}

export function githubApp(client: GitHubClient): AppPort {
  return {
    ...webhookDeliveries(client),

    async listAccounts(deadline) {
      const [webhookApp] = await client.apps(deadline);
      const accounts = [];
      for (let page = 1, hasMore = true; hasMore; page++) {
        const parameters = { page, per_page: PAGE_SIZE };
        const endpoint = { route: 'GET /app/installations', parameters, schema: responses.installations };
        const { value: installations } = await webhookApp!.request(endpoint, deadline);
        hasMore = installations.length === PAGE_SIZE;
        for (const { id, account, suspended_at } of installations) {
          if (!account?.login || suspended_at) continue;
          webhookApp!.rememberInstallation(account.login, id);
          accounts.push({ login: account.login, isOrganization: account.type === 'Organization', installationId: id });
        }
      }
      return accounts;
    },
  };
}

export function webhookDeliveries(client: GitHubApi): Pick<AppPort, 'listFailedDeliveries' | 'redeliver'> {
  return {
    async listFailedDeliveries(cursor, deadline) {
      const parameters = { cursor, status: 'failure', per_page: PAGE_SIZE };
      const endpoint = { route: 'GET /app/hook/deliveries', parameters, schema: responses.deliveries };
      const { value, link = '' } = await client.requestAsApp(endpoint, deadline);
      const nextUrl = /<([^>]+)>;\s*rel="next"/.exec(link)?.[1];
      return { items: value, next: (nextUrl && new URL(nextUrl).searchParams.get('cursor')) || undefined };
    },

    async redeliver(delivery_id, deadline) {
      const route = 'POST /app/hook/deliveries/{delivery_id}/attempts';
      const endpoint = { route, parameters: { delivery_id }, schema: responses.noContent, expectedStatus: 202 };
      await client.requestAsApp(endpoint, deadline);
    },
  };
}
