// Requests to GitHub's scale-set service. It is not part of the REST API: it has its own address, tokens and errors.
import * as v from 'valibot';
import { ownerKey, type Owner } from '../fleet/owner.js';
import type { RunnerPort } from '../fleet/ports.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure, messageOf } from '../runtime/failure.js';
import { isTransient, retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { apiUrl, parseResponse, type GitHubResponse, type ResponseSchema } from './endpoint.js';
import { classify } from './errors.js';
import * as responses from './scale-set-responses.js';

export const API_VERSION = '6.0-preview';
const RENEW_BEFORE_EXPIRY_MS = MINUTE_MS;

/** A registration token is refused until it has reached all of GitHub's servers. */
const UNTIL_ACCEPTED: RetryPolicy = {
  attempts: 4,
  when: (failure) => isTransient(failure) || failure.kind === 'denied',
};

export interface Request {
  /** For messages, since the address can hold a secret. */
  what: string;
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  url: URL | string;
  authorization: string;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface Call<T> extends Pick<Request, 'method' | 'body'> {
  /** Under the service's `_apis`. */
  path: string;
  query?: Record<string, string>;
  schema: ResponseSchema<T>;
}

type AdminToken = v.InferOutput<typeof responses.adminToken>;

const exception = v.object({ typeName: v.string(), message: v.string() });

export class ScaleSetService {
  readonly #runners: Pick<RunnerPort, 'registrationToken'>;
  readonly #settings: Pick<GitHubSettings, 'ghesUrl' | 'userAgent'>;
  readonly #clock: Clock;
  /** By owner key. Only answers are shared, so that one set's hung request holds up no other set. */
  readonly #adminTokens = new Map<string, AdminToken>();

  constructor(
    runners: Pick<RunnerPort, 'registrationToken'>,
    settings: Pick<GitHubSettings, 'ghesUrl' | 'userAgent'>,
    clock: Clock,
  ) {
    this.#runners = runners;
    this.#settings = settings;
    this.#clock = clock;
  }

  /** Makes a call with the owner's admin token, or with a session's `queueToken`. Only a read is repeated. */
  call<T>(owner: Owner, call: Call<T>, deadline: Deadline, queueToken?: string): Promise<T> {
    const { method, path, query, body, schema } = call;
    const what = `${method} ${path}`;
    const isRevoked = ({ code }: Failure) => code === '401' && queueToken === undefined;
    const when: RetryPolicy['when'] = (failure, tries) =>
      isRevoked(failure) ? tries === 1 : method === 'GET' && isTransient(failure);

    return retry(this.#clock, deadline, { attempts: 3, when }, async () => {
      const { url: base, token } = await this.#adminTokenFor(owner, deadline);
      const url = new URL(base);
      url.pathname = `${url.pathname.replace(/\/$/, '')}/_apis/${path}`;
      for (const [name, value] of Object.entries({ ...query, 'api-version': API_VERSION }))
        url.searchParams.set(name, value);
      try {
        const request = { what, method, url, body, authorization: `Bearer ${queueToken ?? token}` };
        return parseResponse({ route: what, schema }, await this.send(request, deadline));
      } catch (error) {
        if (failed(error) && isRevoked(error)) this.#adminTokens.delete(ownerKey(owner));
        throw error;
      }
    });
  }

  /** Sends one request. An answer with an error status is a `Failure`. */
  async send(request: Request, deadline: Deadline, timeoutMs?: number): Promise<GitHubResponse> {
    const { what, method, url, authorization, body } = request;
    const headers = {
      authorization,
      'user-agent': JSON.stringify({ system: this.#settings.userAgent, kind: 'scaleset' }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...request.headers,
    };
    const exchange = async (signal: AbortSignal): Promise<GitHubResponse> => {
      try {
        const answer = await fetch(url, { method, headers, body: JSON.stringify(body), signal });
        // `text` drops the byte order mark with which the service starts its answers.
        return {
          status: answer.status,
          headers: Object.fromEntries(answer.headers),
          data: dataIn(await answer.text()),
        };
      } catch (error) {
        // Only the cause is told, because `fetch` quotes a header that it refuses.
        throw new Failure('unavailable', `${what}: ${messageOf((error as Error).cause ?? 'the request failed')}`);
      }
    };
    const response = await withTimeout(what, deadline, exchange, timeoutMs);
    if (response.status >= 400) throw refusalOf(what, response, this.#clock.now());
    return response;
  }

  /** Trades a registration token for the address of the owner's service and an admin token. */
  async #adminTokenFor(owner: Owner, deadline: Deadline): Promise<AdminToken> {
    const known = this.#adminTokens.get(ownerKey(owner));
    if (known && known.expiresAt - RENEW_BEFORE_EXPIRY_MS > this.#clock.now()) return known;

    const { ghesUrl } = this.#settings;
    const request: Request = {
      what: 'POST /actions/runner-registration',
      method: 'POST',
      url: `${apiUrl(ghesUrl)}/actions/runner-registration`,
      authorization: `RemoteAuth ${await this.#runners.registrationToken(owner, deadline).catch(asLostAccess)}`,
      body: { url: `${ghesUrl ?? 'https://github.com'}/${owner.name}`, runner_event: 'register' },
    };
    const response = await retry(this.#clock, deadline, UNTIL_ACCEPTED, () => this.send(request, deadline)).catch(
      asLostAccess,
    );
    const adminToken = parseResponse({ route: request.what, schema: responses.adminToken }, response);
    this.#adminTokens.set(ownerKey(owner), adminToken);
    return adminToken;
  }
}

/** To the callers, `not-found` means that the set or the session is gone. */
function asLostAccess(error: unknown): never {
  throw failed(error) && error.kind === 'not-found' ? new Failure('denied', error.message, error) : error;
}

function dataIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The service names its errors, and their statuses differ from one version to the next. */
function refusalOf(what: string, response: GitHubResponse, now: number): Failure {
  const { data } = response;
  const name = v.is(exception, data) ? (/\w+Exception/.exec(data.typeName)?.[0] ?? '') : '';
  const text = v.is(exception, data)
    ? `${name} ${data.message}`
    : typeof data === 'string'
      ? data
      : JSON.stringify(data);
  const failure = classify(what, Object.assign(new Error(text), { response }), now);
  if (/Exists|Conflict/.test(name)) return new Failure('conflict', failure.message, { code: failure.code });
  if (/NotFound|SessionExpired/.test(name)) return new Failure('not-found', failure.message, { code: failure.code });
  return failure;
}
