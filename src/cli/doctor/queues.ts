import type { Pool } from '../../fleet/pools.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed } from '../../runtime/failure.js';
import { queuesOf, type ConsumedQueue } from '../deployment/triggers.js';
import { counted } from '../format.js';
import { checkEach, inAMinute, only, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, REAPPLY, type Finding } from './finding.js';
import { fixFor } from './parameters.js';

const { ok, warn, fail, unasked } = findingsOf('queues');

/** One queue can have several URLs, which differ in their hosts. */
const isSameQueue = (a: string, b: string) => new URL(a).pathname === new URL(b).pathname;

/** The URLs of the queues that a handler sends to. */
export function destinationsOf(handler: ValidHandler, routes: Pool[]): string[] {
  switch (handler.name) {
    case 'webhookHandler':
    case 'reconcileHandler':
      return routes.map(({ queueUrl }) => queueUrl);
    case 'instanceEventHandler':
      return (handler.settings.pools ?? handler.settings.poolsParameter) ? routes.map(({ queueUrl }) => queueUrl) : [];
    case 'scaleSetHandler':
      return routes.flatMap(({ scaleSet, queueUrl }) => (scaleSet ? queueUrl : []));
    case 'jobRetryCheck':
      return [handler.settings.buildQueueUrl];
    case 'scaleUpHandler': {
      const { enable, queueUrl } = handler.settings.jobRetry;
      return enable && queueUrl ? [queueUrl] : [];
    }
    default:
      return [];
  }
}

/** Returns the findings, and the queues that feed each handler. */
export async function checkQueues(examination: Examination) {
  const { aws, handlers, routes, session } = examination;
  const consumed = new Map<ValidHandler, ConsumedQueue[]>();

  const consumers = await checkEach(only(handlers, 'scaleUpHandler', 'jobRetryCheck'), async (handler) => {
    const queues = await attempt(queuesOf(handler, session));
    if (!queues) return [];
    if (failed(queues)) {
      return queues.kind === 'not-found'
        ? [fail(`its queue is gone: ${queues.message}`, REAPPLY)]
        : [unasked('its queues', queues, 'lambda:ListEventSourceMappings, sqs:GetQueueUrl and sqs:GetQueueAttributes')];
    }
    consumed.set(handler, queues);
    return checkMappings(handler, queues, routes);
  });

  const queues = [...consumed.values()].flat();
  const urls = [...handlers.flatMap((handler) => destinationsOf(handler, routes)), ...queues.map(({ url }) => url)];
  const distinct = urls.filter((url, index) => urls.findIndex((other) => isSameQueue(url, other)) === index);
  const depths = await mapConcurrently(distinct, async (url) => {
    const depth = await attempt(aws.queues.depth(url, inAMinute()));
    return failed(depth)
      ? fail(`${url}: ${depth.message}`, fixFor(depth, "Correct the queue's URL", 'sqs:GetQueueAttributes on it'))
      : ok(`${url} holds ${counted(depth, 'message')}`);
  });

  const deadLetters = await mapConcurrently(
    queues.flatMap((queue) => queue.deadLetters ?? []),
    async ({ name, url }) => {
      const depth = await attempt(aws.queues.depth(url, inAMinute()));
      if (failed(depth)) return [unasked(name, depth, 'sqs:GetQueueAttributes on it')];
      return depth > 0 ? [warn(`${name} holds ${counted(depth, 'dead letter')}`, 'See docs/runbook.md.')] : [];
    },
  );
  return { consumed, findings: [...depths, ...consumers, ...deadLetters.flat()] };
}

function checkMappings(handler: ValidHandler, queues: ConsumedQueue[], routes: Pool[]): Finding[] {
  if (queues.length === 0) return [warn('no queue feeds the function', REAPPLY)];
  const findings = queues
    .filter(({ mapping }) => !mapping.enabled)
    .map(({ name, mapping }) =>
      warn(
        `${name} is not being read, because its mapping is disabled`,
        `Enable the event source mapping ${mapping.id}, unless the pause is meant.`,
      ),
    );
  if (handler.name !== 'scaleUpHandler') return findings;

  for (const { name } of queues.filter(({ mapping }) => !mapping.reportsItemFailures)) {
    findings.push(
      fail(
        `dispatches in ${name} that must wait are deleted instead`,
        'Turn on ReportBatchItemFailures in its event source mapping.',
      ),
    );
  }
  const { earlyReturnQueueUrl } = handler.settings;
  if (earlyReturnQueueUrl && !queues.some(({ url }) => isSameQueue(url, earlyReturnQueueUrl))) {
    findings.push(
      warn(
        `SCALE_UP_EARLY_RETURN_QUEUE_URL is not a queue that the function reads, so no dispatch comes back early`,
        `Set it to ${queues[0]!.url}.`,
      ),
    );
  }
  const route = routes.find(({ environment }) => environment === handler.settings.environment);
  if (route && !queues.some(({ url }) => isSameQueue(url, route.queueUrl))) {
    findings.push(
      fail(`the jobs of pool ${route.key} go to ${route.queueUrl}, which the function does not read`, REAPPLY),
    );
  }
  return findings;
}
