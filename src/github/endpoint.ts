import * as v from 'valibot';
import { Failure } from '../runtime/failure.js';

export interface Endpoint<T> {
  /** Such as `GET /orgs/{org}/actions/runners`. */
  route: string;
  parameters?: Record<string, unknown>;
  answer: v.GenericSchema<unknown, T>;
  /** Where the answer has no body to check, only this tells it from a proxy's page. */
  status?: number;
  /** Keep the answer with its ETag: a 304 is free of the hourly quota. */
  cache?: boolean;
}

/** The part of a route that names an organisation or a repository. */
export function scopeOf(name: string): { path: string; parameters: Record<string, string> } {
  const [owner = '', repo] = name.split('/');
  return repo
    ? { path: '/repos/{owner}/{repo}', parameters: { owner, repo } }
    : { path: '/orgs/{org}', parameters: { org: owner } };
}

/** A proxy's error page or a cut-off body must not read as an empty list. The message quotes no value. */
export function readAnswer<T>({ route, answer, status }: Endpoint<T>, got: { status: number; data: unknown }): T {
  if (status !== undefined && got.status !== status) {
    throw new Failure('unavailable', `${route}: expected status ${status}, got ${got.status}`);
  }
  const parsed = v.safeParse(answer, got.data, { abortEarly: true });
  if (parsed.success) return parsed.output;
  throw new Failure(
    'unavailable',
    `${route}: unexpected answer at ${v.getDotPath(parsed.issues[0]) ?? 'the top level'}`,
  );
}

export function apiUrl(ghesUrl: string | undefined): string {
  const url = new URL(ghesUrl ?? 'https://github.com');
  const hasApiHost = url.hostname === 'github.com' || url.hostname.endsWith('.ghe.com');
  return hasApiHost ? `https://api.${url.host}` : `${ghesUrl}/api/v3`;
}
