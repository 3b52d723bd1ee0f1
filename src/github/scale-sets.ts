// The adapter for scale sets: the sets themselves, and a session on one's message queue.
import type { InferOutput } from 'valibot';
import type { ScaleSetPort, ScaleSetSession } from '../fleet/ports.js';
import type { ScaleSet, ScaleSetSpec } from '../fleet/scale-set.js';
import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure, tolerate } from '../runtime/failure.js';
import { parseResponse } from './endpoint.js';
import { noContent } from './responses.js';
import * as responses from './scale-set-responses.js';
import { API_VERSION, type Call, type ScaleSetService } from './scale-set-service.js';

const SETS = 'runtime/runnerscalesets';
/** A repository has only this group, and it is every other owner's default one, whatever it has been renamed to. */
const DEFAULT_GROUP_ID = 1;
/** The service reads the capacity as a 32-bit number. */
const LARGEST_CAPACITY = 2 ** 31 - 1;

export function githubScaleSets(service: ScaleSetService, clock: Clock): ScaleSetPort {
  async function groupIdOf({ owner, runnerGroup: groupName }: ScaleSetSpec, deadline: Deadline): Promise<number> {
    const wanted = groupName.toLowerCase();
    if (owner.type === 'Repo' || wanted === 'default') return DEFAULT_GROUP_ID;
    const schema = responses.listOf(responses.group);
    const call = { method: 'GET', path: 'runtime/runnergroups/', query: { groupName }, schema } as const;
    const group = (await service.call(owner, call, deadline)).find(({ name }) => name.toLowerCase() === wanted);
    // There is no falling back to another group, because the group decides which repositories may use the set.
    if (!group) throw new Failure('rejected', `${owner.name} has no runner group "${groupName}"`);
    return group.id;
  }

  async function callOnSet(
    { name, owner }: ScaleSetSpec | ScaleSet,
    call: Omit<Call<never>, 'schema'>,
    deadline: Deadline,
  ) {
    return { name, owner, ...(await service.call(owner, { ...call, schema: responses.scaleSet }, deadline)) };
  }

  return {
    async find(spec, deadline) {
      const { name, owner } = spec;
      const query = { runnerGroupId: String(await groupIdOf(spec, deadline)), name };
      const schema = responses.listOf(responses.scaleSet);
      const [found] = await service.call(owner, { method: 'GET', path: SETS, query, schema }, deadline);
      return found && { name, owner, ...found };
    },
    async create(spec, deadline) {
      const body = {
        name: spec.name,
        runnerGroupId: await groupIdOf(spec, deadline),
        labels: [{ type: 'System', name: spec.name }],
        RunnerSetting: { disableUpdate: spec.disableAutoUpdate },
      };
      return callOnSet(spec, { method: 'POST', path: SETS, body }, deadline);
    },
    get: (set, deadline) => callOnSet(set, { method: 'GET', path: `${SETS}/${set.id}` }, deadline),
    async setAutoUpdate(set, { disableAutoUpdate: disableUpdate }, deadline) {
      const body = { RunnerSetting: { disableUpdate } };
      await callOnSet(set, { method: 'PATCH', path: `${SETS}/${set.id}`, body }, deadline);
    },
    registerJit({ owner, id }, name, deadline) {
      const path = `${SETS}/${id}/generatejitconfig`;
      const body = { name, workFolder: '_work' };
      return service.call(owner, { method: 'POST', path, body, schema: responses.jitConfig }, deadline);
    },
    async openSession(set, ownerName, deadline) {
      const path = `${SETS}/${set.id}/sessions`;
      const call = { method: 'POST', path, body: { ownerName }, schema: responses.session } as const;
      return sessionOn(service, clock, set, await service.call(set.owner, call, deadline));
    },
  };
}

function sessionOn(
  service: ScaleSetService,
  clock: Clock,
  { owner, id }: ScaleSet,
  opened: InferOutput<typeof responses.session>,
): ScaleSetSession {
  const path = `${SETS}/${id}/sessions/${opened.sessionId}`;
  let queue = opened;
  let lastAcknowledged = 0;

  /** The queue's token expires before its session does. */
  async function withQueueToken<T>(deadline: Deadline, send: (token: string) => Promise<T>): Promise<T> {
    const result = await attempt(send(queue.messageQueueAccessToken));
    if (!failed(result)) return result;
    if (result.code !== '401') throw result;
    queue = await service.call(owner, { method: 'PATCH', path, schema: responses.session }, deadline);
    return send(queue.messageQueueAccessToken);
  }

  return {
    count: opened.statistics ?? undefined,

    async poll(capacity, deadline) {
      const what = 'GET messages';
      const headers = {
        accept: `application/json; api-version=${API_VERSION}`,
        'x-scalesetmaxcapacity': String(Math.min(capacity, LARGEST_CAPACITY)),
      };
      const response = await attempt(
        withQueueToken(deadline, (token) => {
          const url = new URL(queue.messageQueueUrl);
          if (lastAcknowledged > 0) url.searchParams.set('lastMessageId', String(lastAcknowledged));
          const request = { what, method: 'GET', url, headers, authorization: `Bearer ${token}` } as const;
          return service.send(request, deadline, Infinity);
        }),
      );
      // The service may hold a poll for longer than we can wait, so this is how the last one of a run ends.
      if (failed(response) && deadline.isAlmostOver) return undefined;
      if (failed(response)) throw response;
      if (response.status === 202 || response.data === '') return undefined;
      return parseResponse({ route: what, schema: responses.message(clock.now()) }, response);
    },

    async acquire(requestIds, deadline) {
      const call = { method: 'POST', path: `${SETS}/${id}/acquirejobs`, body: requestIds, schema: noContent } as const;
      await withQueueToken(deadline, (token) => service.call(owner, call, deadline, token));
    },

    async acknowledge(messageId, deadline) {
      await withQueueToken(deadline, (token) => {
        const url = new URL(queue.messageQueueUrl);
        url.pathname = `${url.pathname.replace(/\/$/, '')}/${messageId}`;
        const request = { what: 'DELETE messages', method: 'DELETE', url, authorization: `Bearer ${token}` } as const;
        return service.send(request, deadline);
      });
      lastAcknowledged = messageId;
    },

    close: (deadline) =>
      service.call(owner, { method: 'DELETE', path, schema: noContent }, deadline).catch(tolerate('not-found')),
  };
}
