import { createAppAuth } from '@octokit/auth-app';
import type { Octokit } from '@octokit/rest';
import QuickLRU from 'quick-lru';
import * as v from 'valibot';
import { accountKey, type Owner } from '../fleet/owner.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import { withTimeout } from '../runtime/retry.js';
import type { Credentials } from './credentials.js';
import { parseResponse, pathOf, type Endpoint } from './endpoint.js';
import { signJwt } from './jwt.js';
import { RateLimiter } from './rate-limiter.js';

/** A token is renewed this long before it expires, so that it cannot expire during a request. */
const RENEW_BEFORE_MS = 5 * MINUTE_MS;

export interface Connection {
  request: Octokit['request'];
  clock: Clock;
  pointsPerMinute: number;
}

interface Token {
  value: string;
  createdAt: number;
  expiresAt: number;
  permissions: Record<string, string>;
}

interface Installation {
  id: number;
  limiter: RateLimiter;
  token?: Token;
}

type AuthenticatedInstallation = Required<Installation>;

/** One GitHub App, with its installations and their tokens. */
export class App {
  credentials: Credentials;
  readonly #connection: Connection;
  readonly #limiter: RateLimiter;
  readonly #installations = new QuickLRU<number, Installation>({ maxSize: 1000 });
  /** An id is `verified` if GitHub gave it for this account. One from SSM or a webhook can be stale or another account's. */
  readonly #installationIds = new QuickLRU<string, { id: number; verified: boolean }>({ maxSize: 1000 });
  readonly #pendingRequests = new Map<string, Promise<unknown>>();

  constructor(connection: Connection, credentials: Credentials) {
    this.#connection = connection;
    this.credentials = credentials;
    this.#limiter = new RateLimiter(connection.clock, connection.pointsPerMinute);
  }

  /** The lowest remaining quota among the installations. */
  get remainingQuota(): number | undefined {
    const quotas = [...this.#installations.values()].flatMap(({ limiter }) => limiter.remainingQuota ?? []);
    return quotas.length > 0 ? Math.min(...quotas) : undefined;
  }

  /** Returns the rate limiter of the installation for an organisation or repository, if that has been used yet. */
  limiterFor(ownerName: string): RateLimiter | undefined {
    const known = this.#installationIds.get(accountKey(ownerName));
    return known && this.#installations.get(known.id)?.limiter;
  }

  /** Records an installation id that GitHub itself gave for the account. */
  rememberInstallation(account: string, id: number): void {
    this.#installationIds.set(accountKey(account), { id, verified: true });
  }

  /** Sends a request as the App itself, and not as one of its installations. */
  async request<T>(endpoint: Endpoint<T>, deadline: Deadline): Promise<{ value: T; link: string | undefined }> {
    const response = await this.#limiter.send(endpoint.route, deadline, (signal) => {
      const { jwt } = signJwt(this.credentials, this.#connection.clock.now());
      const options = { ...endpoint.parameters, headers: { authorization: `bearer ${jwt}` }, request: { signal } };
      return this.#connection.request(endpoint.route, options);
    });
    return { value: parseResponse(endpoint, response), link: response.headers.link };
  }

  /** Returns the owner's installation with a valid token. To save a request, it first tries an id that it has, or `hint`. */
  async authenticate(owner: Owner, deadline: Deadline, hint?: number): Promise<AuthenticatedInstallation> {
    const account = accountKey(owner.name);
    const known = this.#installationIds.get(account);
    const likelyId = known?.id ?? this.credentials.installationId ?? hint;
    if (likelyId) {
      const result = await attempt(this.#withToken(likelyId, deadline));
      if (!failed(result)) {
        if (!this.#installationIds.has(account)) this.#installationIds.set(account, { id: likelyId, verified: false });
        return result;
      }
      const idMayBeWrong = known?.verified ? result.kind === 'not-found' : suggestsWrongInstallation(result);
      if (!idMayBeWrong) throw asAuthenticationError(owner, result);
    }
    const id = await this.#lookUpInstallation(owner, deadline);
    return this.#withToken(id, deadline).catch((error: unknown) => {
      throw asAuthenticationError(owner, error);
    });
  }

  /** Returns the installation id that GitHub gives for the owner. `authenticate` uses that id from then on. */
  async verifyInstallation(owner: Owner, deadline: Deadline): Promise<number> {
    const known = this.#installationIds.get(accountKey(owner.name));
    return known?.verified ? known.id : this.#lookUpInstallation(owner, deadline);
  }

  #lookUpInstallation(owner: Owner, deadline: Deadline): Promise<number> {
    return this.#deduplicate(owner.name, deadline, async () => {
      const { path, parameters } = pathOf(owner);
      const endpoint = { route: `GET ${path}/installation`, parameters, schema: v.object({ id: v.number() }) };
      const { value } = await this.request(endpoint, deadline).catch((error: unknown) => {
        throw asAuthenticationError(owner, error);
      });
      this.rememberInstallation(owner.name, value.id);
      return value.id;
    });
  }

  async #withToken(id: number, deadline: Deadline): Promise<AuthenticatedInstallation> {
    const { clock, pointsPerMinute } = this.#connection;
    const installation = this.#installations.get(id) ?? { id, limiter: new RateLimiter(clock, pointsPerMinute) };
    this.#installations.set(id, installation);
    if (!installation.token || installation.token.expiresAt - clock.now() < RENEW_BEFORE_MS) {
      installation.token = await this.#deduplicate(`#${id}`, deadline, () => this.#createToken(id, deadline));
    }
    return installation as AuthenticatedInstallation;
  }

  async #createToken(installationId: number, deadline: Deadline): Promise<Token> {
    const { request, clock } = this.#connection;
    const route = 'POST /app/installations/{installation_id}/access_tokens';
    const noToken = () => new Failure('unavailable', `${route}: the answer holds no token`);
    const { token, expiresAt, permissions } = await this.#limiter.send(route, deadline, (signal) =>
      createAppAuth({
        appId: this.credentials.appId,
        createJwt: async () => signJwt(this.credentials, clock.now()),
        request: request.defaults({ request: { signal } }),
      })({ type: 'installation', installationId }).catch((error: unknown) => {
        // The library throws a TypeError when the body is not an object. That is a bad response and not a bug.
        throw error instanceof TypeError ? noToken() : error;
      }),
    );
    if (!token) throw noToken();
    return { value: token, createdAt: clock.now(), expiresAt: Date.parse(expiresAt) || 0, permissions };
  }

  /** Lets concurrent callers share one request. Each waits no longer than its own deadline. */
  #deduplicate<T>(key: string, deadline: Deadline, request: () => Promise<T>): Promise<T> {
    const pending = this.#pendingRequests.get(key) as Promise<T> | undefined;
    if (pending) return withTimeout('GitHub authentication', deadline, () => pending);
    const started = request().finally(() => this.#pendingRequests.delete(key));
    this.#pendingRequests.set(key, started);
    return started;
  }
}

/** GitHub answers a token of the wrong account with 404 for a private resource, and with 403 for a public one. */
export const suggestsWrongInstallation = ({ kind, code }: Failure): boolean =>
  kind === 'not-found' || (kind === 'denied' && code === '403');

/** Makes a refusal to authenticate `denied`, so that no caller takes it to mean that a runner is gone or is busy. */
function asAuthenticationError(owner: Owner, error: unknown): unknown {
  if (!failed(error)) return error;
  if (error.kind === 'not-found') {
    return new Failure('denied', `the GitHub App is not installed on ${owner.name}, or it does not exist`);
  }
  return error.kind === 'rejected' || error.kind === 'conflict' ? new Failure('denied', error.message) : error;
}
