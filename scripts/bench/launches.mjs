import { setTimeout as sleep } from 'node:timers/promises';
import { sign } from '@octokit/webhooks-methods';
import { LABELS, WEBHOOK_SECRET, withStack } from './stack.mjs';

// These are as in our Terraform module.
const BATCH_SIZE = 10;
const MAPPING_CONCURRENCY = 5;
const VISIBILITY_MS = 90_000;

const POLL_MS = 100;
/** Long enough for SSM's quota to fill again. */
const QUIET_MS = 2000;

const queueUrlOf = ({ aws }, pool) => `${aws.url}/123456789012/${pool}`;
const tokenOf = ({ aws }, instance) => [...aws.parameters].find(([name]) => name.endsWith(`/${instance.id}`))?.[1];
const readyOf = (stack) => stack.aws.instances.filter((one) => one.state !== 'terminated' && tokenOf(stack, one));

function addDispatches({ github, installation }, count, state = {}) {
  return Array.from({ length: count }, () => {
    const { id } = github.addJob('acme/api', { labels: LABELS, ...state });
    const job = { id, repositoryOwner: 'acme', repositoryName: 'api', installationId: installation.id };
    const body = JSON.stringify({ ...job, eventType: 'workflow_job', repoOwnerType: 'Organization' });
    return { messageId: `message-${id}`, receiptHandle: `handle-${id}`, body };
  });
}

function expectReady(stack, count) {
  const { length } = readyOf(stack);
  if (length !== count) throw new Error(`${length} instances have a token, and not ${count}`);
}

/** One batch in a new container, and then one in the same container, which has its credentials by then. */
export const tenJobs = ({ table }) =>
  withStack({ table }, async (stack) => {
    const { invoke } = await stack.startContainer();
    const cold = await invoke('scaleUpHandler', { Records: addDispatches(stack, 10) });
    await sleep(QUIET_MS);
    const warm = await invoke('scaleUpHandler', { Records: addDispatches(stack, 10) });
    expectReady(stack, 20);
    return { 'cold ms': cold.ms, 'warm ms': warm.ms };
  });

/** From the webhook's invocation until the token is in SSM. The message goes from one handler to the next at once. */
export const webhookToToken = ({ table }) =>
  withStack({ table }, async (stack) => {
    const { aws, github, installation, startContainer } = stack;
    const pool = { key: 'ci', environment: 'ci', queueUrl: queueUrlOf(stack, 'ci'), labelMatchers: [LABELS] };
    const settings = { RUNNER_POOLS: JSON.stringify([{ ...pool, organizationRunners: true }]) };
    const webhook = await startContainer({ settings });
    const scaleUp = await startContainer();

    async function oneJob() {
      const body = JSON.stringify({
        action: 'queued',
        workflow_job: { id: github.addJob('acme/api', { labels: LABELS }).id, labels: LABELS },
        repository: { full_name: 'acme/api', owner: { type: 'Organization' } },
        installation: { id: installation.id },
      });
      const headers = { 'x-github-event': 'workflow_job', 'x-hub-signature-256': await sign(WEBHOOK_SECRET, body) };
      const startedAt = Date.now();
      await webhook.invoke('webhookHandler', { headers, body });
      await scaleUp.invoke('scaleUpHandler', { Records: [{ messageId: 'message', body: aws.messages.pop().body }] });
      return tokenOf(stack, aws.instances.at(-1)).modifiedAt - startedAt;
    }

    const cold = await oneJob();
    await sleep(QUIET_MS);
    const warm = await oneJob();
    expectReady(stack, 2);
    return { 'cold ms': cold, 'warm ms': warm };
  });

/** Does what SQS and Lambda's mapping do, until the messages are gone. */
async function drainQueue({ aws }, containers, records) {
  const sentAt = Date.now();
  const messages = new Set(records.map((record) => ({ record, visibleAt: sentAt, receives: 0 })));

  function visibleAtAfter({ record }, receivedAt) {
    const changes = aws
      .callsTo('ChangeMessageVisibilityBatch')
      .filter(({ at }) => at > receivedAt)
      .flatMap(({ at, input }) => input.Entries.map((entry) => ({ at, ...entry })));
    const change = changes.findLast(({ ReceiptHandle }) => ReceiptHandle === record.receiptHandle);
    return change ? change.at + change.VisibilityTimeout * 1000 : receivedAt + VISIBILITY_MS;
  }

  async function deliver({ invoke }, batch) {
    const receivedAt = Date.now();
    const Records = batch.map((message) => {
      message.visibleAt = Infinity;
      const attributes = { SentTimestamp: `${sentAt}`, ApproximateReceiveCount: `${++message.receives}` };
      return { ...message.record, attributes };
    });
    const { result } = await invoke('scaleUpHandler', { Records });
    for (const message of batch) {
      const isKept = result.batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === message.record.messageId);
      if (isKept) message.visibleAt = visibleAtAfter(message, receivedAt);
      else messages.delete(message);
    }
  }

  await Promise.all(
    containers.map(async (container) => {
      while (messages.size > 0) {
        const batch = [...messages].filter(({ visibleAt }) => visibleAt <= Date.now()).slice(0, BATCH_SIZE);
        await (batch.length > 0 ? deliver(container, batch) : sleep(POLL_MS));
      }
    }),
  );
}

/** On Lambda each container has a processor of its own. Here they share a few, so they start one by one, on a cancelled job. */
async function startWarmContainer(stack, settings) {
  const container = await stack.startContainer({ settings });
  const [record] = addDispatches(stack, 1, { status: 'completed', conclusion: 'cancelled' });
  await container.invoke('scaleUpHandler', { Records: [{ ...record, attributes: { ApproximateReceiveCount: '2' } }] });
  return container;
}

/** 300 jobs come at once to five pools. Twenty seconds later, a single job comes to a sixth. */
export const burst = () =>
  withStack({ table: true }, async (stack) => {
    async function startPool(ENVIRONMENT, concurrency) {
      const settings = { ENVIRONMENT, SCALE_UP_EARLY_RETURN_QUEUE_URL: queueUrlOf(stack, ENVIRONMENT) };
      const containers = [];
      while (containers.length < concurrency) containers.push(await startWarmContainer(stack, settings));
      return containers;
    }
    async function timeQueue(containers, count) {
      const startedAt = Date.now();
      await drainQueue(stack, containers, addDispatches(stack, count));
      return Date.now() - startedAt;
    }

    const pools = [];
    for (const name of ['a', 'b', 'c', 'd', 'e']) pools.push(await startPool(name, MAPPING_CONCURRENCY));
    const quietPool = await startPool('quiet', 1);
    const [singleMs, ...poolsMs] = await Promise.all([
      sleep(20_000).then(() => timeQueue(quietPool, 1)),
      ...pools.map((containers) => timeQueue(containers, 60)),
    ]);
    expectReady(stack, 301);
    return {
      'all ready ms': Math.max(...poolsMs),
      'single job ms': singleMs,
      'instances wasted': stack.aws.instances.length - readyOf(stack).length,
    };
  });
