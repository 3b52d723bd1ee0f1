import type { Octokit } from '@octokit/rest';
import type { Owner } from '../fleet/owner.js';
import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { apiUrl, parseResponse, type Endpoint, type GitHubApi, type GitHubResponse } from './endpoint.js';
import { acceptNotModified, EtagCache } from './etag-cache.js';
import { callStub, type OctokitStub } from './octokit-stub.js';
import { RateLimiter } from './rate-limiter.js';

export type ConnectionSettings = Pick<GitHubSettings, 'ghesUrl' | 'pointsPerMinute'>;

const isRealOctokit = (octokit: OctokitStub): octokit is Octokit =>
  typeof (octokit as Partial<Octokit>).request?.defaults === 'function';

/** Returns whether this is a real Octokit without credentials, which leaves us to authenticate as the App in the settings. */
export async function needsAppCredentials(octokit: OctokitStub): Promise<boolean> {
  if (!isRealOctokit(octokit)) return false;
  if (typeof octokit.auth !== 'function') return true;
  try {
    return ((await octokit.auth()) as { type?: string }).type === 'unauthenticated';
  } catch {
    // Strategies such as `createAppAuth` refuse a call without options. Only an Octokit with credentials has one.
    return false;
  }
}

/** Sends requests through an Octokit that has credentials of its own, or through a stub of one. */
export class AuthenticatedClient implements GitHubApi {
  readonly #octokit: OctokitStub;
  readonly #baseUrl: string | undefined;
  readonly #limiter: RateLimiter;
  readonly #etags = new EtagCache();

  constructor(octokit: OctokitStub, { ghesUrl, pointsPerMinute }: ConnectionSettings, clock: Clock) {
    this.#octokit = octokit;
    this.#baseUrl = ghesUrl && apiUrl(ghesUrl);
    this.#limiter = new RateLimiter(clock, pointsPerMinute);
  }

  request<T>(_: Owner, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    return this.#etags.read('octokit', endpoint, (headers) => this.#send(endpoint, headers, deadline));
  }

  /** This succeeds only if the Octokit can sign as the App, as it does with the `createAppAuth` strategy. */
  async requestAsApp<T>(endpoint: Endpoint<T>, deadline: Deadline): Promise<{ value: T; link: string | undefined }> {
    const response = await this.#send(endpoint, {}, deadline);
    return { value: parseResponse(endpoint, response), link: response.headers.link };
  }

  /** The Octokit has its installation already. */
  noteInstallation(): void {}

  waitMs(_: string, route: string): number {
    return this.#limiter.waitMs(route);
  }

  appCount(): number {
    return 1;
  }

  remainingQuota(): number | undefined {
    return this.#limiter.remainingQuota;
  }

  /** The quota metrics are published by App id, which we do not know here. */
  quotas(): [] {
    return [];
  }

  #send(endpoint: Endpoint<unknown>, headers: Record<string, string>, deadline: Deadline): Promise<GitHubResponse> {
    const { route, parameters } = endpoint;
    const octokit = this.#octokit;
    return this.#limiter.send(route, deadline, (signal) => {
      if (!isRealOctokit(octokit)) return callStub(octokit, endpoint);
      const options = { ...parameters, ...(this.#baseUrl && { baseUrl: this.#baseUrl }), headers, request: { signal } };
      return octokit.request(route, options).catch(acceptNotModified);
    });
  }
}
