import { expect, it } from 'vitest';
import { deploy, dispatchOf, queueEventOf } from './deploy.js';

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false' };

async function setUp(settings) {
  const world = await deploy(settings);
  const event = queueEventOf(dispatchOf(world.github.addJob('acme/api')));
  const scaleUp = async () => (await world.invoke('scaleUpHandler', event, 30_000)).batchItemFailures;
  return { ...world, scaleUp };
}

it('repairs the 409 that follows a lost JIT reply, and leaves one runner', async () => {
  const { aws, github, scaleUp } = await setUp(JIT);
  github.fault(/jitconfig/, { loseReply: true }, 1);
  expect(await scaleUp()).toEqual([]);
  expect(github.callsTo(/jitconfig|^DELETE/).map(({ status }) => status)).toEqual([201, 409, 204, 201]);
  const [{ id, name }] = github.runners;
  expect(github.runners).toHaveLength(1);
  expect(aws.instances).toMatchObject([{ id: name, state: 'pending', tags: { 'ghr:github_runner_id': String(id) } }]);
  expect(aws.parameters.get(`/runners/tokens/${name}`).value).toBe(`jit-config-${id}`);
});

it('undoes the launch and returns the message when every JIT reply is lost', async () => {
  const { aws, github, scaleUp } = await setUp(JIT);
  github.fault(/jitconfig/, { loseReply: true });
  expect(await scaleUp()).toEqual([{ itemIdentifier: 'message-0' }]);
  expect([github.runners, aws.instances.map(({ state }) => state)]).toEqual([[], ['terminated']]);
});

it('launches nothing while GitHub refuses the App', async () => {
  const { aws, github, scaleUp } = await setUp(JIT);
  github.fault(/access_tokens/, { status: 401 });
  expect([await scaleUp(), aws.instances]).toEqual([[{ itemIdentifier: 'message-0' }], []]);
});

it('boots the image in the AMI parameter, on demand when spot falls short', async () => {
  const failover = { ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS: '["InsufficientInstanceCapacity"]' };
  const { aws, scaleUp } = await setUp({ ...failover, AMI_ID_SSM_PARAMETER_NAME: '/ami' });
  const marketOf = ({ input }) => input['TargetCapacitySpecification.DefaultTargetCapacityType'];
  aws.addParameter('/ami', 'ami-1');
  aws.fault('CreateFleet', (call) => void (aws.capacity = marketOf(call) === 'spot' ? 0 : 1));
  expect(await scaleUp()).toEqual([]);
  const fleets = aws.callsTo('CreateFleet');
  expect(fleets.map(marketOf)).toEqual(['spot', 'on-demand']);
  expect(fleets[1].input['LaunchTemplateConfigs.1.Overrides.1.ImageId']).toBe('ami-1');
});
