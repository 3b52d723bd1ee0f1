import QuickLRU from 'quick-lru';
import { ownerKey, type Owner } from '../fleet/owner.js';
import { readAllPages } from '../observe/paging.js';
import type { Services } from '../fleet/ports.js';
import type { RunnerGroup } from '../fleet/runner.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';

/** Repository runners are always in this group, and it is also every organisation's default one. */
const DEFAULT_GROUP: RunnerGroup = { id: 1, name: 'Default', isDefault: true, restricted: false };
const GROUP_CACHE_MS = 10 * MINUTE_MS;
/** Short, so that a job starts soon after its repository has been let in. */
const ACCESS_CACHE_MS = MINUTE_MS;
const JUST_NOW_MS = SECOND_MS;

/** The group named by RUNNER_GROUP_NAME, in each organisation or enterprise. */
export class RunnerGroups {
  readonly #services: Services<'runners'>;
  readonly #name: string;
  readonly #wantsDefault: boolean;
  readonly #groups = new QuickLRU<string, { group: RunnerGroup; readAt: number }>({ maxSize: 500 });
  readonly #access = new QuickLRU<string, { shutOut: boolean; readAt: number }>({ maxSize: 5000 });

  constructor(services: Services<'runners'>, name: string) {
    this.#services = services;
    this.#name = name;
    this.#wantsDefault = name.toLowerCase() === 'default';
  }

  async groupOf(owner: Owner, deadline: Deadline): Promise<RunnerGroup> {
    if (owner.type === 'Repo') return DEFAULT_GROUP;
    const { runners, clock } = this.#services;
    const known = this.#groups.get(ownerKey(owner));
    if (known && clock.now() - known.readAt < GROUP_CACHE_MS) return known.group;

    const listed = await attempt(readAllPages((page) => runners.listGroups(owner, page, deadline)));
    if (failed(listed)) {
      // Registrations have a quota of their own, so a spent hourly quota need not stop them.
      const standIn = known?.group ?? (this.#wantsDefault ? DEFAULT_GROUP : undefined);
      if (listed.kind === 'rate-limited' && standIn) return standIn;
      throw listed;
    }
    const group =
      listed.items.find(({ name }) => name.toLowerCase() === this.#name.toLowerCase()) ??
      listed.items.find(({ isDefault }) => isDefault && this.#wantsDefault);
    // There is no falling back to another group, because the group decides which repositories may use the runner.
    if (!group) throw new Failure('not-found', `${owner.name} has no runner group "${this.#name}"`);
    this.#groups.set(ownerKey(owner), { group, readAt: clock.now() });
    return group;
  }

  /**
   * The name to give `config.sh`, which fails on one that does not exist, and with none joins the default group.
   * So "Default" is left out unless the owner is known to have a group of that name.
   */
  async nameToJoin(owner: Owner, deadline: Deadline): Promise<string | undefined> {
    if (owner.type === 'Repo') return undefined;
    if (!this.#wantsDefault) return this.#name;
    const group = await attempt(this.groupOf(owner, deadline));
    const isListed = !failed(group) && group !== DEFAULT_GROUP && group.name.toLowerCase() === 'default';
    return isListed ? this.#name : undefined;
  }

  /** Whether GitHub has listed the owner's groups in the last moments, which shows that our credentials work. */
  wasJustRead(owner: Owner): boolean {
    const readAt = this.#groups.get(ownerKey(owner))?.readAt ?? -Infinity;
    return this.#services.clock.now() - readAt < JUST_NOW_MS;
  }

  /** The repositories that GitHub says may not use the group. What cannot be read shuts nobody out. */
  async shutOutAmong(owner: Owner, repositories: string[], deadline: Deadline): Promise<string[]> {
    const group = await attempt(this.groupOf(owner, deadline));
    if (failed(group) || !group.restricted) return [];
    const shutOut = await mapConcurrently(repositories, (name) => this.#shutsOut(owner, group, name, deadline));
    return repositories.filter((_, index) => shutOut[index]);
  }

  async #shutsOut(owner: Owner, group: RunnerGroup, repository: string, deadline: Deadline): Promise<boolean> {
    const { runners, clock } = this.#services;
    const known = this.#access.get(repository);
    if (known && clock.now() - known.readAt < ACCESS_CACHE_MS) return known.shutOut;

    const open = await attempt(readAllPages((page) => runners.listGroupsOpenTo(owner, repository, page, deadline)));
    const shutOut = !failed(open) && open.steady && !open.items.some(({ id }) => id === group.id);
    this.#access.set(repository, { shutOut, readAt: clock.now() });
    return shutOut;
  }
}
