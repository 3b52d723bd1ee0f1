import QuickLRU from 'quick-lru';
import { ownerKey, type Owner } from '../fleet/owner.js';
import { readAllPages } from '../fleet/paging.js';
import type { Services } from '../fleet/ports.js';
import type { Tags } from '../fleet/tags.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure, tolerate } from '../runtime/failure.js';
import { isTransient, retry, type RetryPolicy } from '../runtime/retry.js';
import type { LaunchSettings } from '../settings/handlers.js';
import { configArguments, jitRunnerTags } from './runner-config.js';

const DEFAULT_GROUP_ID = 1;
const GROUP_CACHE_MS = 10 * MINUTE_MS;
const JIT_RETRY: RetryPolicy = { attempts: 3, when: (failure) => isTransient(failure) || failure.kind === 'conflict' };

/** Registers the runners of one owner and label set. */
export interface Registrar {
  /** Returns what the instance reads from SSM, and the tags that go with it. */
  register(instanceId: string, deadline: Deadline): Promise<{ secret: string; tags: Tags }>;
  /** Removes whatever `register` may have made, also after a lost reply. */
  withdraw(instanceId: string, deadline: Deadline): Promise<void>;
}

/** The function that it returns always asks GitHub something, so that nothing is launched while auth is failing. */
export function registrars(
  { runners, clock }: Services<'runners'>,
  settings: LaunchSettings,
): (owner: Owner, dynamicLabels: string[], deadline: Deadline) => Promise<Registrar> {
  const groupIds = new QuickLRU<string, { id: number; until: number }>({ maxSize: 500 });
  const nameOf = (instanceId: string) => `${settings.runnerNamePrefix}${instanceId}`;

  async function groupIdOf(owner: Owner, deadline: Deadline): Promise<number> {
    if (owner.type === 'Repo') return DEFAULT_GROUP_ID;
    const cached = groupIds.get(ownerKey(owner));
    if (cached && cached.until > clock.now()) return cached.id;
    const { items } = await readAllPages((page) => runners.listGroups(owner, page, deadline));
    const wanted = settings.runnerGroup.toLowerCase();
    const group =
      items.find(({ name }) => name.toLowerCase() === wanted) ??
      items.find(({ isDefault }) => isDefault && wanted === 'default');
    // No fallback: the group decides which repositories may use the runner.
    if (!group) throw new Failure('not-found', `${owner.name} has no runner group "${settings.runnerGroup}"`);
    groupIds.set(ownerKey(owner), { id: group.id, until: clock.now() + GROUP_CACHE_MS });
    return group.id;
  }

  function jitRegistrar(owner: Owner, groupId: number, labels: string[]): Registrar {
    async function withdraw(instanceId: string, deadline: Deadline): Promise<void> {
      const name = nameOf(instanceId);
      for (const runner of await runners.findByName(owner, name, deadline)) {
        if (runner.name === name) await runners.deregister(owner, runner.id, deadline).catch(tolerate('not-found'));
      }
    }
    async function register(instanceId: string, deadline: Deadline) {
      const { runnerId, config } = await retry(clock, deadline, JIT_RETRY, async () => {
        const request = { name: nameOf(instanceId), groupId, labels };
        const create = () => runners.registerJit(owner, request, deadline.share(1 / 2));
        const created = await create().catch(tolerate('conflict'));
        if (created) return created;
        // The name holds a new instance's id, so it is ours: a registration whose reply was lost.
        await withdraw(instanceId, deadline);
        return create();
      });
      return { secret: config, tags: jitRunnerTags(runnerId, labels) };
    }
    return { register, withdraw };
  }

  return async (owner, dynamicLabels, deadline) => {
    const labels = [...new Set([...settings.runnerLabels, ...dynamicLabels])];
    if (settings.ephemeral && settings.jitConfig) {
      const probe = runners.findByName(owner, nameOf('i-00000000'), deadline);
      const [groupId] = await Promise.all([groupIdOf(owner, deadline), probe]);
      return jitRegistrar(owner, groupId, labels);
    }
    const secret = configArguments(settings, owner, await runners.registrationToken(owner, deadline), labels);
    // Here the instance registers itself, once it has booted.
    return { register: async () => ({ secret, tags: {} }), withdraw: async () => {} };
  };
}
