// What the scale-set service answers, with its sessions and long polls.
import type { ScaleSetPort, ScaleSetSession } from '../../fleet/ports.js';
import type { ScaleSet, ScaleSetName, ScaleSetState } from '../../fleet/scale-set.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { Deadline } from '../../runtime/deadline.js';
import { Failure } from '../../runtime/failure.js';
import type { Context } from './context.js';
import type { GitHub } from './github.js';
import type { Connection } from './network.js';
import type { ScaleSets, TrueSet } from './scale-sets.js';

const LONGEST_POLL_MS = 50 * SECOND_MS;
const ABANDONED_AFTER_MS = 90 * SECOND_MS;
/** A poll that has less time than this left is given up before it is sent. */
const SHORTEST_POLL_MS = 300;

export function scaleSetPorts(
  { scaleSets, github, clock, faults, observer }: Context & { scaleSets: ScaleSets; github: GitHub },
  connection: Connection,
): ScaleSetPort {
  const call = <T>(name: string, deadline: Deadline, effect: () => T) =>
    connection.call('github', name, deadline, effect);

  function existing({ id }: ScaleSet): TrueSet {
    const set = scaleSets.sets.get(id);
    if (!set) throw new Failure('not-found', '404 there is no such scale set', { code: '404' });
    return set;
  }

  const named = ({ owner, name }: ScaleSetName) =>
    [...scaleSets.sets.values()].find((set) => set.owner === owner.name && set.name === name);

  const stateOf = ({ owner, name }: ScaleSetName, set: TrueSet): ScaleSetState => ({
    id: set.id,
    name,
    owner,
    disableAutoUpdate: false,
    count: scaleSets.countOf(set),
  });

  function open(ref: ScaleSet): ScaleSetSession {
    const set = existing(ref);
    if (set.session && clock.now() - set.session.seenAt < ABANDONED_AFTER_MS)
      throw new Failure('conflict', '409 the set has a session', { code: '409' });
    const session = (set.session = { seenAt: clock.now() });

    const inSession = <T>(name: string, deadline: Deadline, effect: () => T) =>
      call(name, deadline, () => {
        if (set.session === session && faults.strikes('expiredSession')) set.session = undefined;
        if (existing(ref).session !== session) throw new Failure('not-found', '404 the session has expired');
        session.seenAt = clock.now();
        return effect();
      });

    const untilNews = (ms: number) =>
      new Promise<void>((resolve) => {
        set.wake = resolve;
        clock.after(ms, resolve);
      });

    return {
      count: scaleSets.countOf(set),
      async poll(capacity, deadline) {
        if (deadline.remainingMs < SHORTEST_POLL_MS) return undefined;
        await inSession('PollSet', deadline, () => {
          set.capacity = capacity;
          scaleSets.assign();
        });
        if (!scaleSets.nextMessage(set)) await untilNews(Math.min(LONGEST_POLL_MS, deadline.remainingMs));
        return scaleSets.nextMessage(set);
      },
      acquire: (ids, deadline) => inSession('AcquireJobs', deadline, () => scaleSets.acquire(set, ids)),
      acknowledge: (id, deadline) =>
        inSession('AcknowledgeMessage', deadline, () => {
          if (set.message?.id === id && !faults.strikes('lostAcknowledgement')) set.message = undefined;
        }),
      close: (deadline) =>
        call('CloseSession', deadline, () => {
          if (set.session === session) set.session = undefined;
        }),
    };
  }

  return {
    find: (spec, deadline) =>
      call('FindSet', deadline, () => {
        const set = named(spec);
        if (!set || !faults.strikes('vanishedSet')) return set && stateOf(spec, set);
        scaleSets.vanish(set);
        observer.invocationHarmed?.(connection.invocation, 'vanished-set');
        return undefined;
      }),
    create: (spec, deadline) =>
      call('CreateSet', deadline, () => {
        if (named(spec)) throw new Failure('conflict', '400 the name is taken', { code: '400' });
        return stateOf(spec, scaleSets.create(spec.owner.name, spec.name));
      }),
    get: (set, deadline) => call('GetSet', deadline, () => stateOf(set, existing(set))),
    setAutoUpdate: (set, _, deadline) => call('UpdateSet', deadline, () => void existing(set)),
    registerJit: (set, name, deadline) =>
      call('RegisterInSet', deadline, () => {
        if (github.runners.named(set.owner.name, name).length > 0)
          throw new Failure('conflict', '409 the name is taken', { code: '409' });
        const scaleSetId = existing(set).id;
        const { id } = Object.assign(github.register(set.owner.name, name, [set.name], true), { scaleSetId });
        return { runnerId: id, config: `jit:${id}` };
      }),
    openSession: (set, _, deadline) => call('OpenSession', deadline, () => open(set)),
  };
}
