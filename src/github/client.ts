import type { Octokit } from '@octokit/rest';
import QuickLRU from 'quick-lru';
import { accountKey, isEnterpriseName, type Enterprise, type Owner } from '../fleet/owner.js';
import type { ParameterPort } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import { rotate } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { retry } from '../runtime/retry.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { App, suggestsWrongInstallation, type Connection } from './app.js';
import { ClassicToken, TOKEN_ID, tokenDetailsIn, type Bearer, type TokenDetails } from './classic-token.js';
import { readCredentials } from './credentials.js';
import { apiUrl, pathOf, type Endpoint, type GitHubApi } from './endpoint.js';
import { responseOf } from './errors.js';
import { acceptNotModified, EtagCache } from './etag-cache.js';

/** Quotas are compared in steps of this size, so that requests do not keep switching Apps and losing their ETags. */
const QUOTA_STEP = 500;
/** An App that was denied access to an account is tried last there for this long. */
const REMEMBER_DENIAL_MS = 5 * MINUTE_MS;

/**
 * Finds the credentials that reach an owner. An enterprise is reached with the classic token, and any other owner through
 * the App that has the most quota left.
 */
export class GitHubClient implements GitHubApi {
  readonly #connection: Connection;
  readonly #loadApps: (deadline: Deadline) => Promise<App[]>;
  /** This is random, so that containers spread over Apps whose quotas are equal. */
  readonly #tieBreak: number;
  readonly #etags = new EtagCache();
  readonly #deniedAt = new QuickLRU<string, number>({ maxSize: 1000 });
  readonly #token: ClassicToken;
  /** By account. They are kept here because they can come before the Apps have been read. */
  readonly #hints = new QuickLRU<string, number>({ maxSize: 1000 });
  #apps: App[] = [];

  constructor(
    octokit: Pick<Octokit, 'request'>,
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
    this.#token = new ClassicToken(this.#connection, parameters, settings.tokenParameter);
    this.#loadApps = cached(clock, async (deadline) => {
      this.#apps = (await readCredentials(parameters, settings, deadline)).map((credentials) => {
        // An App that is already known keeps its tokens and rate limits when its key is read again.
        const known = this.#apps.find((app) => app.credentials.appId === credentials.appId);
        return known ? Object.assign(known, { credentials }) : new App(this.#connection, credentials);
      });
      return this.#apps;
    });
  }

  /** Returns the Apps in the order of the settings. The first one owns the webhook. */
  apps(deadline: Deadline): Promise<App[]> {
    return this.#loadApps(deadline);
  }

  quotas(): { appId: string; remaining: number }[] {
    return [
      ...this.#apps.map((app) => ({ appId: app.credentials.appId, remaining: app.remainingQuota })),
      { appId: TOKEN_ID, remaining: this.#token.limiter?.remainingQuota },
    ].flatMap(({ appId, remaining }) => (remaining === undefined ? [] : { appId, remaining }));
  }

  noteInstallation(account: string, id: number): void {
    this.#hints.set(accountKey(account), id);
  }

  remainingQuota(account: string): number | undefined {
    if (isEnterpriseName(account)) return this.#token.limiter?.remainingQuota;
    return this.#appsByPreference(account)[0]?.limiterFor(account)?.remainingQuota;
  }

  waitMs(ownerName: string, route: string): number {
    if (isEnterpriseName(ownerName)) return this.#token.limiter?.waitMs(route) ?? 0;
    const waits = this.#usableApps(ownerName).map((app) => app.limiterFor(ownerName)?.waitMs(route) ?? 0);
    return waits.length > 0 ? Math.min(...waits) : 0;
  }

  appCount(ownerName: string): number {
    return isEnterpriseName(ownerName) ? 1 : Math.max(1, this.#usableApps(ownerName).length);
  }

  async requestAsApp<T>(endpoint: Endpoint<T>, deadline: Deadline): Promise<{ value: T; link: string | undefined }> {
    const [webhookApp] = await this.apps(deadline);
    return webhookApp!.request(endpoint, deadline);
  }

  request<T>(owner: Owner, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    return owner.type === 'Enterprise'
      ? this.#token.use((bearer) => this.#send(bearer, endpoint, deadline), deadline)
      : this.#requestThroughApps(owner, endpoint, deadline);
  }

  /** What GitHub says of the classic token, which it does even when it refuses the request. */
  async describeToken(owner: Enterprise, deadline: Deadline): Promise<TokenDetails> {
    const { path, parameters } = pathOf(owner);
    const route = `GET ${path}/actions/runners`;
    const send = ({ limiter, token }: Bearer) =>
      limiter.send(route, deadline, (signal) => {
        const options = { ...parameters, headers: { authorization: `token ${token.value}` }, request: { signal } };
        return this.#connection
          .request(route, options)
          .catch((error: unknown) => responseOf(error) ?? Promise.reject(error));
      });
    return tokenDetailsIn((await this.#token.use(send, deadline)).headers);
  }

  /** Tries each App in turn, until one succeeds or fails in a way that another App would too. */
  async #requestThroughApps<T>(owner: Owner, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    const [webhookApp] = await this.apps(deadline);
    const failures: Failure[] = [];
    const unanswered = () => failures.find(({ inDoubt }) => inDoubt);
    const mustWait = (app: App) => Number((app.limiterFor(owner.name)?.waitMs(endpoint.route) ?? 0) > 0);
    for (const app of this.#appsByPreference(owner.name).sort((a, b) => mustWait(a) - mustWait(b))) {
      // The installation id in a webhook is valid only for the App that owns the webhook.
      const hint = app === webhookApp ? this.#hints.get(accountKey(owner.name)) : undefined;
      const result = await attempt(this.#requestAsInstallation(app, owner, hint, endpoint, deadline));
      if (!failed(result)) return result;
      // Each App can be installed on different repositories of an account, so another App might see this one.
      const mayBeHidden = result.kind === 'not-found' && owner.type === 'Repo';
      if (result.kind !== 'denied' && result.kind !== 'rate-limited' && !mayBeHidden) throw result.after(unanswered());
      if (result.kind === 'denied') this.#deniedAt.set(denialKey(app, owner.name), this.#connection.clock.now());
      failures.push(result);
    }
    throw (failures.find(({ kind }) => kind === 'not-found') ?? failures[0]!).after(unanswered());
  }

  #usableApps(ownerName: string): App[] {
    return this.#apps.filter((app) => !this.#wasRecentlyDenied(app, ownerName));
  }

  #wasRecentlyDenied(app: App, ownerName: string): boolean {
    const deniedAt = this.#deniedAt.get(denialKey(app, ownerName)) ?? -Infinity;
    return this.#connection.clock.now() - deniedAt < REMEMBER_DENIAL_MS;
  }

  /** Sorts the Apps by their remaining quota. Those that are rate limited follow, and those that were denied come last. */
  #appsByPreference(ownerName: string): App[] {
    const score = (app: App) => {
      const limiter = app.limiterFor(ownerName);
      if (this.#wasRecentlyDenied(app, ownerName)) return -2;
      return limiter?.isBlocked ? -1 : Math.floor((limiter?.remainingQuota ?? Number.MAX_SAFE_INTEGER) / QUOTA_STEP);
    };
    return rotate(this.#apps, () => this.#tieBreak).sort((a, b) => score(b) - score(a));
  }

  /**
   * A 401 means either that the token was revoked, or that it is too new to have reached all of GitHub's servers.
   * So the first 401 renews the token, and a later one only waits and tries again.
   */
  #requestAsInstallation<T>(
    app: App,
    owner: Owner,
    hint: number | undefined,
    endpoint: Endpoint<T>,
    deadline: Deadline,
  ): Promise<T> {
    const { clock } = this.#connection;
    let hasFailed = false;
    return retry(clock, deadline, { attempts: 3, when: ({ code }) => code === '401' && hasFailed }, async () => {
      // These routes name no account. With a wrong installation id they would succeed, and return another account's data.
      if (endpoint.route.includes(' /installation/')) await app.verifyInstallation(owner, deadline);
      const installation = await app.authenticate(owner, deadline, hint);
      const { token } = installation;
      const result = await attempt(this.#send(installation, endpoint, deadline));
      if (!failed(result)) return result;
      if (suggestsWrongInstallation(result) && (await app.verifyInstallation(owner, deadline)) !== installation.id) {
        const again = await attempt(this.#send(await app.authenticate(owner, deadline), endpoint, deadline));
        if (failed(again)) throw again.after(result);
        return again;
      }
      const mayBeRevoked = result.code === '401' && !hasFailed;
      // A token keeps the permissions that it was created with, so only a new one can use a permission granted since.
      const mayBeOutdated = result.kind === 'denied' && clock.now() - token.createdAt > MINUTE_MS;
      if (mayBeRevoked || mayBeOutdated) token.expiresAt = 0;
      hasFailed = true;
      throw result;
    });
  }

  #send<T>({ id, limiter, token }: Bearer, endpoint: Endpoint<T>, deadline: Deadline): Promise<T> {
    const { route, parameters } = endpoint;
    return this.#etags.read(id, endpoint, (conditionalHeaders) => {
      const headers = { authorization: `token ${token.value}`, ...conditionalHeaders };
      return limiter.send(route, deadline, (signal) =>
        this.#connection.request(route, { ...parameters, headers, request: { signal } }).catch(acceptNotModified),
      );
    });
  }
}

const denialKey = (app: App, ownerName: string) => `${app.credentials.appId} ${accountKey(ownerName)}`;
