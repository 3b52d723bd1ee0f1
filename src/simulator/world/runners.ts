import type { TrueRunner } from './truth.js';

/** The registered runners by id, with the indexes that keep a look-up from reading them all. */
export class Runners extends Map<number, TrueRunner> {
  readonly #indexes = new Map<string, TrueRunner[]>();

  /** Oldest first. */
  ofOwner = (owner: string): TrueRunner[] => this.#indexes.get(`owner ${owner}`) ?? [];
  ofInstance = (id: string): TrueRunner[] => this.#indexes.get(`instance ${id}`) ?? [];
  named = (owner: string, name: string): TrueRunner[] => this.#indexes.get(`name ${owner} ${name}`) ?? [];

  override set(id: number, runner: TrueRunner): this {
    this.delete(id);
    for (const key of keysOf(runner)) if (!this.#indexes.get(key)?.push(runner)) this.#indexes.set(key, [runner]);
    return super.set(id, runner);
  }

  override delete(id: number): boolean {
    const runner = this.get(id);
    if (!runner) return false;
    for (const key of keysOf(runner)) {
      const runners = this.#indexes.get(key)!;
      if (runners.length === 1) this.#indexes.delete(key);
      else runners.splice(runners.indexOf(runner), 1);
    }
    return super.delete(id);
  }

  override clear(): void {
    this.#indexes.clear();
    super.clear();
  }
}

const keysOf = ({ owner, name, instanceId }: TrueRunner) => [
  `owner ${owner}`,
  `instance ${instanceId}`,
  `name ${owner} ${name}`,
];
