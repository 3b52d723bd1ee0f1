import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import type { Deadline } from '../runtime/deadline.js';
import type { RoutingSettings } from './handlers.js';
import { parseSettings, required } from './parse.js';
import { pools as poolsSchema } from './pools.js';
import { nonEmptyList } from './values.js';

/** Loads the pools from the environment or from SSM, since a long list does not fit in a Lambda's 4 KB of environment. */
export function poolsLoader(
  { parameters, clock }: Services<'parameters'>,
  settings: RoutingSettings,
): (deadline: Deadline) => Promise<Pool[]> {
  return cached(clock, async (deadline) => {
    if (settings.pools) return settings.pools;
    const name = settings.poolsParameter!;
    const [value] = await parameters.read([name], deadline);
    return parseSettings({ [name]: value }, { pools: required(name, poolsSchema) }).pools;
  });
}

/**
 * A long allow list comes from several SSM parameters, and adds to the one in the environment.
 * A parameter that lists nothing is an error, because an empty allow list would allow every repository.
 */
export function allowListLoader(
  { parameters, clock }: Services<'parameters'>,
  { repositoryAllowList, allowListParameters: names }: RoutingSettings,
): (deadline: Deadline) => Promise<string[]> {
  return cached(clock, async (deadline) => {
    if (names.length === 0) return repositoryAllowList;
    const values = await parameters.read(names, deadline);
    const stored = names.flatMap(
      (name, index) => parseSettings({ [name]: values[index] }, { piece: required(name, nonEmptyList) }).piece,
    );
    return [...repositoryAllowList, ...stored];
  });
}
