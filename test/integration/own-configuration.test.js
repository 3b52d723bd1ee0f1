// The root module as users call it: what a plan refuses, and what an upgrade keeps.
import { CreateSubnetCommand } from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startOwnConfiguration } from './support/own-configuration.js';

let own;
const stops = [];
beforeAll(async () => {
  own = await startOwnConfiguration((stop) => stops.push(stop));
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

async function plan() {
  await own.tofu('plan', '-out=plan');
  return JSON.parse(await own.tofu('show', '-json', 'plan'));
}

/** OpenTofu wraps its messages. */
const refusalOfPlan = () =>
  plan().then(
    () => 'The plan passed',
    ({ message }) => message.replace(/\s+/g, ' '),
  );

describe('a plan', () => {
  it('refuses what EC2 would refuse at every launch, and names the cause', async () => {
    const [{ SubnetId, VpcId, AvailabilityZone }, inOtherZone] = own.subnets;
    const { Subnet: twin } = await own.moto.ec2.send(
      new CreateSubnetCommand({ VpcId, AvailabilityZone, CidrBlock: '172.31.200.0/24' }),
    );
    const os = 'amazon-linux-2023';
    await own.writeModules({
      zones: { runner_config: { pool: { os, subnet_ids: [SubnetId, inOtherZone.SubnetId, twin.SubnetId] } } },
      tags: { tags: { 'cost centre': '7' }, runner_config: { pool: { os } } },
      ci: {
        runner_config: {
          mixed: { os, instance_types: ['m6i.large', 'm6g.large'] },
          long: { os: 'windows-server-2022', post_install: 'Get-Date\n'.repeat(1000) },
          // Two pools may each have a subnet in the same zone.
          twin: { os, subnet_ids: [twin.SubnetId] },
        },
      },
    });
    const refusal = await refusalOfPlan();
    expect(refusal).toMatch(new RegExp(`These are all in ${AvailabilityZone}: [^.]*${twin.SubnetId}`));
    expect(refusal).toContain('The architecture of ci-mixed is x64, which does not suit m6g.large.');
    expect(refusal).toContain("the user data of ci-long is over EC2's 16 KB");
    expect(refusal).toContain('if a key has a space or a slash');
    expect(refusal.match(/Error: /g)).toHaveLength(4);
  });
});

describe('a configuration that was written for release 0.1.0', () => {
  let planned;
  beforeAll(async () => {
    await own.write('main.tf.json', '{}');
    await own.write('main.tf', RELEASED_CONFIGURATION);
    planned = await plan();
  });

  const namesOf = (type) =>
    Object.fromEntries(
      planned.resource_changes.filter((one) => one.type === type).map((one) => [one.address, one.change.after.name]),
    );

  // A queue is replaced when its address or its name changes. These are the ones that the release made.
  it('keeps every queue', () => {
    expect(namesOf('aws_sqs_queue')).toEqual({
      'module.runners.module.pool["linux"].aws_sqs_queue.builds': 'ci-linux-builds',
      'module.runners.module.pool["linux"].aws_sqs_queue.retries[0]': 'ci-linux-retries',
      'module.runners.module.pool["linux"].aws_sqs_queue.dead_letters["builds"]': 'ci-linux-builds-dlq',
      'module.runners.module.pool["linux"].aws_sqs_queue.dead_letters["retries"]': 'ci-linux-retries-dlq',
    });
  });

  it('keeps its outputs', () => {
    expect(planned.output_changes.released.after).toMatchObject({
      pool: {
        environment: 'ci-linux',
        build_queue: { name: 'ci-linux-builds' },
        token_path: '/ci-linux/tokens',
        runner_policy_json: expect.stringContaining('parameter/ci-linux/tokens/*'),
        function_names: { scale_up: 'ci-linux-scale-up', job_retry: 'ci-linux-job-retry' },
      },
      function_names: { webhook: 'ci-webhook', reconciler: 'ci-reconciler' },
      alarm_names: expect.arrayContaining(['ci-linux-failed-boots']),
      dashboard_name: 'ci',
    });
  });

  it('keeps its own launch template, which can read the token path', () => {
    expect(Object.values(namesOf('aws_launch_template'))).toEqual(['own']);
    const template = planned.resource_changes.find(({ type }) => type === 'aws_launch_template');
    expect(atob(template.change.after.user_data)).toBe('/ci-linux/tokens');
    expect(Object.values(namesOf('aws_iam_role'))).not.toContain('ci-runner-release');
  });
});

// Only the template's use of token_path_format is new. The subnets' ids are not known until the apply.
const RELEASED_CONFIGURATION = `
resource "aws_vpc" "own" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "own" {
  vpc_id     = aws_vpc.own.id
  cidr_block = "10.0.0.0/24"
}

resource "aws_launch_template" "own" {
  name      = "own"
  user_data = base64encode(format(module.runners.token_path_format, "linux"))
}

module "runners" {
  source = "../.."

  prefix                   = "ci"
  webhook_secret_parameter = "/app/secret"
  github_apps              = [{ id_parameter = "/app/id", key_base64_parameter = "/app/key" }]
  repository_allow_list    = ["acme/api"]
  tags                     = { "cost centre" = "7" }

  runner_config = {
    linux = {
      labels          = ["self-hosted", "linux"]
      launch_template = aws_launch_template.own
      runner_role_arn = "arn:aws:iam::123456789012:role/own"
      subnet_ids      = split(",", aws_subnet.own.id)
      instance_types  = ["m6i.large"]
      job_retry       = {}
    }
  }
}

output "released" {
  value = {
    pool           = module.runners.pools.linux
    webhook_url    = module.runners.webhook_url
    function_names = module.runners.function_names
    alarm_names    = module.runners.alarm_names
    dashboard_name = module.runners.dashboard_name
  }
}
`;
