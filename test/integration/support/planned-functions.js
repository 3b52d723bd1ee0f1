// Runs the functions of a plan in this process, each with its planned environment, against the loopback fakes.
import { once } from 'node:events';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { onTestFinished, vi } from 'vitest';
import { createControlPlane } from '../../../src/wiring/control-plane.js';
import { defaultClients } from '../../../src/wiring/default-clients.js';
import { startWorld } from '../../control-plane/deploy.js';
import { createFakeClock } from '../../support/fake-clock.js';
import { startFakeReleases } from '../../support/fake-releases.js';
import { createLedgerTable } from '../../support/ledger-table.js';

export const metricKey = (namespace, name, dimensions) =>
  [namespace, name, ...Object.entries(dimensions).map(String).sort()].join(' ');

/** The values in a log's embedded metrics, by `metricKey`. */
export const metricsIn = (log) =>
  new Map(
    log
      .split('\n')
      .filter((line) => line.includes('"CloudWatchMetrics"'))
      .map((line) => JSON.parse(line))
      .flatMap((entry) =>
        entry._aws.CloudWatchMetrics.flatMap(({ Namespace, Metrics, Dimensions: [names] }) => {
          const dimensions = Object.fromEntries(names.map((name) => [name, entry[name]]));
          return Metrics.map(({ Name }) => [metricKey(Namespace, Name, dimensions), entry[Name]]);
        }),
      ),
  );

async function startTable(name, region) {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new DynamoDBClient({ endpoint: `http://127.0.0.1:${server.address().port}`, region, maxAttempts: 1 });
  onTestFinished(() => {
    client.destroy();
    server.close();
    server.closeAllConnections();
  });
  await createLedgerTable(client, name);
  const calls = [];
  const record =
    (next, { commandName }) =>
    (request) => {
      calls.push({ action: commandName.replace(/(Item)?Command$/, ''), input: request.input });
      return next(request);
    };
  client.middlewareStack.add(record, { step: 'serialize' });
  return { client, calls };
}

/** `resources` lists the plan's resources of a type. Each function keeps one container. */
export async function startPlanned(resources) {
  const { aws, github, clock } = await startWorld(createFakeClock());
  const releases = await startFakeReleases();
  onTestFinished(() => releases.close());
  releases.publish('2.330.0');
  for (const { name, insecure_value } of resources('aws_ssm_parameter')) aws.addParameter(name, insecure_value);
  const table = await startTable(resources('aws_dynamodb_table')[0].name, aws.environment.AWS_REGION);

  const functions = new Map(
    resources('aws_lambda_function').map((one) => {
      const settings = { ...one.environment[0].variables, GHES_URL: github.url, RUNNER_RELEASES_URL: releases.url };
      const clients = { ...aws.clients(), dynamodb: table.client, octokit: defaultClients().octokit };
      return [one.function_name, { ...one, plane: createControlPlane({ ...clients, settings, clock }) }];
    }),
  );

  /** Resolves to what one invocation logged, and the calls that it made. */
  async function invoke(name, event = {}) {
    const { plane, handler, timeout } = functions.get(name);
    let log = '';
    const spies = [process.stdout, process.stderr].map((stream) =>
      vi.spyOn(stream, 'write').mockImplementation((text) => (log += text).length > 0),
    );
    const result = await plane[handler.replace('index.', '')](event, {
      getRemainingTimeInMillis: () => timeout * 1000,
    }).finally(() => spies.forEach((spy) => spy.mockRestore()));
    const gitHub = [...github.calls.splice(0), ...releases.requests.splice(0).map((route) => ({ route }))];
    return { result, log, aws: aws.calls.splice(0), table: table.calls.splice(0), gitHub };
  }

  return { github, clock, table, functions, invoke };
}
