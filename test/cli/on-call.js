// A deployment on loopback whose functions really run, so that the commands read what the handlers wrote.
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { onTestFinished, vi } from 'vitest';
import { dynamoDbStore } from '../../src/aws/dynamodb.js';
import { SILENT_RUNTIME } from '../../src/cli/deployment/deployment.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { connectAll, connectAws } from '../../src/wiring/connect.js';
import { defaultClients } from '../../src/wiring/default-clients.js';
import { readSettings } from '../../src/wiring/handlers.js';
import { startHandler } from '../../src/wiring/start.js';
import { createLedgerTable } from '../support/ledger-table.js';
import { minutesAgo, startDeployment } from './deployment.js';
import { applyIncumbent, applyOurModule } from './modules.js';
import { runnerctl } from './runnerctl.js';

async function startTable() {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', `http://127.0.0.1:${server.address().port}`);
  const client = new DynamoDBClient({ maxAttempts: 1 });
  onTestFinished(() => {
    client.destroy();
    server.close();
    server.closeAllConnections();
  });
  await createLedgerTable(client, 'ci-ledger');
  return dynamoDbStore(client, SILENT_RUNTIME.clock, 'ci-ledger');
}

/** The deployment `ci` has the pools `linux` and `arm`, with one slot each. `linux` has a warm pool. */
export async function startOnCall({ ledger = true, incumbent = false, linux = {} } = {}) {
  const world = await startDeployment();
  const { aws, account, github } = world;
  const fn = (name) => account.functionNamed(`ci-${name}`);
  if (incumbent) {
    applyIncumbent(world, 'ci', ['linux', 'arm']);
  } else {
    applyOurModule(world, 'ci', { linux, arm: {} });
    for (const key of ['linux', 'arm']) fn(`${key}-scale-up`).variables.RUNNERS_MAXIMUM_COUNT = '1';
    const variables = { ...fn('linux-scale-up').variables, RUNNER_OWNER: 'acme' };
    account.addFunction('ci-linux-pool', 'adjustPool', variables, { schedules: [{ expression: 'rate(5 minutes)' }] });
  }
  const table = ledger && !incumbent ? await startTable() : undefined;
  if (!table) for (const { variables } of account.functions) delete variables.LEDGER_TABLE;

  async function invoke(name, event = {}, timeoutMs = 60_000) {
    const { handler, variables } = fn(name);
    const settings = readSettings(handler, variables);
    const write = (message, fields) =>
      account.logs.push({
        group: `/aws/lambda/ci-${name}`,
        timestamp: Date.now(),
        message: JSON.stringify({ message, ...fields }),
      });
    const runtime = { ...SILENT_RUNTIME, log: { debug: () => {}, info: write, warn: write, error: write } };
    const services = (handler === 'webhookHandler' ? connectAws : connectAll)(defaultClients(), runtime, settings);
    return startHandler(handler, services, settings, table)(event, new Deadline(runtime.clock, timeoutMs));
  }

  function sendWebhook(job) {
    const repository = { full_name: 'acme/api', owner: { login: 'acme', type: 'Organization' } };
    const body = JSON.stringify({ action: job.status, workflow_job: job, repository });
    const signature = `sha256=${createHmac('sha256', 'webhook-secret-value').update(body).digest('hex')}`;
    return invoke('webhook', { headers: { 'x-github-event': 'workflow_job', 'x-hub-signature-256': signature }, body });
  }

  const addJob = (fields) =>
    github.addJob('acme/api', {
      labels: ['self-hosted', 'linux'],
      created_at: new Date(minutesAgo(10)).toISOString(),
      ...fields,
    });

  return {
    ...world,
    fn,
    table,
    invoke,
    addJob,
    ctl: (...argv) => runnerctl([...argv, '--prefix', 'ci']),
    addToPool: (key, { tags, ...fields } = {}) =>
      world.addInstance({ tags: { 'ghr:environment': `ci-${key}`, ...tags }, ...fields }),
    queueJob: async (fields) => {
      const job = addJob(fields);
      await sendWebhook(job);
      return job;
    },
    updateJob: async (job, fields) => {
      github.runs.find(({ id }) => id === job.run_id).status = fields.status;
      await sendWebhook(Object.assign(job, fields));
    },
    /** Gives the messages on the build queue of `linux` to its scale-up, and returns the reason for each. */
    scaleUp: async () => {
      const messages = aws.messages.filter(({ queueUrl }) => queueUrl.endsWith('ci-linux-builds'));
      const Records = messages.map(({ body }, index) => ({ messageId: String(index), body }));
      const { detailed, result } = await invoke('linux-scale-up', { Records });
      const kept = result.batchItemFailures.map(({ itemIdentifier }) => messages[itemIdentifier]);
      aws.messages = aws.messages.filter((message) => !messages.includes(message) || kept.includes(message));
      return detailed.map(({ reason }) => reason);
    },
  };
}
