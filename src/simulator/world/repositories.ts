import type { Repository } from '../../fleet/job.js';
import { accountOf, isEnterpriseName } from '../../fleet/owner.js';

/** The repositories that the App can see. */
export class Repositories {
  readonly #byName = new Map<string, Repository>();
  readonly #byAccount = new Map<string, Repository[]>();

  get accounts(): string[] {
    return [...this.#byAccount.keys()];
  }

  add(name: string): void {
    if (this.has(name)) return;
    const repository = { name, pushedAt: 0, dormant: false };
    const siblings = this.ofAccount(accountOf(name));
    siblings.push(repository);
    this.#byName.set(name, repository);
    this.#byAccount.set(accountOf(name), siblings);
  }

  has(name: string): boolean {
    return this.#byName.has(name);
  }

  get(name: string): Repository | undefined {
    return this.#byName.get(name);
  }

  ofAccount(account: string): Repository[] {
    return this.#byAccount.get(account) ?? [];
  }

  /** A simulated enterprise holds every repository. */
  countOf(account: string): number {
    return isEnterpriseName(account) ? this.#byName.size : this.ofAccount(account).length;
  }

  clear(): void {
    this.#byName.clear();
    this.#byAccount.clear();
  }
}
