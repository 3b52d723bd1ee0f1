// Lets a plain object stand in for Octokit in a user's tests.
import { PAGE_SIZE } from '../fleet/ports.js';
import { messageOf } from '../runtime/failure.js';
import type { Endpoint, GitHubResponse } from './endpoint.js';
import { responseOf } from './errors.js';

type StubFunction = (...args: never[]) => unknown;

/** Named methods, grouped as in Octokit. */
interface MethodGroups {
  actions?: object;
  apps?: object;
  repos?: object;
}

/** Any part of Octokit: `request`, `paginate`, or named methods with or without `rest` before them. */
export interface OctokitStub extends MethodGroups {
  request?: StubFunction;
  paginate?: StubFunction;
  rest?: MethodGroups;
}

interface NamedMethod {
  name: `${keyof MethodGroups}.${string}`;
  /** The field of the response's body that holds a list with a `total_count`. */
  list?: string;
}

/** Octokit's method for each route. It has none for runner groups. */
export const METHODS: Record<string, NamedMethod> = {
  'GET /orgs/{org}/actions/runners': { name: 'actions.listSelfHostedRunnersForOrg', list: 'runners' },
  'GET /repos/{owner}/{repo}/actions/runners': { name: 'actions.listSelfHostedRunnersForRepo', list: 'runners' },
  'GET /orgs/{org}/actions/runners/{runner_id}': { name: 'actions.getSelfHostedRunnerForOrg' },
  'GET /repos/{owner}/{repo}/actions/runners/{runner_id}': { name: 'actions.getSelfHostedRunnerForRepo' },
  'DELETE /orgs/{org}/actions/runners/{runner_id}': { name: 'actions.deleteSelfHostedRunnerFromOrg' },
  'DELETE /repos/{owner}/{repo}/actions/runners/{runner_id}': { name: 'actions.deleteSelfHostedRunnerFromRepo' },
  'POST /orgs/{org}/actions/runners/generate-jitconfig': { name: 'actions.generateRunnerJitconfigForOrg' },
  'POST /repos/{owner}/{repo}/actions/runners/generate-jitconfig': { name: 'actions.generateRunnerJitconfigForRepo' },
  'POST /orgs/{org}/actions/runners/registration-token': { name: 'actions.createRegistrationTokenForOrg' },
  'POST /repos/{owner}/{repo}/actions/runners/registration-token': { name: 'actions.createRegistrationTokenForRepo' },
  'GET /repos/{owner}/{repo}/actions/jobs/{job_id}': { name: 'actions.getJobForWorkflowRun' },
  'GET /repos/{owner}/{repo}/actions/runs': { name: 'actions.listWorkflowRunsForRepo', list: 'workflow_runs' },
  'GET /repos/{owner}/{repo}/actions/runs/{run_id}': { name: 'actions.getWorkflowRun' },
  'GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs': { name: 'actions.listJobsForWorkflowRun', list: 'jobs' },
  'GET /repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs': {
    name: 'actions.listWorkflowRuns',
    list: 'workflow_runs',
  },
  'POST /repos/{owner}/{repo}/actions/jobs/{job_id}/rerun': { name: 'actions.reRunJobForWorkflowRun' },
  'POST /repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs': { name: 'actions.reRunWorkflowFailedJobs' },
  'GET /repos/{owner}/{repo}': { name: 'repos.get' },
  'GET /orgs/{org}/repos': { name: 'repos.listForOrg' },
  'GET /installation/repositories': { name: 'apps.listReposAccessibleToInstallation', list: 'repositories' },
  'GET /app/hook/deliveries': { name: 'apps.listWebhookDeliveries' },
  'POST /app/hook/deliveries/{delivery_id}/attempts': { name: 'apps.redeliverWebhookDelivery' },
};

const RUNNER_GROUPS = 'GET /orgs/{org}/actions/runner-groups';
/** This is the answer for a stub that has only named methods. */
const ONLY_DEFAULT_GROUP = { runner_groups: [{ id: 1, name: 'Default', default: true }] };

const listFieldOf = (route: string) => (route === RUNNER_GROUPS ? 'runner_groups' : METHODS[route]?.list);

type Callable = (...args: unknown[]) => unknown;

/** Calls the stub as Octokit would be called, and fills in what a stub may leave out of its response. */
export async function callStub(stub: OctokitStub, endpoint: Endpoint<unknown>): Promise<GitHubResponse> {
  const { expectedStatus = 200 } = endpoint;
  const result = await invoke(stub, endpoint).catch((error: unknown) => {
    const { status = responseOf(error)?.status } = error as { status?: number };
    throw status ? httpError(messageOf(error), status, responseOf(error)?.headers) : error;
  });
  const { status = expectedStatus, headers = {}, data } = result ?? {};
  if (status >= 400) throw httpError('from the stub', status, headers);
  return { status, headers, data: asPage(endpoint, data) };
}

/** Uses the named method if the stub has it, and otherwise `request`. A list can also come from `paginate`. */
async function invoke(stub: OctokitStub, endpoint: Endpoint<unknown>): Promise<Partial<GitHubResponse> | undefined> {
  const { route, parameters = {} } = endpoint;
  const { request, paginate } = stub as { request?: Callable; paginate?: Callable };
  const { group, method } = findMethod(stub, route);
  const listField = listFieldOf(route);
  if (!method && !request && !(listField && paginate)) {
    if (route === RUNNER_GROUPS) return { data: ONLY_DEFAULT_GROUP };
    throw missingMethod(route);
  }

  const response = await (method ? method.call(group, parameters) : request?.call(stub, route, parameters));
  if (response !== undefined || !listField || !paginate) return response as Partial<GitHubResponse> | undefined;
  return { data: { [listField]: await paginate.call(stub, method ?? route, { ...parameters, page: 1 }) } };
}

/** A stub may return a whole list, whatever page or name it is asked for. This cuts out what GitHub would have returned. */
function asPage({ route, parameters = {} }: Endpoint<unknown>, data: unknown): unknown {
  const listField = listFieldOf(route) ?? '';
  const list = (data as Record<string, unknown> | undefined)?.[listField];
  if (!Array.isArray(list)) return data;
  const { page = 1, name } = parameters as { page?: number; name?: string };
  const matches = name ? list.filter((item: { name?: string }) => item.name === name) : list;
  const items = matches.length > PAGE_SIZE ? matches.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE) : matches;
  return { total_count: matches.length, ...(data as object), [listField]: items };
}

function findMethod(stub: OctokitStub, route: string): { group?: object; method?: Callable } {
  const [groupName, methodName] = (METHODS[route]?.name.split('.') ?? []) as [keyof MethodGroups, string];
  const groups = [stub.rest?.[groupName], stub[groupName]] as (Record<string, Callable> | undefined)[];
  const group = groups.find((candidate) => typeof candidate?.[methodName] === 'function');
  return { group, method: group?.[methodName] };
}

/** This is a TypeError so that it fails the invocation. A `Failure` would pass for an outage of GitHub. */
function missingMethod(route: string): TypeError {
  const name = METHODS[route]?.name;
  return new TypeError(`The Octokit stub needs ${name ? `rest.${name} or request` : 'request'}, to answer ${route}`);
}

const httpError = (message: string, status: number, headers: GitHubResponse['headers'] = {}) =>
  Object.assign(new Error(message), { response: { status, headers } });
