import type { Pool } from '../fleet/pools.js';
import type { Services } from '../fleet/ports.js';
import { cached } from '../runtime/cached.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure } from '../runtime/failure.js';
import type { RoutingSettings } from './handlers.js';
import { parseVariable, required, type Variable } from './parse.js';
import { pools as poolsSchema } from './pools.js';
import { nonEmptyList } from './values.js';

/** Loads the pools from the environment or from SSM, since a long list does not fit in a Lambda's 4 KB of environment. */
export function poolsLoader(
  { parameters, clock }: Services<'parameters'>,
  settings: Pick<RoutingSettings, 'pools' | 'poolsParameter'> & Partial<Pick<RoutingSettings, 'enterprise'>>,
): (deadline: Deadline) => Promise<Pool[]> {
  async function read(deadline: Deadline): Promise<Pool[]> {
    if (settings.pools) return settings.pools;
    const name = settings.poolsParameter!;
    const [value] = await parameters.read([name], deadline);
    return parseStored(required(name, poolsSchema), value);
  }
  const withEnterprise = (pool: Pool): Pool =>
    settings.enterprise && !pool.scaleSet && pool.scope.type !== 'Enterprise'
      ? { ...pool, scope: settings.enterprise }
      : pool;
  return cached(clock, async (deadline) => (await read(deadline)).map(withEnterprise));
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
    const stored = names.flatMap((name, index) => parseStored(required(name, nonEmptyList), values[index]));
    return [...repositoryAllowList, ...stored];
  });
}

/** A parameter can be mended without a deployment, so a bad one is a failed read and not a bad setting. */
function parseStored<T>(variable: Variable<T>, text: string | undefined): T {
  const { value, problems } = parseVariable(variable, text);
  if (value === undefined) throw new Failure('rejected', `${variable.name}: ${problems.join('; ')}`);
  return value;
}
