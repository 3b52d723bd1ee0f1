// The loopback fakes that a benchmark runs against, with the services' latency and rate limits, and containers to run on them.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { STOCK } from '../../test/settings/stock-environment.js';
import { refusal, startFakeAws } from '../../test/support/fake-aws.js';
import { startFakeGitHub } from '../../test/support/fake-github.js';
import { createLedgerTable } from '../../test/support/ledger-table.js';

export const BUNDLE = fileURLToPath(new URL('../../dist/lambda/index.js', import.meta.url));
export const LABELS = ['self-hosted', 'linux', 'x64'];
export const WEBHOOK_SECRET = 'bench';

export const GITHUB_LATENCY_MS = 100;
const AWS_LATENCY_MS = 50;
const SSM_WRITES_PER_SECOND = 3;
const REGISTRATIONS_PER_MINUTE = 180;

/** Runs `measure` on a new stack. With `latency` false, the fakes answer at once. */
export async function withStack({ table = false, latency = true }, measure) {
  const [aws, github] = await Promise.all([startFakeAws(), startFakeGitHub()]);
  aws.addParameter('/app/id', github.app.id);
  aws.addParameter('/app/key', github.app.keyBase64);
  aws.addParameter('/app/secret', WEBHOOK_SECRET);
  const installation = github.install('acme');
  github.addRepository('acme/api');
  if (latency) {
    aws.fault(() => true, slowed(AWS_LATENCY_MS, ssmQuota()));
    github.fault(() => true, slowed(GITHUB_LATENCY_MS, registrationLimit()));
  }

  const ledger = table ? await startLedger(aws) : undefined;
  const environment = {
    ...Object.assign({}, ...Object.values(STOCK)),
    ...aws.environment,
    ...ledger?.environment,
    NODE_NO_WARNINGS: '1',
    LOG_LEVEL: 'error',
    GHES_URL: github.url,
    ENABLE_ORGANIZATION_RUNNERS: 'true',
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    ENABLE_JIT_CONFIG: 'true',
    ENABLE_JOB_QUEUED_CHECK: 'false',
    RUNNERS_MAXIMUM_COUNT: '-1',
    PARAMETER_GITHUB_APP_WEBHOOK_SECRET: '/app/secret',
  };
  const children = [];

  async function startContainer({ settings, bundle = BUNDLE, execArgv = [] } = {}) {
    const child = fork(new URL('container.mjs', import.meta.url), [bundle], {
      env: { ...environment, ...settings },
      execArgv,
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const exited = once(child, 'exit');
    children.push({ child, exited });
    const nextMessage = async () => {
      const [message] = await Promise.race([once(child, 'message'), exited]);
      if (!child.connected) throw new Error('the container crashed');
      return message;
    };
    const { loadMs } = await nextMessage();
    const invoke = (handler, event = {}) => {
      child.send({ handler, event });
      return nextMessage();
    };
    return { loadMs, invoke };
  }

  try {
    return await measure({ aws, github, installation, startContainer });
  } finally {
    for (const { child } of children) if (child.connected) child.disconnect();
    await Promise.all(children.map(({ exited }) => exited));
    await Promise.all([aws.close(), github.close(), ledger?.close()]);
  }
}

/** A limit counts a call when it arrives, and the answer comes later. */
const slowed = (ms, limit) => (call) => sleep(ms, limit(call));

function ssmQuota() {
  let tokens = SSM_WRITES_PER_SECOND;
  let countedAt = 0;
  return ({ action, at }) => {
    if (action !== 'PutParameter') return undefined;
    tokens = Math.min(SSM_WRITES_PER_SECOND, tokens + ((at - countedAt) / 1000) * SSM_WRITES_PER_SECOND);
    countedAt = at;
    if (tokens < 1) return refusal('ThrottlingException');
    tokens -= 1;
    return undefined;
  };
}

function registrationLimit() {
  const times = [];
  return ({ route, at }) => {
    if (!route.endsWith('generate-jitconfig')) return undefined;
    if (times.at(-REGISTRATIONS_PER_MINUTE) > at - 60_000) return { status: 429, headers: { 'retry-after': 60 } };
    times.push(at);
    return undefined;
  };
}

async function startLedger(aws) {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const {
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
  } = aws.environment;
  const client = new DynamoDBClient({ endpoint, region, credentials: { accessKeyId, secretAccessKey } });
  await createLedgerTable(client, 'ledger');
  client.destroy();
  return {
    environment: { LEDGER_TABLE: 'ledger', AWS_ENDPOINT_URL_DYNAMODB: endpoint },
    close: () => new Promise((resolve) => server.close(resolve)),
  };
}
