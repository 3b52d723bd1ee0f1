// The root module's inputs, read from YAML as many users keep them. JSON is YAML too, so a value is text or an object.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const REQUIRED_INPUTS = {
  prefix: 'ci',
  webhook_secret_parameter: '/app/secret',
  github_apps: [{ id_parameter: '/app/id', key_base64_parameter: '/app/key' }],
};

export const POOL = { os: 'amazon-linux-2023', subnet_ids: ['subnet-1'], instance_types: ['m6i.large'] };

/** Writes a configuration that calls the module at `source`. An input of `{ yaml }` is given as that text. */
function writeCall(directory, source, inputs) {
  mkdirSync(directory, { recursive: true });
  const call = { source };
  for (const [name, value] of Object.entries(inputs)) {
    writeFileSync(join(directory, `${name}.yaml`), value?.yaml ?? JSON.stringify(value));
    call[name] = `\${yamldecode(file("${name}.yaml"))}`;
  }
  writeFileSync(join(directory, 'main.tf.json'), JSON.stringify({ module: { runners: call } }));
}

/**
 * Returns a function that plans only the files of a module that check its inputs. They need no provider, so a plan takes
 * a moment. It resolves to whether the plan passed, and to what it said, with OpenTofu's wrapping undone.
 */
export function inputsPlanner(workspace, module, files) {
  const copy = `${module}-inputs`;
  for (const file of files)
    cpSync(join(workspace.root, module, file), join(workspace.root, copy, file), { recursive: true });
  const directory = `callers/${module.replaceAll('/', '-')}`;
  let ready;
  return async (inputs) => {
    writeCall(join(workspace.root, directory), `../../${copy}`, inputs);
    await (ready ??= workspace.init(directory));
    const [passed, text] = await workspace.tofu(directory, 'plan').then(
      (stdout) => [true, stdout],
      ({ message }) => [false, message],
    );
    return { passed, said: text.replace(/\s+/g, ' ') };
  };
}

const MOCKS = `
mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "123456789012" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::123456789012:role/mock" } }
  mock_resource "aws_iam_instance_profile" { defaults = { arn = "arn:aws:iam::123456789012:instance-profile/mock" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:123456789012:function:mock" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:123456789012:rule/mock" } }
  mock_resource "aws_ssm_parameter" { defaults = { arn = "arn:aws:ssm:eu-west-1:123456789012:parameter/ci/runner-release" } }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:eu-west-1:123456789012:mock", url = "https://sqs.example/123456789012/mock" }
  }
}

run "apply" {}
`;

const resourcesIn = ({ resources = [], child_modules = [] }) => [...resources, ...child_modules.flatMap(resourcesIn)];

/** Applies a module with a mocked provider, and returns a function that lists the values of its resources of a type. */
export async function applyMocked(workspace, module, inputs) {
  const directory = `callers/mocked-${module.replaceAll('/', '-')}`;
  writeCall(join(workspace.root, directory), `../../${module}`, inputs);
  writeFileSync(join(workspace.root, directory, 'apply.tftest.hcl'), MOCKS);
  await workspace.init(directory);
  const lines = (await workspace.tofu(directory, 'test', '-json', '-verbose')).split('\n');
  const { test_state } = JSON.parse(lines.find((line) => line.includes('"type":"test_state"')));
  const resources = resourcesIn((test_state.values ?? test_state).root_module);
  const ofType = (wanted) => resources.filter(({ type }) => type === wanted).map(({ values }) => values);
  const managed = resources.filter(({ mode }) => mode === 'managed');
  return Object.assign(ofType, { types: [...new Set(managed.map(({ type }) => type))] });
}
