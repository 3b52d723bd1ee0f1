// A GitHub on loopback that checks every request, and each of its own answers, against GitHub's OpenAPI description.
import { createHash } from 'node:crypto';
import { authenticateApp, authenticateInstallation } from './fake-github-auth.js';
import { HISTORY_ROUTES } from './fake-github-history-routes.js';
import { describedOperations } from './fake-github-openapi.js';
import { createPages } from './fake-github-pages.js';
import { ANONYMOUS_ROUTES, APP_ROUTES, INSTALLATION_ROUTES } from './fake-github-routes.js';
import { createState } from './fake-github-state.js';
import { createScaleSetService } from './fake-scale-sets.js';
import { createFaults, startServer } from './fake-server.js';

const ROUTES = { ...ANONYMOUS_ROUTES, ...APP_ROUTES, ...INSTALLATION_ROUTES, ...HISTORY_ROUTES };
const PATTERNS = Object.keys(ROUTES).map((route) => [
  route,
  new RegExp(`^${route.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}$`),
]);
let operations;

/**
 * Starts with one App, `app`, that is installed nowhere. Give `url` as `GHES_URL`, fill it with the methods in
 * fake-github-state.js, and await `close()`, which rejects if anything broke the description.
 *
 *     github.install('acme');
 *     github.addRepository('acme/api');
 *     github.addRunner('acme', { name: 'i-0123456789abcdef0', busy: true });
 *     github.addJob('acme/api', { labels: ['self-hosted'] });
 *     github.fault(/^DELETE/, { status: 502 }, 1);
 *
 * A fault is `{ status, headers, body }`, `{ hang: true }`, `{ drop: true }`, `{ loseReply: true }` (the call takes
 * effect first), or `{ status, proxyText }` for what a proxy says in GitHub's place, which alone is not checked.
 */
export async function startFakeGitHub({ clock = Date } = {}) {
  operations ??= describedOperations(Object.keys(ROUTES));
  const state = createState(clock);
  const faults = createFaults();
  const calls = [];
  const pageFor = createPages(state);
  const scaleSets = createScaleSetService({ clock });

  const server = await startServer(async (request, text) => {
    const page = pageFor(request, text) ?? (await scaleSets.answer(request, text));
    if (page) return page;
    const call = readCall(request, text);
    const operation = operations.get(call.route);
    insist(operation.requestProblems(call));
    const authenticate = call.route in APP_ROUTES ? authenticateApp : authenticateInstallation;
    const credential = /^(?:bearer|token) (.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    const caller = call.route in ANONYMOUS_ROUTES ? {} : authenticate(state, credential, clock.now());
    calls.push(Object.assign(call, { at: clock.now(), credential }, caller));

    const fault = (await faults.take(call.route, call)) ?? {};
    if (fault.hang || fault.drop) return fault;
    if (fault.proxyText !== undefined) return { status: fault.status, headers: fault.headers, text: fault.proxyText };
    const answer = fault.status ? { ...errorBody(fault.status), ...fault } : usualAnswer(call, state, clock.now());
    const reply = render(operation, call, answer);
    call.status = reply.status;
    return fault.loseReply ? { drop: true } : reply;
  });

  return Object.assign(state, server, {
    app: state.addApp(),
    scaleSets,
    /** `{ route, scope, path, query, body, headers, at, status }`, with the `app` or `installation` that called. */
    calls,
    callsTo: (match) => calls.filter(({ route }) => match.test?.(route) ?? match === route),
    fault: (...args) => faults.add(...args),
  });
}

function insist(problems) {
  if (problems.length > 0) throw new Error(problems.join('; '));
}

const errorBody = (status) => (status >= 400 ? { body: { message: 'Injected fault' } } : {});

function readCall({ method, url: target, headers }, text) {
  const url = new URL(target, `http://${headers.host}`);
  const line = `${method} ${url.pathname.replace(/^\/api\/v3/, '')}`;
  const [route, pattern] = PATTERNS.find(([, candidate]) => candidate.test(line)) ?? [];
  if (!route) throw new Error('no such route');
  const segments = Object.entries(pattern.exec(line).groups ?? {});
  const path = Object.fromEntries(segments.map(([name, value]) => [name, decodeURIComponent(value)]));
  const scope = path.repo
    ? `${path.owner}/${path.repo}`
    : path.enterprise
      ? `enterprises/${path.enterprise}`
      : path.org;
  const body = text ? JSON.parse(text) : undefined;
  return { route, url: url.href, scope, path, query: Object.fromEntries(url.searchParams), body, headers };
}

function usualAnswer(call, state, now) {
  const { installation, refusal } = call;
  if (refusal) return refusal;
  if (installation?.resetAt <= now) Object.assign(installation, { remaining: 5000, resetAt: now + 3_600_000 });
  if (installation?.remaining === 0) return { status: 403, body: { message: 'API rate limit exceeded' } };
  return ROUTES[call.route]({ ...call, state, now });
}

/** Writes a bigint as a plain JSON number, as GitHub does. */
const toJson = (body) =>
  JSON.stringify(body, (_, value) => (typeof value === 'bigint' ? `bigint:${value}` : value))?.replace(
    /"bigint:(\d+)"/g,
    '$1',
  );

function render(operation, { route, installation, credential, headers: asked }, { status, headers, body }) {
  const text = toJson(operation.complete(status, body));
  insist(operation.answerProblems(status, text && JSON.parse(text)));
  // An ETag holds for one token.
  const etag =
    status === 200 && route.startsWith('GET') && `"${createHash('sha1').update(`${credential}${text}`).digest('hex')}"`;
  const unchanged = etag === asked['if-none-match'];
  if (installation?.remaining > 0 && !unchanged) installation.remaining -= 1;
  return {
    status: unchanged ? 304 : status,
    text: unchanged ? undefined : text,
    headers: {
      ...(text && !unchanged && { 'content-type': 'application/json; charset=utf-8' }),
      ...(etag && { etag }),
      ...(installation && {
        'x-ratelimit-limit': 5000,
        'x-ratelimit-remaining': installation.remaining,
        'x-ratelimit-reset': Math.ceil(installation.resetAt / 1000),
        'x-ratelimit-resource': 'core',
      }),
      ...(installation?.scopes && { 'x-oauth-scopes': installation.scopes.join(', ') }),
      ...(installation?.expires && { 'github-authentication-token-expiration': installation.expires }),
      ...headers,
    },
  };
}
