import * as v from 'valibot';
import type { Owner } from '../fleet/owner.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure } from '../runtime/failure.js';

export type ResponseSchema<T> = v.GenericSchema<unknown, T>;
export type ResponseHeaders = Record<string, string | number | undefined>;

export interface GitHubResponse {
  status: number;
  headers: ResponseHeaders & { etag?: string; link?: string };
  data: unknown;
}

/** A request to GitHub, and how to read its response. */
export interface Endpoint<T> {
  /** The method and the path, such as `GET /orgs/{org}/actions/runners`. */
  route: string;
  parameters?: Record<string, unknown>;
  schema: ResponseSchema<T>;
  /** Set this when the response has no body, because then only the status tells it from a proxy's error page. */
  expectedStatus?: number;
  /** Whether to cache the response and repeat the request with its ETag. A 304 does not use up the hourly quota. */
  useEtag?: boolean;
}

/** What the ports need from a client, however it authenticates. */
export interface GitHubApi {
  request<T>(owner: Owner, endpoint: Endpoint<T>, deadline: Deadline): Promise<T>;
  /** Sends a request as the App that owns the webhook. `link` is the response's header of that name. */
  requestAsApp<T>(endpoint: Endpoint<T>, deadline: Deadline): Promise<{ value: T; link: string | undefined }>;
  /** Takes note of the installation that a webhook named for the account. It may be wrong. */
  noteInstallation(account: string, id: number): void;
  /** Returns how long it will be until the rate limits allow a request to the route. */
  waitMs(ownerName: string, route: string): number;
  /** How many Apps share the requests for this organisation or repository. */
  appCount(ownerName: string): number;
  /** Returns the requests left in the account's hourly quota, as of the last response. */
  remainingQuota(account: string): number | undefined;
  /** Returns the requests left to each App, and to the classic token, once it has made one. */
  quotas(): { appId: string; remaining: number }[];
}

/** Returns the part of a route that names an owner, with its parameters. */
export function pathOf({ type, name }: Owner): { path: string; parameters: Record<string, string> } {
  const [first = '', second = ''] = name.split('/');
  if (type === 'Enterprise') return { path: '/enterprises/{enterprise}', parameters: { enterprise: second } };
  return type === 'Repo'
    ? { path: '/repos/{owner}/{repo}', parameters: { owner: first, repo: second } }
    : { path: '/orgs/{org}', parameters: { org: first } };
}

/** Checks a response, so that a proxy's error page or a truncated body is never taken for an empty list. */
export function parseResponse<T>({ route, schema, expectedStatus }: Endpoint<T>, { status, data }: GitHubResponse): T {
  if (expectedStatus !== undefined && status !== expectedStatus) {
    throw new Failure('unavailable', `${route}: expected status ${expectedStatus}, got ${status}`);
  }
  const parsed = v.safeParse(schema, data, { abortEarly: true });
  if (parsed.success) return parsed.output;
  // The message names the field but not its value, which could be a secret.
  const field = v.getDotPath(parsed.issues[0]) ?? 'the top level';
  throw new Failure('unavailable', `${route}: unexpected answer at ${field}`);
}

export function apiUrl(ghesUrl: string | undefined): string {
  const url = new URL(ghesUrl ?? 'https://github.com');
  const hasApiHost = url.hostname === 'github.com' || url.hostname.endsWith('.ghe.com');
  return hasApiHost ? `https://api.${url.host}` : `${ghesUrl}/api/v3`;
}
