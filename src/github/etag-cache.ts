import QuickLRU from 'quick-lru';
import { parseResponse, type Endpoint, type GitHubResponse } from './endpoint.js';
import { responseOf } from './errors.js';

const NOT_MODIFIED = 304;

/** Remembers responses with their ETags, so that reading something that has not changed uses none of the hourly quota. */
export class EtagCache {
  readonly #entries = new QuickLRU<string, { etag: string; value: unknown }>({ maxSize: 2000 });

  /**
   * Calls `send` with the headers that make the request conditional, and returns the parsed or the cached value.
   * Entries are kept apart by `identity`, because two installations can get different responses to one request.
   */
  async read<T>(
    identity: number | string,
    endpoint: Endpoint<T>,
    send: (headers: Record<string, string>) => Promise<GitHubResponse>,
  ): Promise<T> {
    if (!endpoint.useEtag) return parseResponse(endpoint, await send({}));
    const key = JSON.stringify([identity, endpoint.route, endpoint.parameters]);
    const cached = this.#entries.get(key);
    const response = await send(cached ? { 'if-none-match': cached.etag } : {});
    if (cached && response.status === NOT_MODIFIED) return cached.value as T;
    const value = parseResponse(endpoint, response);
    if (response.headers.etag) this.#entries.set(key, { etag: response.headers.etag, value });
    return value;
  }
}

/** Octokit rejects on a 304. Passed to `.catch`, this turns it back into an ordinary response. */
export function acceptNotModified(error: unknown): GitHubResponse {
  const response = responseOf(error);
  if (response?.status === NOT_MODIFIED) return response;
  throw error;
}
