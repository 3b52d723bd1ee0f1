// GitHub's scale-set service on loopback. No OpenAPI description covers it, so this fake checks each request itself.
import assert from 'node:assert/strict';
import { createFaults, startServer } from './fake-server.js';

const ADMIN_TOKEN_LIFE_MS = 20 * 60_000;
const SETS = '/tenant/_apis/runtime/runnerscalesets';

const json = (data, status = 200) => ({ status, text: `\uFEFF${JSON.stringify(data)}` });
const listed = (value) => json({ count: value.length, value });
export const exception = (status, name) => json({ typeName: `GitHub.Actions.${name}, GitHub`, message: 'No.' }, status);

/** `answer` serves the service's own paths and gives undefined for others, so it can be part of a larger fake. */
export function createScaleSetService({ clock }) {
  const service = {
    groups: [{ id: 7, name: 'Builders' }],
    sets: [],
    /** What the next polls get, until it is acknowledged. With none, a poll gets 202. */
    messages: [],
    statistics: { totalAssignedJobs: 0, totalRunningJobs: 0 },
    runners: [],
    calls: [],
    faults: createFaults(),
    adminTokens: new Set(),
    /** The one session, with its queue's token. */
    session: undefined,
  };
  let lastId = 0;
  const setView = (set) => ({ ...set, statistics: service.statistics });

  function sessionView(origin) {
    const { id: sessionId } = Object.assign(service.session, { token: `queue-secret-${++lastId}` });
    const queue = { messageQueueUrl: `${origin}/queue?key=k`, messageQueueAccessToken: service.session.token };
    return json({ sessionId, ...queue, statistics: service.statistics });
  }

  const onSession = (serve) => (call) => (service.session ? serve(call) : exception(400, 'SessionExpiredException'));
  const routes = {
    'POST /api/v3/actions/runner-registration'({ url, body }) {
      assert.equal(body.runner_event, 'register');
      const claims = JSON.stringify({ exp: (clock.now() + ADMIN_TOKEN_LIFE_MS) / 1000, id: ++lastId });
      const token = `e30.${Buffer.from(claims).toString('base64url')}.admin-secret`;
      service.adminTokens.add(token);
      return json({ url: `${url.origin}/tenant/`, token });
    },
    'GET /tenant/_apis/runtime/runnergroups/': ({ query }) =>
      listed(service.groups.filter(({ name }) => name.toLowerCase() === query.groupName.toLowerCase())),
    [`GET ${SETS}`]: ({ query: { name, runnerGroupId } }) =>
      listed(service.sets.filter((set) => set.name === name && set.runnerGroupId === +runnerGroupId).map(setView)),
    [`POST ${SETS}`]: ({ body }) => json(setView(service.sets[service.sets.push({ ...body, id: ++lastId }) - 1])),
    [`GET ${SETS}/N`]: ({ set }) => json(setView(set)),
    [`PATCH ${SETS}/N`]: ({ set, body }) => json(setView(Object.assign(set, body))),
    [`POST ${SETS}/N/generatejitconfig`]({ body }) {
      if (service.runners.some(({ name }) => name === body.name)) return exception(400, 'AgentExistsException');
      service.runners.push({ id: ++lastId, name: body.name });
      return json({ runner: service.runners.at(-1), encodedJITConfig: `jit-secret-${lastId}` });
    },
    [`POST ${SETS}/N/sessions`]({ url, body }) {
      if (service.session) return exception(409, 'RunnerScaleSetSessionConflictException');
      service.session = { id: String(++lastId), ownerName: body.ownerName };
      return sessionView(url.origin);
    },
    [`PATCH ${SETS}/N/sessions/N`]: onSession(({ url }) => sessionView(url.origin)),
    [`DELETE ${SETS}/N/sessions/N`]: onSession(() => ((service.session = undefined), { status: 204 })),
    [`POST ${SETS}/N/acquirejobs`]: ({ body }) => listed(body),
    'GET /queue'({ headers }) {
      assert.match(headers.accept, /api-version=6\.0-preview/);
      const [message] = service.messages;
      if (!message) return { status: 202 };
      return json({ messageId: message.id, statistics: service.statistics, body: JSON.stringify(message.items) });
    },
    'DELETE /queue/N': () => (service.messages.shift(), { status: 204 }),
  };

  function isAuthorised({ name, query, headers: { authorization } }) {
    if (name.endsWith('registration')) return authorization.startsWith('RemoteAuth registration-');
    const isQueue = name.includes('/queue');
    assert.equal(query['api-version'], isQueue ? undefined : '6.0-preview');
    assert.equal(query.key, isQueue ? 'k' : undefined);
    if (isQueue || name.endsWith('acquirejobs')) return authorization === `Bearer ${service.session?.token}`;
    return service.adminTokens.has(authorization.replace('Bearer ', ''));
  }

  service.answer = async ({ method, url: target, headers }, text) => {
    const url = new URL(target, `http://${headers.host}`);
    const name = `${method} ${url.pathname.replaceAll(/\/\d+/g, '/N')}`;
    if (!routes[name]) return undefined;
    const call = { name, url, headers, query: Object.fromEntries(url.searchParams), body: text && JSON.parse(text) };
    service.calls.push(call);
    const fault = await service.faults.take(name, call);
    if (fault) return fault;
    if (!isAuthorised(call)) return { status: 401, text: 'Unauthorized' };
    const setId = /runnerscalesets\/(\d+)/.exec(url.pathname)?.[1];
    const set = service.sets.find(({ id }) => id === Number(setId));
    return setId && !set ? exception(404, 'RunnerScaleSetNotFoundException') : routes[name]({ ...call, set });
  };
  service.callsTo = (pattern) => service.calls.filter(({ name }) => pattern.test(name));
  return service;
}

export async function startFakeScaleSets(options) {
  const service = createScaleSetService(options);
  const server = await startServer(
    async (request, text) => (await service.answer(request, text)) ?? assert.fail('there is no such route'),
  );
  return Object.assign(service, server);
}
