import { PAGE_SIZE, type AppPort, type JobPort, type RunnerPort } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import * as answers from './answers.js';
import type { Scope } from './app.js';
import type { GitHubClient } from './client.js';
import { scopeOf, type Endpoint } from './endpoint.js';

const REGISTER_JIT = 'POST {scope}/actions/runners/generate-jitconfig';

const runnerPage = answers.page('runners', answers.runner);
const groupPage = answers.page('runner_groups', answers.runnerGroup);
const runPage = answers.page('workflow_runs', answers.run);
const repositoryPage = answers.page('repositories', answers.repository);

/** Routes here write the organisation or repository as `{scope}`. */
function scoped(client: GitHubClient) {
  return <T>(
    scope: Scope,
    route: string,
    parameters: Record<string, unknown>,
    answer: Endpoint<T>['answer'],
    deadline: Deadline,
  ) => {
    const { path, parameters: ofScope } = scopeOf(scope.name);
    const isListing = 'page' in parameters;
    const endpoint = {
      route: route.replace('{scope}', path),
      parameters: {
        ...(route.includes('{scope}') && ofScope),
        ...parameters,
        ...(isListing && { per_page: PAGE_SIZE }),
      },
      answer,
      status: route.startsWith('DELETE') ? 204 : undefined,
      cache: route.startsWith('GET'),
    };
    return client.request(scope, endpoint, deadline);
  };
}

export function githubRunners(client: GitHubClient): RunnerPort {
  const call = scoped(client);
  return {
    list: (owner, page, deadline) => call(owner, 'GET {scope}/actions/runners', { page }, runnerPage, deadline),
    get: (owner, runner_id, deadline) =>
      call(owner, 'GET {scope}/actions/runners/{runner_id}', { runner_id }, answers.runner, deadline),
    findByName: async (owner, name, deadline) =>
      (await call(owner, 'GET {scope}/actions/runners', { name }, runnerPage, deadline)).items,
    deregister: (owner, runner_id, deadline) =>
      call(owner, 'DELETE {scope}/actions/runners/{runner_id}', { runner_id }, answers.nothing, deadline),
    registerJit(owner, { name, groupId, labels }, deadline) {
      const body = { name, runner_group_id: groupId, labels };
      return call(owner, REGISTER_JIT, body, answers.jitConfig, deadline);
    },
    jitWaitMs: ({ name }, count) => client.waitMs(name, REGISTER_JIT.replace('{scope}', scopeOf(name).path), count),
    registrationToken: (owner, deadline) =>
      call(owner, 'POST {scope}/actions/runners/registration-token', {}, answers.registrationToken, deadline),
    listGroups: (owner, page, deadline) =>
      call(owner, 'GET {scope}/actions/runner-groups', { page }, groupPage, deadline),
    listGroupsOpenTo(repository, page, deadline) {
      const [name = '', visible_to_repository] = repository.split('/');
      return call({ name }, 'GET {scope}/actions/runner-groups', { page, visible_to_repository }, groupPage, deadline);
    },
  };
}

export function githubJobs(client: GitHubClient): JobPort {
  const call = scoped(client);
  return {
    get: ({ repository: name, id: job_id, installationId }, deadline) =>
      call({ name, installationId }, 'GET {scope}/actions/jobs/{job_id}', { job_id }, answers.jobIn(name), deadline),
    getRun: (name, run_id, deadline) =>
      call({ name }, 'GET {scope}/actions/runs/{run_id}', { run_id }, answers.run, deadline),
    getRepository: (name, deadline) => call({ name }, 'GET {scope}', {}, answers.repository, deadline),
    listRepositories: (name, page, deadline) =>
      call({ name }, 'GET /installation/repositories', { page }, repositoryPage, deadline),
    listRuns: (name, status, page, deadline) =>
      call({ name }, 'GET {scope}/actions/runs', { status, page, exclude_pull_requests: true }, runPage, deadline),
    listJobs: (name, run_id, page, deadline) =>
      call(
        { name },
        'GET {scope}/actions/runs/{run_id}/jobs',
        { run_id, page },
        answers.page('jobs', answers.jobIn(name)),
        deadline,
      ),
    remainingQuota: (account) => client.remainingQuota(account),
  };
}

export function githubApp(client: GitHubClient): AppPort {
  const webhookApp = async (deadline: Deadline) => (await client.apps(deadline))[0]!;
  return {
    async listAccounts(deadline) {
      const app = await webhookApp(deadline);
      const accounts = [];
      for (let page = 1, more = true; more; page++) {
        const parameters = { page, per_page: PAGE_SIZE };
        const { value } = await app.request(
          { route: 'GET /app/installations', parameters, answer: answers.installations },
          deadline,
        );
        more = value.length === PAGE_SIZE;
        for (const { id, account, suspended_at } of value) {
          if (!account?.login || suspended_at) continue;
          app.noteInstallation(account.login, id);
          accounts.push({ login: account.login, isOrganization: account.type === 'Organization', installationId: id });
        }
      }
      return accounts;
    },

    async listDeliveries(cursor, deadline) {
      const endpoint = {
        route: 'GET /app/hook/deliveries',
        parameters: { cursor, per_page: PAGE_SIZE },
        answer: answers.deliveries,
      };
      const { value, link = '' } = await (await webhookApp(deadline)).request(endpoint, deadline);
      const next = /<([^>]+)>;\s*rel="next"/.exec(link)?.[1];
      return { items: value, next: (next && new URL(next).searchParams.get('cursor')) || undefined };
    },

    async redeliver(delivery_id, deadline) {
      const route = 'POST /app/hook/deliveries/{delivery_id}/attempts';
      const app = await webhookApp(deadline);
      await app.request({ route, parameters: { delivery_id }, answer: answers.nothing, status: 202 }, deadline);
    },
  };
}
