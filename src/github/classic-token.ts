import type { ParameterPort } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import type { Connection } from './app.js';
import { readToken } from './credentials.js';
import type { ResponseHeaders } from './endpoint.js';
import { RateLimiter } from './rate-limiter.js';

/** A token, and the rate limits that go with it. */
export interface Bearer {
  /** Says whose ETags these are. It is no secret. */
  id: number | string;
  token: { value: string };
  limiter: RateLimiter;
}

/** Stands where an App's id would, in the quota metric. */
export const TOKEN_ID = 'token';

/** The classic personal access token in SSM. Nothing else may manage an enterprise's runners. */
export class ClassicToken {
  readonly #newReader: () => (deadline: Deadline) => Promise<Bearer>;
  #read: (deadline: Deadline) => Promise<Bearer>;
  #current: Bearer | undefined;

  constructor({ clock, pointsPerMinute }: Connection, parameters: ParameterPort, parameter: string | undefined) {
    const load = async (deadline: Deadline): Promise<Bearer> => {
      if (!parameter) throw new Failure('denied', "an enterprise's runners need PARAMETER_GITHUB_TOKEN_NAME");
      const value = await readToken(parameters, parameter, deadline);
      // A new token may be another user's, whose quota is not spent.
      if (this.#current?.token.value !== value)
        this.#current = { id: TOKEN_ID, token: { value }, limiter: new RateLimiter(clock, pointsPerMinute) };
      return this.#current;
    };
    this.#newReader = () => cached(clock, load);
    this.#read = this.#newReader();
  }

  /** Undefined until the token has been read. */
  get limiter(): RateLimiter | undefined {
    return this.#current?.limiter;
  }

  /** If GitHub refuses the token, it may just have been rotated. So it is read again, and a new one is tried at once. */
  async use<T>(send: (bearer: Bearer) => Promise<T>, deadline: Deadline): Promise<T> {
    const read = this.#read;
    const bearer = await read(deadline);
    const result = await attempt(send(bearer));
    if (!failed(result)) return result;
    if (result.kind !== 'denied') throw result;

    // Requests that are refused together share one read.
    if (this.#read === read) this.#read = this.#newReader();
    const latest = await attempt(this.#read(deadline));
    if (failed(latest) || latest === bearer) throw result;
    const again = await attempt(send(latest));
    if (failed(again)) throw again.after(result);
    return again;
  }
}

/** A fine-grained token has no scopes, and a token need not expire. */
export interface TokenDetails {
  scopes?: string[];
  expiresAt?: number;
}

export function tokenDetailsIn(headers: ResponseHeaders): TokenDetails {
  const scopes = headers['x-oauth-scopes'];
  return {
    scopes: scopes === undefined ? undefined : (String(scopes).match(/[^,\s]+/g) ?? []),
    expiresAt: Date.parse(String(headers['github-authentication-token-expiration'])) || undefined,
  };
}
