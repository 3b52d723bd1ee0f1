// GitHub finds a runner only by its whole name, so a runner that a listing has lost must be asked for by a guess.
import type { Instance } from '../fleet/instance.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { MOST_RUNNERS_PER_INSTANCE } from '../fleet/runner.js';

/** Each guess costs a request. */
const MAX_GUESSED_PREFIXES = 3;

/** The text around the instance id in a runner's name. */
interface NamePattern {
  prefix: string;
  suffix: string;
}

function patternOf(name: string, instanceId: string): NamePattern {
  const start = name.toLowerCase().indexOf(instanceId);
  return { prefix: name.slice(0, start), suffix: name.slice(start + instanceId.length) };
}

/** The function that it returns gives the names that an instance's runners would have, going by its owner's others. */
export function nameGuesser(fleet: ObservedInstance[], configuredPrefix: string): (instance: Instance) => string[] {
  const seen: NamePattern[] = [];
  for (const { instance, reading } of fleet)
    for (const { name } of reading.runners) seen.push(patternOf(name, instance.id));
  const plainPrefixes = seen.filter(({ suffix }) => !suffix).map(({ prefix }) => prefix);
  const prefixes = [...new Set([configuredPrefix, ...plainPrefixes])].slice(0, MAX_GUESSED_PREFIXES);
  const suffixed = new Map(seen.filter(({ suffix }) => suffix).map((one) => [`${one.prefix} ${one.suffix}`, one]));
  const numbered = [...suffixed.values()].slice(0, MOST_RUNNERS_PER_INSTANCE);

  return ({ id, namePrefix }) => [
    ...(namePrefix === undefined ? prefixes : [namePrefix]).map((prefix) => `${prefix}${id}`),
    ...numbered.map(({ prefix, suffix }) => `${prefix}${id}${suffix}`),
  ];
}
