import { listFunctions, type DeployedFunction } from '../../aws/lambda.js';
import type { AwsSession } from '../../aws/session.js';
import { ssmParameters } from '../../aws/ssm.js';
import { defaultClients } from '../../wiring/default-clients.js';
import type { Pool } from '../../fleet/pools.js';
import { readRemovedPools } from '../../observe/removed-pools.js';
import { MINUTE_MS, systemClock } from '../../runtime/clock.js';
import { groupBy, mapConcurrently } from '../../runtime/collections.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, Failure } from '../../runtime/failure.js';
import type { HandlerName } from '../../wiring/handlers.js';
import { parseVariable, required } from '../../settings/parse.js';
import { pools as poolsSchema } from '../../settings/pools.js';
import { UsageError } from '../exit.js';
import { deployedSourceReader, type Caveat } from '../settings/source.js';
import {
  allHandlers,
  handlerNamed,
  isHandlerName,
  servesOnePool,
  type ConfiguredHandler,
  type DeployedPool,
  type Deployment,
} from './deployment.js';
import { deploymentOwning, type Router } from './ownership.js';

const environmentOf = ({ environment }: DeployedFunction) => environment.ENVIRONMENT?.trim() ?? '';
const isRouter = ({ handler }: DeployedFunction) =>
  ['webhookHandler', 'reconcileHandler', 'scaleSetHandler'].includes(handler);

/** Finds a deployment's functions by their handlers and their `ENVIRONMENT`, whatever the functions are called. */
export async function findByPrefix(prefix: string, session: AwsSession): Promise<Omit<Deployment, 'session'>> {
  const everyFunction = await listFunctions(session);
  const candidates = everyFunction.filter(({ handler }) => isHandlerName(handler));
  const unreadable = candidates.filter(
    ({ name, environmentError }) => environmentError && name.startsWith(`${prefix}-`),
  );
  const byEnvironment = groupBy(candidates.filter(environmentOf), environmentOf);
  const { routers, caveats } = await readRouters(prefix, byEnvironment, session);
  const routes = routers.find(({ name }) => name === prefix)?.routes ?? [];

  const ownerOf = (environment: string) => deploymentOwning(environment, byEnvironment.get(environment) ?? [], routers);
  const poolEnvironments = new Set([
    ...routes.map((route) => route.environment),
    ...candidates.filter(({ handler }) => servesOnePool(handler)).map(environmentOf),
  ]);
  poolEnvironments.delete('');
  const ownEnvironments = [...poolEnvironments].filter((environment) => ownerOf(environment) === prefix);
  // Under the incumbent's root module, the one pool has the same `ENVIRONMENT` as the functions that serve all pools.
  const isShared = (one: DeployedFunction) => environmentOf(one) === prefix && !servesOnePool(one.handler);
  const sharedFunctions = candidates.filter(isShared);

  if (ownEnvironments.length === 0 && !sharedFunctions.some(isRouter)) {
    if (unreadable[0]) throw new Failure('denied', unreadable[0].environmentError!);
    if (poolEnvironments.has(prefix)) {
      throw new UsageError(`${prefix} is a pool, not a deployment`, `Pass --prefix ${ownerOf(prefix)}.`);
    }
    const others = [...new Set([...poolEnvironments].map(ownerOf))].sort();
    throw new UsageError(
      `there is no deployment ${prefix} in ${session.region}`,
      others.length > 0 ? `Deployments there: ${others.join(', ')}.` : 'Check --region and --profile.',
    );
  }

  const readSource = deployedSourceReader(session);
  const configure = (functions: DeployedFunction[]) =>
    mapConcurrently(functions, async (one) => ({ name: one.handler as HandlerName, source: await readSource(one) }));
  const shared = await configure(sharedFunctions);
  const pools = await mapConcurrently(ownEnvironments, async (environment): Promise<DeployedPool> => {
    const route = routes.find((one) => one.environment === environment);
    const key =
      route?.key ?? (environment.startsWith(`${prefix}-`) ? environment.slice(prefix.length + 1) : environment);
    const functions = (byEnvironment.get(environment) ?? []).filter((one) => !isShared(one) && !isRouter(one));
    return { key, environment, route, handlers: await configure(functions) };
  });
  const handlers = allHandlers({ shared, pools });
  const removedPools = await attempt(findRemovedPools(shared, session));
  if (failed(removedPools)) {
    caveats.push({
      problem: `could not read the earlier routing tables of ${prefix} (${removedPools.message}), so its removed pools are left out`,
      fix: 'Get ssm:GetParameterHistory on the parameter that PARAMETER_RUNNER_POOLS_NAME names.',
    });
  }

  return {
    name: prefix,
    description: `the ${handlers.length} functions of ${prefix}`,
    isWhole: true,
    pools: pools.sort((a, b) => a.key.localeCompare(b.key, 'en')),
    removedPools: failed(removedPools) ? [] : removedPools,
    shared,
    incumbentWebhook: everyFunction.find(
      ({ name, handler }) => name === `${prefix}-webhook` && !isHandlerName(handler),
    ),
    ledgerTable: handlers.map(({ source }) => source.environment.LEDGER_TABLE?.trim()).find(Boolean),
    caveats: [
      ...caveats,
      ...unreadable.map(({ environmentError }) => ({
        problem: `${environmentError}; it may be a part of ${prefix}`,
        fix: "Get kms:Decrypt on the function's key.",
      })),
    ],
  };
}

const parametersIn = (session: AwsSession) => ssmParameters(defaultClients(session).ssm, systemClock, 1);

async function findRemovedPools(shared: ConfiguredHandler[], session: AwsSession): Promise<DeployedPool[]> {
  const table = handlerNamed(shared, 'removedPoolsHandler')?.source.environment.PARAMETER_RUNNER_POOLS_NAME?.trim();
  if (!table) return [];
  const pools = await readRemovedPools(parametersIn(session), table, new Deadline(systemClock, MINUTE_MS));
  return pools.map((removed) => ({ key: removed.key, environment: removed.environment, removed, handlers: [] }));
}

/** Reads the routing table of `prefix`, and of any deployment that `prefix` could be a pool of. */
async function readRouters(prefix: string, byEnvironment: Map<string, DeployedFunction[]>, session: AwsSession) {
  const routers: Router[] = [];
  const caveats: Caveat[] = [];
  for (const [name, functions] of byEnvironment) {
    const router = functions.find(isRouter);
    if (!router) continue;
    const routes = `${prefix}-`.startsWith(`${name}-`) ? await attempt(readRoutes(router, session)) : undefined;
    routers[name === prefix ? 'unshift' : 'push']({ name, routes: failed(routes) ? undefined : routes });
    if (name === prefix && failed(routes)) {
      caveats.push({
        problem: `could not read the routing table of ${prefix} (${routes.message}), so its pools were found by name`,
        fix: 'Check the parameter that PARAMETER_RUNNER_POOLS_NAME names, and your right to read it.',
      });
    }
  }
  return { routers, caveats };
}

/** Reads only the table, so that a mistake in another setting of the function does not hide the pools. */
async function readRoutes({ environment }: DeployedFunction, session: AwsSession): Promise<Pool[]> {
  const parameter = environment.PARAMETER_RUNNER_POOLS_NAME?.trim();
  const [text] = parameter
    ? await parametersIn(session).read([parameter], new Deadline(systemClock, MINUTE_MS))
    : [environment.RUNNER_POOLS];
  const { value, problems } = parseVariable(required('RUNNER_POOLS', poolsSchema), text);
  if (!value) throw new Failure('rejected', `${parameter || 'RUNNER_POOLS'}: ${problems.join('; ')}`);
  return value;
}
