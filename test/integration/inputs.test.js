// What a plan refuses, and that the functions accept whatever it does not.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parseVariable } from '../../src/settings/parse.js';
import { scaleDown } from '../../src/settings/variables.js';
import { HANDLERS } from '../../src/wiring/handlers.js';
import { applyMocked, inputsPlanner, POOL, REQUIRED_INPUTS } from './support/inputs.js';
import { createWorkspace } from './support/workspace.js';

const workspace = createWorkspace();
afterAll(workspace.remove);

const planRoot = inputsPlanner(workspace, 'terraform', ['variables.tf', 'inputs.tf', 'modules']);
const planAddOn = inputsPlanner(workspace, 'terraform/modules/add-on', ['variables.tf', 'inputs.tf', 'inputs']);

const plan = (inputs) => planRoot({ ...REQUIRED_INPUTS, runner_config: { linux: POOL }, ...inputs });
const withPool = (fields) => ({ runner_config: { linux: { ...POOL, ...fields } } });
const refusal = (text) => ({ passed: false, said: expect.stringContaining(text) });

const OWN_TEMPLATE = { os: null, labels: ['own'], launch_template: { name: 'a', arn: 'b' }, runner_role_arn: 'c' };
const warm = (schedule, fields) => ({
  warm_pool: { owner: 'acme/api', schedules: [{ expression: 'rate(5 minutes)', size: 1, ...schedule }], ...fields },
});
const idle = (fields) => ({ idle_config: [{ cron: '* * * * *', idleCount: 1, ...fields }] });

describe('a field that the module does not read', () => {
  it("is refused in a pool that was copied from the incumbent's, with our name for each", async () => {
    const yaml = `
linux:
  runner_os: linux
  instance_types: [m6i.large]
  subnet_ids: [subnet-1]
  instance_target_capacity_type: on-demand
  runners_maximum_count: 50
  pool_config:
    - { schedule_expression: "cron(* * * * ? *)", size: 2 }
  job_retry: { delay_in_seconds: 60 }
nested:
  matcherConfig: { labelMatchers: [[linux]] }
  runner_config: { runner_os: linux }
`;
    const { passed, said } = await plan({ runner_config: { yaml } });
    expect(passed).toBe(false);
    for (const line of [
      'runner_config.linux has no field runner_os. Use os.',
      'runner_config.linux has no field instance_target_capacity_type. Use capacity_type.',
      'runner_config.linux has no field runners_maximum_count. Use maximum_count.',
      'runner_config.linux has no field pool_config. Use warm_pool.schedules.',
      'runner_config.linux.job_retry has no field delay_in_seconds. Use delay_seconds.',
      'runner_config.nested has no field matcherConfig. Put label_matchers',
      'runner_config.nested has no field runner_config. Put its fields in the pool itself',
    ]) {
      expect(said).toContain(line);
    }
  });

  it.each([
    [{ maximum_cuont: 50 }, 'linux has no field maximum_cuont. Did you mean maximum_count?'],
    [{ max_count: 50 }, 'Did you mean maximum_count?'],
    [{ capacityType: 'on-demand' }, 'Did you mean capacity_type?'],
    [{ 'warm-pool': null }, 'Did you mean warm_pool?'],
    [{ instance_types: undefined, instance_type: 'm6i.large' }, 'Did you mean instance_types?'],
    [{ colour: 'red' }, 'has no field colour. docs/terraform.md lists the fields.'],
    [{ job_retry: { enable: false } }, 'job_retry has no field enable. The fields are max_attempts,'],
    [warm({}, { include_busy: true }), 'warm_pool has no field include_busy. Did you mean include_busy_runners?'],
    [warm({ timezone: 'UTC' }), 'warm_pool.schedules[0] has no field timezone. Did you mean time_zone?'],
    [idle({ time_zone: 'UTC' }), 'idle_config[0] has no field time_zone. Did you mean timeZone?'],
    [{ dynamic_labels: { blocked: ['image-id'] } }, 'dynamic_labels has no field blocked. Did you mean blocked_keys?'],
    [{ dynamic_labels: { restricted_keys: { x: { allow: [] } } } }, 'keys.x has no field allow. Did you mean allowed?'],
  ])('is refused in a pool with %j', async (fields, text) => {
    expect(await plan(withPool(fields))).toEqual(refusal(text));
  });

  it.each([
    [{ github_apps: [{ ...REQUIRED_INPUTS.github_apps[0], installation_id: '/a' }] }, 'installation_id_parameter?'],
    [{ reconciler: { interval: 1 } }, 'reconciler has no field interval. Did you mean interval_minutes?'],
    [{ ledger: { enable: false } }, 'ledger has no field enable. Use enabled.'],
    [{ instance_events: { enable: false } }, 'instance_events has no field enable.'],
    [{ runner_release: { verison: '2.336.0' } }, 'Did you mean version?'],
    [{ function_sizes: { scaleup: { memory_mb: 1024 } } }, 'Did you mean scale_up?'],
    [{ function_sizes: { scale_up: { memory: 1024 } } }, 'scale_up has no field memory. Did you mean memory_mb?'],
    [{ job_events: { event_bus_name: 'a', enabled: false } }, 'job_events has no field enabled.'],
    [{ github_budget: { reserve: 1 } }, 'Did you mean quota_reserve?'],
    [{ alarms: { action: [] } }, 'alarms has no field action. Did you mean actions?'],
    [{ lambda_vpc: { subnet_ids: [], security_group_ids: [], vpc_id: 'a' } }, 'lambda_vpc has no field vpc_id.'],
  ])('is refused in %j', async (inputs, text) => {
    expect(await plan(inputs)).toEqual(refusal(text));
  });

  it.each([
    [{ ledger: { roles: ['a'] } }, 'ledger has no field roles.'],
    [{ alarms: { action: [] } }, 'Did you mean actions?'],
    [{ instance_events: { app_id_parameter: '/a', app_key_base64_parameter: '/b', ghe_url: 'c' } }, 'ghes_url?'],
    [{ job_denials: { role_names: [], secret_parameters: ['/a'], token_path: '/b' } }, 'token_paths?'],
  ])("is refused in the add-on's %j", async (inputs, text) => {
    const required = { prefix: 'gh', event_bus_name: 'gh', handler_metrics: false };
    expect(await planAddOn({ ...required, ...inputs })).toEqual(refusal(text));
  });
});

describe('a value that could not run as written', () => {
  it.each([
    [{ labels: 'linux' }, 'list of string required'],
    [{ instance_types: 'm6i.large' }, 'list of string required'],
    [{ instance_types: ['m6i.large, m6a.large'] }, 'each must be one type'],
    [{ instance_types: null }, 'instance_types needs'],
    [{ tags: { 'GHR:bake': 'x' } }, 'cannot start with ghr: or aws:'],
    [{ tags: { 'cost centre': '7' } }, 'A key has up to 128 letters'],
    [{ proxy: { url: 'http://me:$(id)@proxy:3128' } }, 'percent-encoded'],
    [{ proxy: { url: 'http://proxy:3128', no_proxy: ['a, b'] } }, 'must be one host or domain'],
    [{ public_ip: true, dedicated_host: true, capacity_type: 'on-demand' }, 'public_ip cannot be combined'],
    [{ ...OWN_TEMPLATE, session_manager: true }, 'need an os'],
    [{ subnet_ids: ['subnet-1,subnet-2'] }, 'each must be one id'],
    [{ subnet_ids: [null] }, 'subnet_ids needs'],
    [{ maximum_count: 'many' }, 'a number is required'],
    [{ docker: 'maybe' }, 'a bool is required'],
    [{ labels: [' '] }, 'labels needs'],
    [{ labels: ['[self-hosted]'] }, 'labels needs'],
    [{ label_matchers: [['linux', ' ']] }, 'label_matchers needs'],
    [{ ephemeral: false, labels: ['linux', 'big disk'] }, 'not JIT'],
    [{ jit_config: false, labels: ['a&b'] }, 'not JIT'],
    [{ ephemeral: false, organization_runners: true, runner_group: 'Big machines' }, 'not JIT'],
    [{ runner_name_prefix: ' ci' }, 'no spaces'],
    [{ dynamic_labels: { blocked_keys: [''] } }, 'In dynamic_labels'],
    [{ dynamic_labels: { blocked_keys: ['imageid'] } }, 'each key must be that of a ghr-ec2- label'],
    [{ dynamic_labels: { restricted_keys: { instance_type: {} } } }, 'each key must be that of a ghr-ec2- label'],
    [{ dynamic_labels: { restricted_keys: { a: null } } }, 'In dynamic_labels'],
    [{ dynamic_labels: { restricted_keys: { a: { max: -1 } } } }, 'In dynamic_labels'],
    [{ image_id: '/images/latest' }, 'image_id must be'],
    [{ ami_id_parameter: 'resolve:ssm:/images/latest' }, 'ami_id_parameter must be'],
    [{ ami_id_parameter: 'ami-0123abcd' }, 'ami_id_parameter must be'],
    [{ scale_set: { name: 'ci linux', owner: 'acme' } }, 'scale_set takes a name'],
    [{ scale_set: { name: 'ci', owner: 'acme' }, ephemeral: false }, 'A scale_set has ephemeral JIT runners'],
    [{ scale_set: { name: 'ci', owner: 'enterprises/big' } }, 'scale_set needs github_token_parameter'],
    [{ token_path: '/aws/tokens' }, 'SSM reserves'],
    [{ token_path: '/app' }, "only its pool's tokens"],
    [{ token_path: '/ci' }, "only its pool's tokens"],
    [idle({ cron: '* * 9-24 * * *' }), 'malformed: ["* * 9-24 * * *"]'],
    [idle({ cron: '* 9-17 ? * MON-FRI *' }), 'malformed'],
    [idle({ cron: '* * 30 2 *' }), 'malformed'],
    [idle({ timeZone: 'Europe/Amsterdan' }), 'These are not: ["Europe/Amsterdan"]'],
    [idle({ idleCount: 1.5 }), 'a whole idleCount'],
    [{ scale_down_idle_confirmation_seconds: 60, scale_down_interval_minutes: 5 }, 'no shorter window'],
    [{ capacity_type: 'on-demand', allocation_strategy: 'diversified' }, 'allocation_strategy must be'],
    [{ job_retry: { max_attempts: 5 }, scale_up_max_launches_per_job: 6 }, 'ten launches'],
    [{ os: null, labels: ['linux'] }, 'either an os'],
    [{ launch_template: { name: 'a', arn: 'b' } }, 'either an os'],
    [{ os: 'ubuntu' }, 'os must be'],
    [{ os: 'windows-server-2022', architecture: 'arm64' }, 'must be x64'],
    [{ os: 'windows-server-2022', bake: true }, 'bake needs a Linux os'],
    [{ ...OWN_TEMPLATE, bake: true }, 'bake needs a Linux os'],
    [{ os: 'windows-server-2022', disk_gb: 20 }, 'no smaller than the image'],
    [{ ...OWN_TEMPLATE, docker: true }, 'need an os'],
    [warm({}, { owner: 'acme' }), 'warm_pool.owner must be'],
    [warm({}, { owner: 'acme/..' }), 'warm_pool.owner must be'],
    [warm({}, { owner: null }), 'warm_pool.owner must be'],
    [{ enterprise: 'big', ...warm({}, { owner: 'acme' }) }, 'warm_pool.owner must be'],
    [{ enterprise: 'enterprises/big' }, 'must be a slug'],
    [{ enterprise: 'big' }, 'needs github_token_parameter'],
    [warm({ expression: 'cron(0 8 * * ? *)', standby: 1 }), 'at least hourly'],
    [warm({ expression: 'rate(90 minutes)', standby: 1 }), 'at least hourly'],
    [warm({ time_zone: '+02:00' }), 'IANA name'],
    [warm({ time_zone: 'Europe/Berlim' }), 'IANA name'],
    [warm({ standby: 1 }, { standby_max_age_minutes: 10 }), '30 or more'],
  ])('is refused in a pool with %j', async (fields, text) => {
    expect(await plan(withPool(fields))).toEqual(refusal(text));
  });

  it.each([
    [{ runner_config: {} }, 'at least one pool'],
    [{ runner_config: { a: POOL, b: { ...POOL, token_path: '/ci-a/tokens' } } }, "only its pool's tokens"],
    [{ webhook_secret_parameter: '5f4dcc3b' }, 'never the secret'],
    [{ github_apps: [{ id_parameter: '/app/id', key_base64_parameter: '/app/key:2' }] }, 'never the values'],
    [{ prefix: 'aws-ci' }, 'SSM reserves'],
    [{ ghes_url: 'https://git hub' }, 'http(s) URL'],
    [{ repository_allow_list: ['acme/*', 'acme/web-*'] }, 'No other pattern'],
    [{ reconciler: { interval_minutes: 10 } }, 'from 1 to 5'],
    [{ ledger: { enabled: false }, ...withPool(warm({ standby: 1 })) }, 'standby needs the ledger'],
    [{ ledger: { enabled: false }, function_sizes: { scale_up: { reserved_concurrency: 5 } } }, 'same free slots'],
  ])('is refused in %j', async (inputs, text) => {
    expect(await plan(inputs)).toEqual(refusal(text));
  });

  it.each([
    [{ function_sizes: { scale_up: { reserved_concurrency: 1 } } }, 'Lambda throttles a burst'],
    [{ ssm_writes_per_second: 10 }, 'counts as 5'],
  ])('gets a warning in %j', async (inputs, text) => {
    expect(await plan(inputs)).toEqual({ passed: true, said: expect.stringContaining(text) });
  });
});

describe('what a plan accepts', () => {
  const yaml = `
typed: &base
  os: ubuntu-24.04
  subnet_ids: [subnet-1]
  instance_types:
    - m6i.large
  labels: [self-hosted, 22.04, true, big disk, größe]
  maximum_count: "50"
  docker: "true"
  ephemeral: yes
  max_spot_price: "0.10"
  scale_down_max_terminations: 20
  runner_group: ""
  capacity_type:
  job_retry: {}
  warm_pool: ~
  instance_type_priorities: { m6i.large: "1" }
  dynamic_labels:
    blocked_keys:
    restricted_keys: { ebs-volume-size: { max: "200" }, instance-type: { allowed: [m7*], denied: ~ } }
  idle_config:
    - { cron: "* * 21-5 * * 1-5", idleCount: "2", timeZone: ~ }
    - { cron: "* 9-17 * * FRI-MON", idleCount: 1, timeZone: europe/amsterdam }
edges:
  <<: *base
  labels: [linux, "a&b"]
  ephemeral: false
  organization_runners: true
  runner_group: größe
  runner_name_prefix: ${'x'.repeat(45)}
  maximum_count: -1
  max_spot_price: 0.001
  reclaims_before_on_demand: 100
  scale_up_max_wait_seconds: 1.5
  scale_down_idle_confirmation_seconds: 0
  scale_down_max_terminations: 0.5%
  minimum_running_time_minutes: 0
  boot_time_minutes: 1.5
  warm_pool: { owner: acme, schedules: [{ expression: rate(5 minutes), size: "0", standby: 1, time_zone: US/Pacific }] }
set:
  os: ubuntu-24.04
  subnet_ids: [subnet-1]
  instance_types: [m6i.large]
  scale_set: { name: 24.04, owner: acme/app }
  runner_group: ""
  public_ip: true
  security_group_ids: [sg-1]
  tags: { cost-centre: 7 }
  warm_pool: { schedules: [{ expression: rate(5 minutes), size: 1 }] }
windows:
  os: windows-server-2025
  subnet_ids: [subnet-1]
  instance_types: [m6i.large]
  jit_config: "false"
  organization_runners: true
  runner_group: Big machines
  capacity_type: on-demand
  dedicated_host: true
  ami_id_parameter: latest-image
`;
  let resources;
  const environmentOf = (name) =>
    resources('aws_lambda_function').find(({ function_name }) => function_name === name).environment[0].variables;

  beforeAll(async () => {
    resources = await applyMocked(workspace, 'terraform', {
      ...REQUIRED_INPUTS,
      runner_config: { yaml },
      ghes_url: 'https://github.example.com:8443/',
      log_level: null,
      ledger: null,
      reconciler: { yaml: '{ interval_minutes: "1", min_queued_seconds: 900, redeliver_webhooks: no }' },
      github_budget: { points_per_minute: '5', scan_max_requests: 10, quota_reserve: 0 },
      runner_release: { version: 'v2.336.0' },
    });
  });

  it('gives every function settings that it accepts', () => {
    const functions = resources('aws_lambda_function');
    expect(functions.length).toBeGreaterThan(12);
    for (const { handler, environment } of functions) {
      HANDLERS[handler.replace('index.', '')].settings.read(environment[0].variables);
    }
  });

  it('gives a public address and its own tags only to the pool that asks', () => {
    const templateOf = (key) => resources('aws_launch_template').find(({ name }) => name === `ci-${key}-instances`);
    const costCentres = (key) => templateOf(key).tag_specifications.map(({ tags }) => tags['cost-centre']);
    expect(templateOf('set').network_interfaces).toMatchObject([
      { associate_public_ip_address: 'true', security_groups: ['sg-1'] },
    ]);
    expect(templateOf('set').vpc_security_group_ids ?? []).toEqual([]);
    expect(costCentres('set')).toEqual(['7', '7']);
    expect(templateOf('windows').network_interfaces).toEqual([]);
    expect(costCentres('windows')).toEqual([undefined, undefined]);
  });

  it('gives the webhook a routing table that it accepts', () => {
    const { insecure_value } = resources('aws_ssm_parameter').find(({ name }) => name === '/ci/pools');
    expect(parseVariable(HANDLERS.webhookHandler.settings.variables.pools, insecure_value).problems).toEqual([]);
  });

  it('reads text as the number or flag that it spells, and a null as the default', () => {
    expect(environmentOf('ci-typed-scale-up')).toMatchObject({
      RUNNER_LABELS: 'self-hosted,22.04,true,big disk,größe',
      RUNNERS_MAXIMUM_COUNT: '50',
      ENABLE_EPHEMERAL_RUNNERS: 'true',
      INSTANCE_MAX_SPOT_PRICE: '0.1',
      INSTANCE_TARGET_CAPACITY_TYPE: 'spot',
      LOG_LEVEL: 'info',
      LEDGER_TABLE: 'ci-ledger',
    });
  });
});

describe('an idle_config', () => {
  const MODULE = 'terraform/modules/inputs';

  /** The texts that pass a condition on `text`, which is written with the patterns of the inputs module. */
  async function acceptedBy(condition, texts) {
    for (const file of ['schedules.tf', 'time-zones.txt']) {
      cpSync(join(workspace.root, MODULE, file), join(workspace.root, 'patterns', file));
    }
    writeFileSync(join(workspace.root, 'patterns/texts.json'), JSON.stringify(texts));
    const value = `[for text in jsondecode(file("texts.json")) : text if ${condition}]`;
    writeFileSync(join(workspace.root, 'patterns/main.tf'), `output "accepted" { value = ${value} }`);
    await workspace.tofu('patterns', 'apply', '-auto-approve');
    return JSON.parse(await workspace.tofu('patterns', 'output', '-json', 'accepted'));
  }

  const problemsOf = (fields) =>
    parseVariable(scaleDown.idleSchedule, JSON.stringify(idle(fields).idle_config)).problems;

  it('has no cron that the plan accepts and scale-down does not', async () => {
    const field = (values, ...others) => {
      const value = fc.constantFrom(...values.split(' '));
      const range = fc.oneof(
        value,
        fc.constantFrom('*', '?', ...others),
        fc.tuple(value, value).map((ends) => ends.join('-')),
      );
      const item = fc.tuple(range, fc.constantFrom('', '', '', '', '/2', '/45')).map((parts) => parts.join(''));
      const list = fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => items.join(','));
      return fc.oneof(fc.constant('*'), item, list);
    };
    const sixty = field('0 5 07 30 59 60', 'H');
    const fields = fc.tuple(
      fc.oneof(fc.constant(''), sixty),
      sixty,
      field('0 5 09 21 23 24', 'H'),
      field('0 1 2 15 28 29 30 31', 'L', 'H'),
      field('1 2 4 7 12 13 feb JUL Nov', 'H'),
      field('0 1 5 6 7 8 sun THU Fri', 'L', '5L', 'FRIL', '7L', '1#2', 'thu#5', '1#6', 'H'),
    );
    const crons = fc.sample(fields, { seed: 1, numRuns: 3000 }).map((texts) => texts.join(' '));
    const accepted = await acceptedBy(
      'can(regex(local.cron, text)) && !can(regex(local.cron_of_no_date, text))',
      crons,
    );
    expect(accepted.length).toBeGreaterThan(300);
    expect(accepted.flatMap((cron) => problemsOf({ cron }))).toEqual([]);
  });

  it('takes the same time zones in the plan and in scale-down', async () => {
    const zones = [
      ...readFileSync(join(workspace.root, MODULE, 'time-zones.txt'), 'utf8').match(/\S+/g),
      ...'utc UTC+1 utc-05:30 +01:00 -0530 +01 local Europe Berlin CEST UTC+ 1 GMT+1'.split(' '),
    ];
    expect(await acceptedBy('can(regex(local.idle_time_zone, text))', zones)).toEqual(
      zones.filter((timeZone) => problemsOf({ timeZone }).length === 0),
    );
  });
});
