import type { Pool } from '../../fleet/pools.js';
import type { Services } from '../../fleet/ports.js';
import { mapConcurrently } from '../../runtime/collections.js';
import type { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import { poolsLoader } from '../../settings/load-pools.js';
import { counted } from '../format.js';
import { findingsOf, type Finding } from './finding.js';
import type { Handlers } from './settings.js';

const fixFor = ({ kind }: Failure, missing: string, rights: string) =>
  kind === 'not-found'
    ? `${missing}, or check --region and --profile.`
    : kind === 'denied'
      ? `Your credentials need ${rights}, and so does the function's role.`
      : 'Check the name, the network and any AWS_ENDPOINT_URL, then try again.';

function parametersNamed(handlers: Handlers): string[] {
  const names = Object.values(handlers).flatMap((settings) => [
    ...('appIdParameters' in settings
      ? [...settings.appIdParameters, ...settings.appKeyParameters, ...(settings.installationIdParameters ?? [])]
      : []),
    'amiParameter' in settings && settings.amiParameter,
    'secretParameter' in settings && settings.secretParameter,
    'poolsParameter' in settings && settings.poolsParameter,
    ...('allowListParameters' in settings ? settings.allowListParameters : []),
  ]);
  return [...new Set(names.filter((name): name is string => !!name))];
}

/** By name, and read one by one, because one refusal fails a whole call. No value is shown. */
export async function checkParameters(
  { parameters }: Services<'parameters'>,
  handlers: Handlers,
  deadline: Deadline,
): Promise<Map<string, Finding>> {
  const { ok, fail } = findingsOf('ssm');
  const findings = await mapConcurrently(parametersNamed(handlers), async (name): Promise<[string, Finding]> => {
    const result = await attempt(parameters.read([name], deadline));
    if (!failed(result)) return [name, ok(`${name} can be read`)];
    const fix = fixFor(
      result,
      'Create the parameter',
      'ssm:GetParameters on it (and kms:Decrypt for a key of your own)',
    );
    return [name, fail(result.message.includes(name) ? result.message : `${name}: ${result.message}`, fix)];
  });
  return new Map(findings);
}

export async function checkQueues(
  services: Services<'parameters' | 'queues'>,
  handlers: Handlers,
  deadline: Deadline,
): Promise<Finding[]> {
  const { ok, fail } = findingsOf('queues');
  const routing = handlers.webhookHandler ?? handlers.reconcileHandler;
  const pools: Pool[] | Failure = routing ? await attempt(poolsLoader(services, routing)(deadline)) : [];
  if (failed(pools)) return [fail(`no pools: ${pools.message}`, `Put valid pools in ${routing?.poolsParameter}.`)];

  const retry = handlers.scaleUpHandler?.jobRetry;
  const urls = [
    ...pools.map(({ queueUrl }) => queueUrl),
    handlers.jobRetryCheck?.buildQueueUrl,
    retry?.enable && retry.queueUrl,
  ];
  return mapConcurrently([...new Set(urls.filter((url): url is string => !!url))], async (url) => {
    const depth = await attempt(services.queues.depth(url, deadline));
    return failed(depth)
      ? fail(`${url}: ${depth.message}`, fixFor(depth, "Correct the queue's URL", 'sqs:GetQueueAttributes on it'))
      : ok(`${url} holds ${counted(depth, 'message')}`);
  });
}
