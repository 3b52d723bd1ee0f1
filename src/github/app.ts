import { createAppAuth } from '@octokit/auth-app';
import type { Octokit } from '@octokit/rest';
import QuickLRU from 'quick-lru';
import * as v from 'valibot';
import { accountOf } from '../fleet/owner.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import { withTimeout } from '../runtime/retry.js';
import { signJwt, type Credentials } from './credentials.js';
import { readAnswer, scopeOf, type Endpoint } from './endpoint.js';
import { Lane } from './lane.js';

/** Longer than any invocation's last request takes. */
const RENEW_BEFORE_MS = 5 * MINUTE_MS;

export interface Connection {
  request: Octokit['request'];
  clock: Clock;
  pointsPerMinute: number;
}

/** An organisation or a repository, with the installation that a webhook named for it. */
export interface Scope {
  name: string;
  installationId?: number | undefined;
}

export interface Installation {
  id: number;
  lane: Lane;
  token?: { value: string; mintedAt: number; expiresAt: number; permissions: Record<string, string> };
}

/** One GitHub App: its JWT, its installations and their tokens. */
export class App {
  credentials: Credentials;
  readonly #connection: Connection;
  readonly #lane: Lane;
  readonly #installations = new QuickLRU<number, Installation>({ maxSize: 1000 });
  /** `verified`: GitHub said so. A stored or hinted id can be stale, or another account's. */
  readonly #byAccount = new QuickLRU<string, { id: number; verified: boolean }>({ maxSize: 1000 });
  readonly #underWay = new Map<string, Promise<unknown>>();

  constructor(connection: Connection, credentials: Credentials) {
    this.#connection = connection;
    this.credentials = credentials;
    this.#lane = new Lane(connection.clock, connection.pointsPerMinute);
  }

  /** The lowest quota of any installation. */
  get remainingQuota(): number | undefined {
    const quotas = [...this.#installations.values()].flatMap(({ lane }) => lane.remainingQuota ?? []);
    return quotas.length > 0 ? Math.min(...quotas) : undefined;
  }

  laneFor(name: string): Lane | undefined {
    const known = this.#byAccount.get(accountKey(name));
    return known && this.#installations.get(known.id)?.lane;
  }

  noteInstallation(account: string, id: number): void {
    this.#byAccount.set(accountKey(account), { id, verified: true });
  }

  /** A request as the App itself. */
  async request<T>(endpoint: Endpoint<T>, deadline: Deadline): Promise<{ value: T; link: string | undefined }> {
    const answer = await this.#lane.send(endpoint.route, deadline, (signal) => {
      const { jwt } = signJwt(this.credentials, this.#connection.clock.now());
      const options = { ...endpoint.parameters, headers: { authorization: `bearer ${jwt}` }, request: { signal } };
      return this.#connection.request(endpoint.route, options);
    });
    return { value: readAnswer(endpoint, answer), link: answer.headers.link };
  }

  /** The scope's installation, with a token that is good for a while. */
  async authenticate(scope: Scope, deadline: Deadline): Promise<Required<Installation>> {
    const known = this.#byAccount.get(accountKey(scope.name));
    const guess = known?.id ?? this.credentials.installationId ?? scope.installationId;
    const guessed = guess ? await attempt(this.#withToken(guess, deadline)) : undefined;
    if (failed(guessed)) {
      const worthLookingUp = known?.verified ? guessed.kind === 'not-found' : suggestsWrongInstallation(guessed);
      if (!worthLookingUp) refusedOn(scope)(guessed);
    } else if (guessed) {
      if (!this.#byAccount.has(accountKey(scope.name)))
        this.#byAccount.set(accountKey(scope.name), { id: guessed.id, verified: false });
      return guessed;
    }
    return this.#withToken(await this.#lookUp(scope, deadline), deadline).catch(refusedOn(scope));
  }

  /** The scope's installation id on GitHub's own word. `authenticate` uses it from then on. */
  async verifyInstallation(scope: Scope, deadline: Deadline): Promise<number> {
    const known = this.#byAccount.get(accountKey(scope.name));
    return known?.verified ? known.id : this.#lookUp(scope, deadline);
  }

  #lookUp(scope: Scope, deadline: Deadline): Promise<number> {
    return this.#once(scope.name, deadline, async () => {
      const { path, parameters } = scopeOf(scope.name);
      const endpoint = { route: `GET ${path}/installation`, parameters, answer: v.object({ id: v.number() }) };
      const { value } = await this.request(endpoint, deadline).catch(refusedOn(scope));
      this.noteInstallation(scope.name, value.id);
      return value.id;
    });
  }

  async #withToken(id: number, deadline: Deadline): Promise<Required<Installation>> {
    const { clock, pointsPerMinute } = this.#connection;
    const installation = this.#installations.get(id) ?? { id, lane: new Lane(clock, pointsPerMinute) };
    this.#installations.set(id, installation);
    if (!installation.token || installation.token.expiresAt - clock.now() < RENEW_BEFORE_MS) {
      installation.token = await this.#once(`#${id}`, deadline, () => this.#mint(id, deadline));
    }
    return installation as Required<Installation>;
  }

  async #mint(installationId: number, deadline: Deadline): Promise<Required<Installation>['token']> {
    const { request, clock } = this.#connection;
    const route = 'POST /app/installations/{installation_id}/access_tokens';
    const { token, expiresAt, permissions } = await this.#lane.send(route, deadline, (signal) =>
      createAppAuth({
        appId: this.credentials.appId,
        createJwt: async () => signJwt(this.credentials, clock.now()),
        request: request.defaults({ request: { signal } }),
      })({ type: 'installation', installationId }).catch((error: unknown) => {
        // The library trips over an answer that is not an object, which is no bug of ours.
        throw error instanceof TypeError ? new Failure('unavailable', `${route}: the answer holds no token`) : error;
      }),
    );
    if (!token) throw new Failure('unavailable', `${route}: the answer holds no token`);
    return { value: token, mintedAt: clock.now(), expiresAt: Date.parse(expiresAt) || 0, permissions };
  }

  /** Lets concurrent callers share one request, each waiting no longer than its own deadline. */
  #once<T>(key: string, deadline: Deadline, work: () => Promise<T>): Promise<T> {
    const underWay = this.#underWay.get(key) as Promise<T> | undefined;
    if (underWay) return withTimeout('GitHub authentication', deadline, () => underWay);
    const started = work().finally(() => this.#underWay.delete(key));
    this.#underWay.set(key, started);
    return started;
  }
}

const accountKey = (name: string) => accountOf(name).toLowerCase();

/** Another account's token gets 404 for what is private and 403 for what is public. */
export const suggestsWrongInstallation = ({ kind, code }: Failure): boolean =>
  kind === 'not-found' || (kind === 'denied' && code === '403');

/** Callers must not take a refusal to authenticate for GitHub's answer about a runner or a job. */
const refusedOn =
  (scope: Scope) =>
  (error: unknown): never => {
    if (!failed(error)) throw error;
    if (error.kind === 'not-found') {
      throw new Failure('denied', `the GitHub App is not installed on ${scope.name}, or it does not exist`);
    }
    throw error.kind === 'rejected' || error.kind === 'conflict' ? new Failure('denied', error.message) : error;
  };
