// What each role must not be able to read or change in SSM. deployment.suite.js has the same for EC2.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { allows } from './support/iam.js';
import { applyMocked, POOL } from './support/inputs.js';
import { INSTANCE_ID, parameterRequest } from './support/instance-services.js';
import { createWorkspace } from './support/workspace.js';

const workspace = createWorkspace();
afterAll(workspace.remove);

const KEY = '/teams/ci/app/key';
const SHARED_KEY = 'arn:aws:ssm:eu-west-1:444455556666:parameter/shared/key';
const CLASSIC_TOKEN = '/teams/ci/token';
const WEBHOOK_SECRET = '/webhook-secret';
const OWN_TOKEN = `/ci-linux/tokens/${INSTANCE_ID}`;
const OTHER_TOKENS = ['/ci-linux/tokens/i-0ther', '/elsewhere/own/tokens/i-0ther'];
const ALL_OF_SSM = { Effect: 'Allow', Action: ['ssm:*'], Resource: ['*'] };

const request = (action, name) => ({
  ...parameterRequest(action, name),
  ...(name.startsWith('arn:') && { resource: name }),
});

/** Every call that would return a parameter's value. A path is asked for with and without its last slash. */
function waysToRead(name) {
  const slashes = [...name.matchAll(/\//g)].map(({ index }) => index);
  return [
    ...['GetParameter', 'GetParameters', 'GetParameterHistory'].map((action) => request(action, name)),
    ...slashes.flatMap((at) => [at, at + 1]).map((end) => request('GetParametersByPath', name.slice(0, end))),
  ];
}
const waysToChange = (name) =>
  ['PutParameter', 'DeleteParameter', 'DeleteParameters'].map((action) => request(action, name));

const policyOf = (resources, role, ...added) => ({
  Statement: resources('aws_iam_role_policy')
    .filter((one) => one.role === role)
    .flatMap(({ policy }) => JSON.parse(policy).Statement)
    .concat(added),
});
const allowedOf = (policy, requests) => requests.filter((one) => allows(policy, one));

describe('the root module', () => {
  let resources;
  beforeAll(async () => {
    resources = await applyMocked(workspace, 'terraform', {
      prefix: 'ci',
      webhook_secret_parameter: WEBHOOK_SECRET,
      github_apps: [KEY, SHARED_KEY].map((key) => ({ id_parameter: '/teams/ci/app/id', key_base64_parameter: key })),
      github_token_parameter: CLASSIC_TOKEN,
      job_events: { event_bus_name: 'github' },
      runner_config: {
        linux: {
          ...POOL,
          image_id: 'resolve:ssm:/images/linux:3',
          job_retry: {},
          bake: true,
          warm_pool: { owner: 'acme/api', schedules: [{ expression: 'rate(5 minutes)', size: 1 }] },
        },
        own: {
          ...POOL,
          os: null,
          labels: ['own'],
          token_path: '/elsewhere/own/tokens',
          launch_template: { name: 'own', arn: 'own', image_id: 'resolve:ssm:/images/own', description: 'Mine' },
          runner_role_arn: 'own',
        },
      },
    });
  });

  describe('a job whose role was also given all of SSM', () => {
    const allowed = (requests) => allowedOf(policyOf(resources, 'ci-linux-instances', ALL_OF_SSM), requests);

    it.each([KEY, SHARED_KEY, CLASSIC_TOKEN, WEBHOOK_SECRET, ...OTHER_TOKENS])(
      'cannot read, change or retag %s',
      (name) => {
        expect(allowed([...waysToRead(name), ...waysToChange(name), request('AddTagsToResource', name)])).toEqual([]);
      },
    );

    it.each(['/ci/pools', '/ci/runner-release', '/ci/allow-list/0'])('cannot change %s', (name) => {
      expect(allowed(waysToChange(name))).toEqual([]);
    });

    it.each([
      ['GetParameter', OWN_TOKEN],
      ['DeleteParameter', OWN_TOKEN],
      ['GetParameter', '/ci/runner-release'],
      ['GetParameter', '/teams/ci/npm-token'],
      ['GetParametersByPath', '/teams/web'],
    ])('can still call %s on %s', (action, name) => {
      expect(allowed([request(action, name)])).toHaveLength(1);
    });
  });

  const rolesThatMay = (requests) =>
    resources('aws_iam_role')
      .map(({ name }) => name)
      .filter((role) => allowedOf(policyOf(resources, role), requests).length > 0);

  it('lets no function that faces the internet or needs no App read a key', () => {
    const readers = rolesThatMay([KEY, SHARED_KEY, CLASSIC_TOKEN].flatMap(waysToRead));
    expect(readers).toContain('ci-linux-scale-up');
    expect(readers.filter((role) => /webhook|job-events|housekeeper|runner-release|instances|bake/.test(role))).toEqual(
      [],
    );
  });

  it.each([
    ['read the webhook secret', waysToRead(WEBHOOK_SECRET), ['ci-webhook']],
    ['change a secret or the routes', [KEY, WEBHOOK_SECRET, '/ci/pools'].flatMap(waysToChange), []],
    ['change the release', waysToChange('/ci/runner-release'), ['ci-runner-release']],
    ['read a token', waysToRead(OTHER_TOKENS[1]), ['ci-own-housekeeper']],
    ['change a token', waysToChange(OTHER_TOKENS[1]), ['ci-own-housekeeper', 'ci-own-scale-up']],
    [
      "resolve a pool's image",
      [request('GetParameters', '/images/linux')],
      ['ci-linux-scale-up', 'ci-linux-warm-pool', 'ci-linux-bake'],
    ],
    ["resolve the image of a user's template", [request('GetParameters', '/images/own')], ['ci-own-scale-up']],
  ])('lets only some roles %s', (_, requests, roles) => {
    expect(new Set(rolesThatMay(requests))).toEqual(new Set(roles));
  });

  describe('with a pool that bakes', () => {
    const BAKE = { bake: 'a', bake_pool: 'ci-linux', bake_deployment: 'ci' };
    const ANOTHERS = { bake: 'a', bake_pool: 'ci-x-linux', bake_deployment: 'ci-x' };
    const FORGED = { ...BAKE, environment: 'ci-linux' };
    const on = (action, type, tags, context) => ({
      action: `ec2:${action}`,
      resource: `arn:aws:ec2:eu-west-1:${type === 'instance' ? '123456789012' : ''}:${type}/${INSTANCE_ID}`,
      context: {
        ...Object.fromEntries(Object.entries(tags).map(([key, value]) => [`ec2:ResourceTag/ghr:${key}`, value])),
        'aws:userid': `role:${INSTANCE_ID}`,
        'ec2:InstanceID': INSTANCE_ID,
        ...context,
      },
    });
    const removals = (tags) => [on('DeregisterImage', 'image', tags), on('DeleteSnapshot', 'snapshot', tags)];

    it.each([
      ['make an image of a bake', [on('CreateImage', 'instance', BAKE)], ['ci-linux-bake']],
      ['make one of a runner that has its tags', [on('CreateImage', 'instance', FORGED)], []],
      ['stop a bake', [on('StopInstances', 'instance', BAKE)], ['ci-linux-instances']],
      ['stop a runner that has its tags', [on('StopInstances', 'instance', FORGED)], []],
      ['terminate a bake', [on('TerminateInstances', 'instance', BAKE)], ['ci-linux-bake', 'ci-removed-pools']],
      ['remove its images', removals(BAKE), ['ci-linux-bake', 'ci-removed-pools']],
      ['remove any others', [...removals({}), ...removals(ANOTHERS)], []],
    ])('lets only some roles %s', (_, requests, roles) => {
      expect(new Set(rolesThatMay(requests))).toEqual(new Set(roles));
    });

    it('keeps its tags from a job whose role may write any tag', () => {
      const policy = policyOf(resources, 'ci-linux-instances', { ...ALL_OF_SSM, Action: ['ec2:CreateTags'] });
      const mayWrite = (...keys) => allows(policy, on('CreateTags', 'image', {}, { 'aws:TagKeys': keys }));
      expect([mayWrite('team'), mayWrite('team', 'ghr:bake_pool')]).toEqual([true, false]);
    });
  });
});

it("keeps the same from the incumbent's jobs, and lets their boot read its configuration", async () => {
  const resources = await applyMocked(workspace, 'terraform/modules/add-on', {
    prefix: 'gh',
    event_bus_name: 'gh',
    handler_metrics: false,
    job_denials: { role_names: ['runner'], secret_parameters: ['/gh/app/key'], token_paths: ['/gh/runners/tokens'] },
  });
  const policy = policyOf(resources, 'runner', ALL_OF_SSM);
  expect(allowedOf(policy, ['/gh/app/key', '/gh/runners/tokens/i-0ther'].flatMap(waysToRead))).toEqual([]);
  const boot = [
    request('GetParametersByPath', '/gh/runners/config'),
    request('GetParameter', `/gh/runners/tokens/${INSTANCE_ID}`),
  ];
  expect(allowedOf(policy, boot)).toEqual(boot);
});
