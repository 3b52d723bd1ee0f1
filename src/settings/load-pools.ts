import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import type { Deadline } from '../runtime/deadline.js';
import type { RoutingSettings } from './handlers.js';
import { parseSettings, required } from './parse.js';
import { pools as poolsSchema } from './pools.js';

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
