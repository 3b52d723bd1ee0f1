import { describeFunction } from '../../aws/lambda.js';
import { openSession, type AwsSession } from '../../aws/session.js';
import { tolerate } from '../../runtime/failure.js';
import type { HandlerName } from '../../wiring/handlers.js';
import { UsageError } from '../exit.js';
import { deployedSourceReader, localSource, type SettingsSource, type SourceOptions } from '../settings/source.js';
import type { Terminal } from '../terminal.js';
import { findByPrefix } from './by-prefix.js';
import { isHandlerName, servesOnePool, type Deployment } from './deployment.js';

/** Finds what `--prefix`, `--function` or `--env-file` selects. With none of them, the settings are the shell's. */
export async function findDeployment(options: SourceOptions, terminal: Terminal): Promise<Deployment> {
  const regionInArn = /^arn:[\w-]+:lambda:([\w-]+):/.exec(options.function ?? '')?.[1];
  let opened: Promise<AwsSession> | undefined;
  const session = () => (opened ??= openSession({ region: options.region ?? regionInArn, profile: options.profile }));

  if (options.prefix !== undefined) {
    terminal.progress(`Finding the functions of ${options.prefix}...`);
    return { ...(await findByPrefix(options.prefix, await session())), session };
  }
  if (options.function !== undefined) {
    terminal.progress(`Reading the settings of ${options.function}...`);
    return { ...fromOneSource(await functionSource(options.function, await session())), session };
  }
  return { ...fromOneSource(localSource(options.envFile, terminal.environment)), session };
}

async function functionSource(name: string, session: AwsSession): Promise<SettingsSource> {
  const deployed = await describeFunction(session, name).catch(tolerate('not-found'));
  if (deployed) return deployedSourceReader(session)(deployed);
  throw new UsageError(`there is no Lambda function ${name} in ${session.region}`, 'Check --region and --profile.');
}

function fromOneSource(source: SettingsSource): Omit<Deployment, 'session'> {
  const environment = source.environment.ENVIRONMENT?.trim() ?? '';
  const handlers = handlersUsing(source).map((name) => ({ name, source }));
  const ofPool = handlers.filter(({ name }) => servesOnePool(name));
  return {
    name: environment,
    description: source.description,
    isWhole: false,
    pools: ofPool.length > 0 ? [{ key: environment, environment, handlers: ofPool }] : [],
    removedPools: [],
    shared: handlers.filter(({ name }) => !servesOnePool(name)),
    ledgerTable: source.environment.LEDGER_TABLE?.trim() || undefined,
    caveats: [],
  };
}

/** A function names its handler. For local settings, a handler counts if a variable that only it needs is set. */
function handlersUsing({ deployed, environment }: SettingsSource): HandlerName[] {
  if (deployed) {
    if (isHandlerName(deployed.handler)) return [deployed.handler];
    throw new UsageError(`${deployed.name} runs "${deployed.handler}", which is not a handler of this project`);
  }
  const has = (...names: string[]) => names.some((name) => environment[name]?.trim());
  const hasApp = has('PARAMETER_GITHUB_APP_ID_NAME', 'PARAMETER_GITHUB_APP_KEY_BASE64_NAME');
  const signs: [HandlerName, boolean][] = [
    ['scaleDownHandler', hasApp],
    ['scaleUpHandler', has('LAUNCH_TEMPLATE_NAME', 'SUBNET_IDS', 'INSTANCE_TYPES')],
    ['adjustPool', has('RUNNER_OWNER')],
    ['jobRetryCheck', has('JOB_QUEUE_SCALE_UP_URL')],
    ['ssmHousekeeper', has('SSM_CLEANUP_CONFIG')],
    ['jobEventHandler', has('JOB_EVENT_ENVIRONMENTS')],
    ['webhookHandler', has('PARAMETER_GITHUB_APP_WEBHOOK_SECRET')],
    ['reconcileHandler', hasApp && has('RUNNER_POOLS', 'PARAMETER_RUNNER_POOLS_NAME')],
    ['scaleSetHandler', hasApp && !!environment.RUNNER_POOLS?.includes('"scaleSet"')],
    ['instanceEventHandler', has('INSTANCE_EVENT_ENVIRONMENTS')],
    ['bakeHandler', has('BAKE_DEPLOYMENT')],
    ['runnerReleaseHandler', has('PARAMETER_RUNNER_RELEASE_NAME')],
  ];
  const inUse = signs.filter(([, isPresent]) => isPresent).map(([name]) => name);
  return inUse.length > 0 ? inUse : ['scaleDownHandler'];
}
