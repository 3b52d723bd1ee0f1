import type { Owner } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { readingOf, UNREAD } from '../fleet/reading.js';
import { usesJit, type Runner } from '../fleet/runner.js';
import { runnerTags, type Tags } from '../fleet/tags.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure, tolerate } from '../runtime/failure.js';
import { isTransient, retry, type RetryPolicy } from '../runtime/retry.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { LaunchSettings } from '../settings/handlers.js';
import type { Deregistration } from '../termination/terminate.js';
import type { LaunchKind } from './result.js';
import { configArguments } from './runner-config.js';
import type { RunnerGroups } from './runner-group.js';

const JIT_RETRY: RetryPolicy = { attempts: 3, when: (failure) => isTransient(failure) || failure.kind === 'conflict' };

type RegisterJit = (name: string, deadline: Deadline) => Promise<{ runnerId: number; config: string }>;

/** Registers the runners of one owner and label set. */
export interface Registrar {
  /** Returns what the instance reads from SSM, and the tags that go with it. */
  register(instanceId: string, deadline: Deadline): Promise<{ secret: string; tags: Tags }>;
  /** Removes whatever `register` may have made, also after a lost reply, except for the runners that it is to `spare`. */
  deregister(instanceId: string, deadline: Deadline, spare?: (runner: Runner) => boolean): Promise<Deregistration>;
}

/** The function that it returns needs a fresh answer from GitHub, so that nothing is launched while auth is failing. */
export function registrars(
  { runners, scaleSets, clock }: Services<'runners' | 'scaleSets'>,
  settings: LaunchSettings,
  groups: RunnerGroups,
): (kind: LaunchKind, deadline: Deadline) => Promise<Registrar> {
  const nameOf = (instanceId: string) => `${settings.runnerNamePrefix}${instanceId}`;

  function jitRegistrar(owner: Owner, labels: string[], registerJit: RegisterJit): Registrar {
    const deregister: Registrar['deregister'] = async (instanceId, deadline, spare) => {
      const name = nameOf(instanceId);
      const found = (await runners.findByName(owner, name, deadline)).filter((runner) => runner.name === name);
      const deleted: number[] = [];
      for (const { id } of found.filter((runner) => !spare?.(runner))) {
        await runners.deregister(owner, id, deadline).catch(tolerate('not-found'));
        deleted.push(id);
      }
      return { reading: readingOf(found, 'unlisted'), deleted };
    };
    async function register(instanceId: string, deadline: Deadline) {
      const { runnerId, config } = await retry(clock, deadline, JIT_RETRY, async () => {
        const create = () => registerJit(nameOf(instanceId), LAUNCH_TIME.registration(deadline));
        const created = await create().catch(tolerate('conflict'));
        if (created) return created;
        // The name holds a new instance's id, so the runner that has it is our own, from a request whose reply was lost.
        await deregister(instanceId, deadline);
        return create();
      });
      return { secret: config, tags: runnerTags(runnerId, labels) };
    }
    return { register, deregister };
  }

  /** GitHub does not promise to add no label to a JIT runner. With `self-hosted`, it could take somebody's job. */
  async function insistOnOnly(label: string, owner: Owner, runnerId: number, deadline: Deadline): Promise<void> {
    const added = (await runners.get(owner, runnerId, deadline)).labels.filter((one) => one !== label);
    if (added.length > 0)
      throw new Failure('rejected', `GitHub added the labels ${added.join(', ')}, with which it could take a job`);
  }

  return async ({ owner, customisation, scaleSet, bootTestLabel }, deadline) => {
    // Whoever orders a set's runner has only just read the set.
    if (scaleSet) return jitRegistrar(owner, [scaleSet.name], (name, by) => scaleSets.registerJit(scaleSet, name, by));
    const labels = bootTestLabel ? [bootTestLabel] : [...new Set([...settings.runnerLabels, ...customisation.labels])];
    if (usesJit(settings)) {
      const group = await groups.groupOf(owner, deadline);
      // A rate limit on reads shows that auth works, and does not hold up registrations.
      if (!groups.wasJustRead(owner))
        await runners.findByName(owner, nameOf('i-00000000'), deadline).catch(tolerate('rate-limited'));
      return jitRegistrar(owner, labels, async (name, by) => {
        const registered = await runners.registerJit(owner, { name, groupId: group.id, labels }, by);
        if (bootTestLabel) await insistOnOnly(bootTestLabel, owner, registered.runnerId, by);
        return registered;
      });
    }
    const token = await runners.registrationToken(owner, deadline);
    const runnerGroup = await groups.nameToJoin(owner, deadline);
    const secret = configArguments(
      { ...settings, runnerGroup, noDefaultLabels: !!bootTestLabel },
      owner,
      token,
      labels,
    );
    // Here the instance registers itself, once it has booted, and nothing that we delete can stop it.
    return { register: async () => ({ secret, tags: {} }), deregister: async () => ({ reading: UNREAD, deleted: [] }) };
  };
}
