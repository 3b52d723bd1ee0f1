// The module's alarms and its idle cost, from its plan and from what the planned functions really do.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteTableCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, describe, expect, it } from 'vitest';
import { idleBill, isAccountedFor } from './support/idle-bill.js';
import { applyMocked, POOL, REQUIRED_INPUTS } from './support/inputs.js';
import { metricKey, metricsIn, startPlanned } from './support/planned-functions.js';
import { REPOSITORY } from './support/tools.js';
import { createWorkspace } from './support/workspace.js';

const workspace = createWorkspace();
afterAll(workspace.remove);

const SECRETS = ['/app/id', '/app/key', '/app/secret'];
const plans = {};
const planOf = (poolCount) =>
  (plans[poolCount] ??= applyMocked(workspace, 'terraform', {
    ...REQUIRED_INPUTS,
    alarms: { emails: ['ops@example.com'] },
    runner_config: Object.fromEntries(
      ['a', 'b', 'c', 'd'].slice(0, poolCount).map((key) => [key, { ...POOL, labels: ['self-hosted', key] }]),
    ),
  }));

it.each([
  [1, 8, 0],
  [4, 15, 1],
])('an idle deployment with %i pool(s) costs under $%i a month, as the docs say', async (pools, limit, column) => {
  const resources = await planOf(pools);
  expect(resources.types.filter((type) => !isAccountedFor(type))).toEqual([]);
  const bill = await idleBill(resources, SECRETS);
  const Total = Object.values(bill).reduce((a, b) => a + b);
  expect(Total).toBeLessThan(limit);

  const page = readFileSync(join(REPOSITORY, 'docs/performance.md'), 'utf8');
  const section = page.split(/^## /m).find((one) => one.startsWith('What an idle deployment costs'));
  const rows = [...section.matchAll(/^\| (.+?) +\| +\$([\d.]+) +\| +\$([\d.]+) +\|/gm)];
  const documented = Object.fromEntries(rows.map(([, line, ...dollars]) => [line, Number(dollars[column])]));
  const toFiveCents = ([line, dollars]) => [line, expect.closeTo(dollars, 1)];
  expect(documented).toEqual(Object.fromEntries(Object.entries({ ...bill, Total }).map(toFiveCents)));
});

it('has every alarm notify a topic that CloudWatch may publish to, and that mails the address', async () => {
  const resources = await planOf(1);
  const arn = 'arn:aws:sns:eu-west-1:123456789012:ci-alarms';
  for (const alarm of resources('aws_cloudwatch_metric_alarm'))
    expect(alarm).toMatchObject({ alarm_actions: [arn], ok_actions: [arn] });
  expect(resources('aws_sns_topic')).toMatchObject([{ name: 'ci-alarms', kms_master_key_id: null }]);
  expect(resources('aws_sns_topic_subscription')).toMatchObject([
    { topic_arn: arn, protocol: 'email', endpoint: 'ops@example.com' },
  ]);
  expect(JSON.parse(resources('aws_sns_topic_policy')[0].policy).Statement).toMatchObject([
    {
      Effect: 'Allow',
      Principal: { Service: 'cloudwatch.amazonaws.com' },
      Action: ['sns:Publish'],
      Resource: [arn],
      Condition: { ArnLike: { 'aws:SourceArn': 'arn:aws:cloudwatch:eu-west-1:123456789012:alarm:*' } },
    },
  ]);
});

describe('a threshold is crossed', () => {
  async function start() {
    const resources = await planOf(1);
    const planned = await startPlanned(resources);
    /** Runs a function, and names the alarms whose thresholds its metrics have crossed. */
    async function alarmsAfter(name, event) {
      const values = metricsIn((await planned.invoke(name, event)).log);
      const isCrossed = ({ namespace, metric_name, dimensions, comparison_operator, threshold, statistic }) => {
        const published = values.get(metricKey(namespace, metric_name, dimensions));
        if (published === undefined) return false;
        const value = statistic === 'SampleCount' ? 1 : published;
        return comparison_operator === 'LessThanThreshold' ? value < threshold : value >= threshold;
      };
      return resources('aws_cloudwatch_metric_alarm')
        .filter(isCrossed)
        .map(({ alarm_name }) => alarm_name);
    }
    return { ...planned, alarmsAfter };
  }

  it("by a 401 for GitHub's delivery until it is half an hour old, and not by a stranger's", async () => {
    const { github, clock, alarmsAfter } = await start();
    const unsigned = { headers: { 'x-github-event': 'workflow_job', 'x-hub-signature-256': 'sha256=00' }, body: '{}' };
    expect(await alarmsAfter('ci-webhook', unsigned)).toEqual([]);
    github.addDelivery({ status_code: 503 });
    github.addDelivery({ status_code: 401, event: 'ping', action: null });
    expect(await alarmsAfter('ci-reconciler')).toEqual([]);

    github.addDelivery({ status_code: 401 });
    expect(await alarmsAfter('ci-reconciler')).toEqual(['ci-wrong-webhook-secret']);
    clock.advance(30 * 60_000);
    expect(await alarmsAfter('ci-reconciler')).toEqual([]);
  });

  it.each(['ci-reconciler', 'ci-a-scale-down'])('by a lost table, in an idle %s', async (name) => {
    const { table, alarmsAfter } = await start();
    await table.client.send(new DeleteTableCommand({ TableName: 'ci-ledger' }));
    expect(await alarmsAfter(name)).toEqual(['ci-lost-table']);
  });

  it('by a low quota', async () => {
    const { github, alarmsAfter } = await start();
    github.installations[0].remaining = 1400;
    expect(await alarmsAfter('ci-reconciler')).toEqual(['ci-low-github-quota']);
  });
});
