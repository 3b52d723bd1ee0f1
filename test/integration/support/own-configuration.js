import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DescribeLaunchTemplateVersionsCommand, DescribeSubnetsCommand } from '@aws-sdk/client-ec2';
import { startMoto } from './moto.js';
import { createWorkspace } from './workspace.js';

const DIRECTORY = 'terraform/examples/own';

/** moto, and a folder for a user's own configuration, from which the root module is at `../..`. */
export async function startOwnConfiguration(onStop) {
  const moto = await startMoto();
  onStop(moto.stop);
  const workspace = createWorkspace({ AWS_ENDPOINT_URL: moto.url });
  onStop(workspace.remove);
  mkdirSync(join(workspace.root, DIRECTORY));
  const { Subnets: subnets } = await moto.ec2.send(new DescribeSubnetsCommand({}));

  async function write(name, text) {
    writeFileSync(join(workspace.root, DIRECTORY, name), text);
    await workspace.init(DIRECTORY);
  }

  /** Writes a call of the root module for each prefix. Pools get a subnet and a type unless they name their own. */
  function writeModules(inputsByPrefix) {
    const withDefaults = ([key, pool]) => [
      key,
      { subnet_ids: [subnets[0].SubnetId], instance_types: ['m6i.large'], ...pool },
    ];
    const calls = Object.entries(inputsByPrefix).map(([prefix, inputs]) => [
      prefix,
      {
        source: '../..',
        prefix,
        webhook_secret_parameter: '/app/secret',
        github_apps: [{ id_parameter: '/app/id', key_base64_parameter: '/app/key' }],
        ...inputs,
        runner_config: Object.fromEntries(Object.entries(inputs.runner_config).map(withDefaults)),
      },
    ]);
    return write('main.tf.json', JSON.stringify({ module: Object.fromEntries(calls) }));
  }

  return { moto, workspace, subnets, write, writeModules, tofu: (...args) => workspace.tofu(DIRECTORY, ...args) };
}

export async function launchTemplateOf(moto, environment) {
  const command = new DescribeLaunchTemplateVersionsCommand({ LaunchTemplateName: `${environment}-instances` });
  return (await moto.ec2.send(command)).LaunchTemplateVersions[0].LaunchTemplateData;
}

/** What an instance of the pool boots with: its user data, and the policies that the boot script relies on. */
export async function instancesOfPool(moto, prefix, key) {
  const environment = `${prefix}-${key}`;
  const policies = await Promise.all(
    ['boot', 'token'].map((name) => moto.rolePolicy(`${environment}-instances`, name)),
  );
  return {
    prefix,
    environment,
    userData: Buffer.from((await launchTemplateOf(moto, environment)).UserData, 'base64'),
    policy: { Statement: policies.flatMap(({ Statement }) => Statement) },
  };
}

/** Applies only what instances boot with, and returns that by environment. */
export async function applyInstances(inputsByPrefix, onStop) {
  const { moto, writeModules, tofu } = await startOwnConfiguration(onStop);
  await writeModules(inputsByPrefix);
  const names = Object.entries(inputsByPrefix).flatMap(([prefix, { runner_config }]) =>
    Object.keys(runner_config).map((key) => [prefix, key]),
  );
  const targets = names.map(([prefix, key]) => `-target=module.${prefix}.module.pool["${key}"].module.instances`);
  await tofu('apply', '-auto-approve', '-parallelism=30', ...targets);
  const pools = await Promise.all(names.map(([prefix, key]) => instancesOfPool(moto, prefix, key)));
  return Object.fromEntries(pools.map((pool) => [pool.environment, pool]));
}
