import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DescribeSubnetsCommand } from '@aws-sdk/client-ec2';
import { ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { PutParameterCommand } from '@aws-sdk/client-ssm';
import { REGION } from './tools.js';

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
    'terraform.tfvars.json': JSON.stringify({ subnet_ids }),
    'override.tf.json': JSON.stringify({ module: { runners: inputs } }),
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

/** Stores the secrets, applies an example, and reads back what moto then holds. */
export async function deployExample({ moto, workspace, secrets, example, variables }) {
  for (const [name, Value] of Object.entries(secrets)) {
    await moto.ssm.send(new PutParameterCommand({ Name: `/github-app/${name}`, Value, Type: 'SecureString' }));
  }
  const [subnet] = (await moto.ec2.send(new DescribeSubnetsCommand({}))).Subnets;
  const directory = `terraform/examples/${example}`;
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
    functions: Object.fromEntries(Functions.map((configuration) => [configuration.FunctionName, configuration])),
    statePath: join(workspace.root, directory, 'terraform.tfstate'),
    planned: (type) =>
      plan.resource_changes
        .filter((resource) => resource.type === type && resource.address.startsWith('module.runners.'))
        .map(({ change }) => change.after),
  };
}
