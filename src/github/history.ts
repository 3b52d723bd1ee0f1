// The requests with which an organisation's past jobs are read, as an App or with a personal token.
import { Octokit } from '@octokit/rest';
import * as v from 'valibot';
import { organization, repositoryNamed, type Owner } from '../fleet/owner.js';
import { PAGE_SIZE, type Page } from '../fleet/ports.js';
import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { toIsoTime } from '../runtime/iso-time.js';
import { SILENT_LOGGER } from '../runtime/runtime.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { page } from './responses.js';
import type { GitHubClient } from './client.js';
import { apiUrl, parseResponse, pathOf, type Endpoint } from './endpoint.js';
import { RateLimiter } from './rate-limiter.js';

/** Enough for a request to wait its turn under the per-minute limit, and to be retried. */
const TIME_FOR_A_REQUEST_MS = 3 * MINUTE_MS;

const text = v.nullish(v.string());
/** The fields that a replay uses. The steps, which are most of a job's size, are dropped. */
const pastJob = v.object({
  id: v.number(),
  run_id: v.number(),
  run_attempt: v.nullish(v.number()),
  workflow_name: text,
  name: text,
  status: text,
  conclusion: text,
  created_at: text,
  started_at: text,
  completed_at: text,
  runner_name: text,
  labels: v.nullish(v.array(v.string())),
  url: text,
});
const repositoryName = v.pipe(
  v.object({ full_name: v.string() }),
  v.transform((repository) => repository.full_name),
);
const runId = v.pipe(
  v.object({ id: v.number() }),
  v.transform((run) => run.id),
);
const quota = v.pipe(
  v.object({
    resources: v.object({ core: v.object({ limit: v.number(), remaining: v.number(), reset: v.number() }) }),
  }),
  v.transform(({ resources: { core } }) => ({ ...core, resetAt: core.reset * SECOND_MS })),
);

export type SavedJob = v.InferOutput<typeof pastJob>;

/** Both ends are included, and are whole seconds. */
export interface TimeRange {
  from: number;
  to: number;
}

export interface HistoryApi {
  listRepositories(page: number): Promise<string[]>;
  /** The ids of the runs that were created in the range. GitHub lists no more than the first 1,000. */
  listRuns(repository: string, created: TimeRange, page: number): Promise<Page<number>>;
  /** The jobs of all the run's attempts. */
  listJobs(repository: string, runId: number, page: number): Promise<Page<SavedJob>>;
  /** As the last answer gave it. GitHub Enterprise Server may have no quota. */
  remainingQuota(): number | undefined;
  /** This request does not count against the quota. */
  readQuota(): Promise<{ limit: number; remaining: number; resetAt: number }>;
}

type Send = <T>(owner: Owner, endpoint: Endpoint<T>) => Promise<T>;

/** Reads the repositories on which the App is installed. */
export function historyAsApp(client: GitHubClient, org: string, clock: Clock): HistoryApi {
  const send: Send = (owner, endpoint) => client.request(owner, endpoint, new Deadline(clock, TIME_FOR_A_REQUEST_MS));
  return {
    ...commonRequests(send, org),
    async listRepositories(pageNumber) {
      const { items } = await send(organization(org), {
        route: 'GET /installation/repositories',
        parameters: paging(pageNumber),
        schema: page('repositories', repositoryName),
      });
      return items;
    },
    remainingQuota: () => client.remainingQuota(org),
  };
}

/** Reads the organisation's repositories that the token can see. */
export function historyWithToken(
  token: string,
  settings: Pick<GitHubSettings, 'ghesUrl' | 'userAgent' | 'pointsPerMinute'>,
  org: string,
  clock: Clock,
): HistoryApi {
  const { ghesUrl, userAgent, pointsPerMinute } = settings;
  const octokit = new Octokit({ auth: token, baseUrl: apiUrl(ghesUrl), userAgent, log: SILENT_LOGGER });
  const limiter = new RateLimiter(clock, pointsPerMinute);
  const send: Send = async (_, endpoint) => {
    const response = await limiter.send(endpoint.route, new Deadline(clock, TIME_FOR_A_REQUEST_MS), (signal) =>
      octokit.request(endpoint.route, { ...endpoint.parameters, request: { signal } }),
    );
    return parseResponse(endpoint, response);
  };
  return {
    ...commonRequests(send, org),
    listRepositories: (pageNumber) =>
      send(organization(org), {
        route: 'GET /orgs/{org}/repos',
        // Oldest first, so that a repository that is created meanwhile does not shift the pages.
        parameters: { org, sort: 'created', direction: 'asc', ...paging(pageNumber) },
        schema: v.array(repositoryName),
      }),
    remainingQuota: () => limiter.remainingQuota,
  };
}

const paging = (pageNumber: number) => ({ page: pageNumber, per_page: PAGE_SIZE });

const toSearchTime = (ms: number) => toIsoTime(ms).replace(/\.\d+Z$/, 'Z');

function commonRequests(send: Send, org: string): Pick<HistoryApi, 'listRuns' | 'listJobs' | 'readQuota'> {
  return {
    listRuns: (repository, { from, to }, pageNumber) =>
      send(repositoryNamed(repository), {
        route: 'GET /repos/{owner}/{repo}/actions/runs',
        parameters: {
          ...pathOf(repositoryNamed(repository)).parameters,
          created: `${toSearchTime(from)}..${toSearchTime(to)}`,
          exclude_pull_requests: true,
          ...paging(pageNumber),
        },
        schema: page('workflow_runs', runId),
      }),
    listJobs: (repository, run_id, pageNumber) =>
      send(repositoryNamed(repository), {
        route: 'GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs',
        parameters: {
          ...pathOf(repositoryNamed(repository)).parameters,
          run_id,
          filter: 'all',
          ...paging(pageNumber),
        },
        schema: page('jobs', pastJob),
      }),
    readQuota: () => send(organization(org), { route: 'GET /rate_limit', schema: quota }),
  };
}
