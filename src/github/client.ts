import type { Octokit } from '@octokit/rest';
import QuickLRU from 'quick-lru';
import { accountOf } from '../fleet/owner.js';
import type { ParameterPort } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import { rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { retry } from '../runtime/retry.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { App, suggestsWrongInstallation, type Connection, type Installation, type Scope } from './app.js';
import { readCredentials } from './credentials.js';
import { apiUrl, readAnswer, type Endpoint } from './endpoint.js';

/** Quotas this close count as equal, so that requests do not hop between Apps and lose their ETags. */
const QUOTA_STEP = 500;
const DENIAL_MEMORY_MS = 5 * MINUTE_MS;

/** Sends requests as an installation of whichever App is best placed to. */
export class GitHubClient {
  readonly #connection: Connection;
  readonly #loadApps: (deadline: Deadline) => Promise<App[]>;
  readonly #tieBreak: number;
  readonly #answers = new QuickLRU<string, { etag: string; value: unknown }>({ maxSize: 2000 });
  readonly #deniedAt = new QuickLRU<string, number>({ maxSize: 1000 });
  #apps: App[] = [];

  constructor(
    octokit: Octokit,
    parameters: ParameterPort,
    settings: GitHubSettings,
    runtime: { clock: Clock; random(): number },
  ) {
    const { clock } = runtime;
    const request = octokit.request.defaults({
      baseUrl: apiUrl(settings.ghesUrl),
      headers: { 'user-agent': settings.userAgent },
    });
    this.#connection = { request, clock, pointsPerMinute: settings.pointsPerMinute };
    this.#tieBreak = runtime.random();
    this.#loadApps = cached(clock, async (deadline) => {
      this.#apps = (await readCredentials(parameters, settings, deadline)).map((credentials) => {
        const known = this.#apps.find((app) => app.credentials.appId === credentials.appId);
        return known ? Object.assign(known, { credentials }) : new App(this.#connection, credentials);
      });
      return this.#apps;
    });
  }

  /** The first one owns the webhook. */
  apps(deadline: Deadline): Promise<App[]> {
    return this.#loadApps(deadline);
  }

  quotas(): { appId: string; remaining: number }[] {
    return this.#apps.flatMap(({ credentials, remainingQuota: remaining }) =>
      remaining === undefined ? [] : { appId: credentials.appId, remaining },
    );
  }

  remainingQuota(account: string): number | undefined {
    return this.#ranked(account)[0]?.laneFor(account)?.remainingQuota;
  }

  /** How long it will be until some App could send `count` requests to the route. */
  waitMs(name: string, route: string, count: number): number {
    const usable = this.#apps.filter((app) => !this.#wasDeniedLately(app, name));
    const waits = usable.map((app) => app.laneFor(name)?.waitMs(route, count) ?? 0);
    return waits.length > 0 ? Math.min(...waits) : 0;
  }

  async request<T>(scope: Scope, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    const [webhookApp] = await this.apps(deadline);
    const failures: Failure[] = [];
    const mustWait = (app: App) => Number((app.laneFor(scope.name)?.waitMs(endpoint.route, 1) ?? 0) > 0);
    for (const app of this.#ranked(scope.name).sort((a, b) => mustWait(a) - mustWait(b))) {
      const result = await attempt(
        this.#requestAs(app, app === webhookApp ? scope : { name: scope.name }, endpoint, deadline),
      );
      if (!failed(result)) return result;
      // Each App can be installed on its own selection of an account's repositories.
      const maybeUnseen = result.kind === 'not-found' && scope.name.includes('/');
      if (result.kind !== 'denied' && result.kind !== 'rate-limited' && !maybeUnseen) throw result;
      if (result.kind === 'denied') this.#deniedAt.set(denialKey(app, scope.name), this.#connection.clock.now());
      failures.push(result);
    }
    throw failures.find(({ kind }) => kind === 'not-found') ?? failures[0]!;
  }

  #wasDeniedLately(app: App, name: string): boolean {
    return this.#connection.clock.now() - (this.#deniedAt.get(denialKey(app, name)) ?? -Infinity) < DENIAL_MEMORY_MS;
  }

  #ranked(name: string): App[] {
    const score = (app: App) => {
      const lane = app.laneFor(name);
      if (this.#wasDeniedLately(app, name)) return -2;
      return lane?.isBlocked ? -1 : Math.floor((lane?.remainingQuota ?? Number.MAX_SAFE_INTEGER) / QUOTA_STEP);
    };
    return rotate(this.#apps, () => this.#tieBreak).sort((a, b) => score(b) - score(a));
  }

  /** A 401 can be a revoked token, or a new one that has not reached all of GitHub yet; so renew once, then wait. */
  #requestAs<T>(app: App, scope: Scope, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    const { clock } = this.#connection;
    let renewed = false;
    return retry(clock, deadline, { attempts: 3, when: ({ code }) => code === '401' && renewed }, async () => {
      // Such a route names no account, so a wrong installation would answer for its own and not be found out.
      if (endpoint.route.includes(' /installation/')) await app.verifyInstallation(scope, deadline);
      const installation = await app.authenticate(scope, deadline);
      const { token } = installation;
      const result = await attempt(this.#send(installation, endpoint, deadline));
      if (!failed(result)) return result;
      if (suggestsWrongInstallation(result) && (await app.verifyInstallation(scope, deadline)) !== installation.id) {
        return this.#send(await app.authenticate(scope, deadline), endpoint, deadline);
      }
      // A token keeps the rights that it was minted with, so a 403 also calls for a new one before long.
      if (result.code === '401' && !renewed) token.expiresAt = 0;
      else if (result.kind === 'denied' && clock.now() - token.mintedAt > MINUTE_MS) token.expiresAt = 0;
      renewed = true;
      throw result;
    });
  }

  async #send<T>({ id, lane, token }: Required<Installation>, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    const { route, parameters } = endpoint;
    const key = endpoint.cache ? JSON.stringify([id, route, parameters]) : undefined;
    const earlier = key === undefined ? undefined : this.#answers.get(key);
    const headers = { authorization: `token ${token.value}`, ...(earlier && { 'if-none-match': earlier.etag }) };
    const answer = await lane.send(route, deadline, (signal) =>
      this.#connection.request(route, { ...parameters, headers, request: { signal } }).catch(acceptNotModified),
    );
    if (earlier && answer.status === 304) return earlier.value as T;
    const value = readAnswer(endpoint, answer);
    if (key !== undefined && answer.headers.etag) this.#answers.set(key, { etag: answer.headers.etag, value });
    return value;
  }
}

const denialKey = (app: App, name: string) => `${app.credentials.appId} ${accountOf(name).toLowerCase()}`;

/** Octokit throws on a 304. */
function acceptNotModified(error: unknown) {
  const { response } = error as { response?: { status: number; headers: { etag?: string }; data: unknown } };
  if (response?.status === 304) return response;
  throw error;
}
