import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DescribeSubnetsCommand } from '@aws-sdk/client-ec2';
import { ListFunctionsCommand, UpdateFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { startMoto } from './moto.js';
import { REGION } from './tools.js';
import { createWorkspace } from './workspace.js';

// The complete example has no event bus, so the add-on is applied beside it to bring in the last handler.
const ADD_ON = `
resource "aws_cloudwatch_event_bus" "github" {
  name = "github"
}

module "add_on" {
  source          = "../../modules/add-on"
  prefix          = "stock"
  event_bus_name  = aws_cloudwatch_event_bus.github.name
  environments    = ["ci-small"]
  handler_metrics = false
}
`;

/** The files that point each example at the test's servers. The basic one has no variables for that, so it is overridden. */
const EXAMPLE_FILES = {
  basic: ({ subnet_ids, ...inputs }) => ({
    'terraform.tfvars.json': JSON.stringify({ subnet_ids, alarm_email: 'ops@example.com' }),
    'override.tf.json': JSON.stringify({ module: { runners: inputs } }),
  }),
  // The basic example, with pools for the other kinds of owner.
  owners: (inputs) =>
    EXAMPLE_FILES.basic({
      ...inputs,
      github_token_parameter: '/github-app/token',
      repository_allow_list: ['acme/*', 'beta/*'],
      runner_config: {
        shared: {
          os: 'amazon-linux-2023',
          enterprise: 'big',
          subnet_ids: inputs.subnet_ids,
          instance_types: ['m6i.large'],
          warm_pool: { schedules: [{ expression: 'rate(5 minutes)', size: 1 }] },
        },
        set: {
          os: 'amazon-linux-2023',
          scale_set: { name: 'ci-linux', owner: 'acme' },
          runner_group: 'Builders',
          subnet_ids: inputs.subnet_ids,
          instance_types: ['m6i.large'],
          warm_pool: { schedules: [{ expression: 'rate(5 minutes)', size: 1 }] },
        },
      },
    }),
  // The basic example with one pool, on whose instances the real runner starts. moto has no parameter for Ubuntu's image.
  ubuntu: (inputs) =>
    EXAMPLE_FILES.basic({
      ...inputs,
      runner_config: {
        ubuntu: {
          os: 'ubuntu-24.04',
          image_id: 'ami-785db401',
          bake: true,
          capacity_type: 'on-demand',
          subnet_ids: inputs.subnet_ids,
          instance_types: ['m6id.large'],
          warm_pool: { owner: 'acme/api', schedules: [{ expression: 'rate(5 minutes)', size: 0, standby: 1 }] },
        },
      },
    }),
  complete: (inputs) => ({
    'terraform.tfvars.json': JSON.stringify({
      ...inputs,
      region: REGION,
      organization: 'acme',
      warm_runners: 1,
      standby_instances: 1,
    }),
    'add-on.tf': ADD_ON,
  }),
};

// Two things are left out of the apply, and read from a plan made after it. moto does not speak the protocol that the
// provider uses for CloudWatch. And given a queue mapping, it takes each message and tries to start a container.
const WITHOUT_MONITORING = ['-exclude=module.runners.module.monitoring', '-exclude=module.add_on.module.monitoring'];
const WITHOUT_MAPPINGS = {
  resource: { aws_lambda_event_source_mapping: { builds: { count: 0 }, retries: { count: 0 } } },
};

/** Stand-ins for the addresses of the fakes, which each suite starts for itself. */
const PLACEHOLDERS = { github: 'http://127.0.0.1:9/github', releases: 'http://127.0.0.1:9/releases' };

const applied = new Map();
const stops = [];

/** Applies an example once for all the suites of a test file, and points its functions at the caller's fakes. */
export async function deployedExample(example, urls) {
  if (!applied.has(example)) applied.set(example, applyExample(example));
  const { moto, configurations, ...deployment } = await applied.get(example);

  const functions = {};
  for (const configuration of configurations) {
    const Variables = Object.fromEntries(
      Object.entries(configuration.Environment.Variables).map(([name, value]) => {
        const fake = Object.keys(PLACEHOLDERS).find((one) => PLACEHOLDERS[one] === value);
        return [name, urls[fake] ?? value];
      }),
    );
    const { FunctionName } = configuration;
    await moto.lambda.send(new UpdateFunctionConfigurationCommand({ FunctionName, Environment: { Variables } }));
    functions[FunctionName] = { ...configuration, Environment: { Variables } };
  }
  return { ...deployment, moto: { ...moto }, functions };
}

export const removeExamples = () => Promise.all(stops.map(async (stop) => stop()));

/** Applies an example, before its secrets exist, and reads back what moto then holds. */
async function applyExample(example) {
  const moto = await startMoto();
  const workspace = createWorkspace({ AWS_ENDPOINT_URL: moto.url });
  stops.push(moto.stop, workspace.remove);

  const variables = { ghes_url: PLACEHOLDERS.github, runner_release: { releases_url: PLACEHOLDERS.releases } };
  const [subnet] = (await moto.ec2.send(new DescribeSubnetsCommand({}))).Subnets;
  const directory = `terraform/examples/${example === 'complete' ? example : 'basic'}`;
  const files = EXAMPLE_FILES[example]({ prefix: 'ci', subnet_ids: [subnet.SubnetId], ...variables });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(workspace.root, directory, name), text);

  const tofu = (...args) => workspace.tofu(directory, ...args);
  await workspace.init(directory);
  const override = join(workspace.root, 'terraform/modules/pool/override.tf.json');
  writeFileSync(override, JSON.stringify(WITHOUT_MAPPINGS));
  await tofu('apply', '-auto-approve', '-parallelism=30', ...WITHOUT_MONITORING);
  rmSync(override);
  await tofu('plan', '-refresh=false', '-out=rest.plan');
  const plan = JSON.parse(await tofu('show', '-json', 'rest.plan'));

  const { Functions } = await moto.lambda.send(new ListFunctionsCommand({}));
  return {
    moto,
    configurations: Functions,
    zipPath: join(workspace.root, 'dist/runners.zip'),
    /** Plans some resources again, and returns the values that an apply would give them, by type. */
    async planAgain(targets, moreConfiguration) {
      writeFileSync(join(workspace.root, directory, 'more.tf.json'), JSON.stringify(moreConfiguration));
      await tofu('plan', '-out=again.plan', ...targets.map((target) => `-target=${target}`));
      const { resource_changes } = JSON.parse(await tofu('show', '-json', 'again.plan'));
      return Object.fromEntries(resource_changes.map(({ type, change }) => [type, change.after]));
    },
    statePath: join(workspace.root, directory, 'terraform.tfstate'),
    planned: (type) =>
      plan.resource_changes
        .filter((resource) => resource.type === type && resource.address.startsWith('module.runners.'))
        .map(({ change }) => change.after),
  };
}
