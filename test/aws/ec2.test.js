import { describe, expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { START } from '../support/fake-clock.js';
import { setUp } from './connect.js';

describe('a listing', () => {
  it('reads every page, an empty one with a token too', async () => {
    const { aws, instances, within } = await setUp();
    aws.pageSize = 2;
    const ids = Array.from({ length: 5 }, () => aws.addInstance().id);
    aws.fault('DescribeInstances', { xml: '<reservationSet/><nextToken>0</nextToken>' }, 1);
    expect((await instances.describe({}, within())).map(({ id }) => id)).toEqual(ids);
    expect(aws.calls.map(({ input }) => input.MaxResults)).toEqual(['1000', '1000', '1000', '1000']);
  });

  it('counts once an instance that slid to the next page', async () => {
    const { aws, instances, within } = await setUp();
    aws.pageSize = 1;
    aws.addInstance();
    aws.addInstance();
    const slide = () => void aws.instances.reverse();
    aws.fault(({ input }) => input.NextToken, slide, 1);
    expect(await instances.describe({}, within())).toHaveLength(1);
  });

  it('fails as a whole when a later page fails', async () => {
    const { aws, instances, within } = await setUp();
    aws.pageSize = 1;
    aws.addInstance();
    aws.addInstance();
    aws.fault(({ input }) => input.NextToken, refusal('InternalError', 'Oops', 500));
    await expect(instances.describe({}, within())).rejects.toMatchObject({ kind: 'unavailable' });
  });

  it('filters by state and tag, and keeps our own tags as text', async () => {
    const { aws, instances, within } = await setUp();
    const tags = {
      'ghr:environment': 'ci',
      'ghr:runner_labels': 'a&b<c',
      'ghr:runner_name_prefix': '',
      'ghr:n': '007',
    };
    const { id } = aws.addInstance({ tags: { ...tags, Name: 'ci-runner' } });
    aws.addInstance({ tags, state: 'terminated' });
    aws.addInstance({ tags: { 'ghr:environment': 'other' } });
    const query = { states: ['pending', 'running'], tags: { 'ghr:environment': ['ci', 'ci-arm'] } };
    expect(await instances.describe(query, within())).toMatchObject([
      { id, state: 'running', launchedAt: START, tags },
    ]);
  });

  it.each(['c*', 'c?', 'c\\i'])('takes %s literally in a filter', async (environment) => {
    const { aws, instances, within } = await setUp();
    aws.addInstance({ tags: { 'ghr:environment': 'ci' } });
    const { id } = aws.addInstance({ tags: { 'ghr:environment': environment } });
    expect(await instances.describe({ tags: { 'ghr:environment': [environment] } }, within())).toMatchObject([{ id }]);
  });

  it.each([{ ids: [] }, { states: [] }, { tags: { 'ghr:Owner': [] } }])('matches nothing for %j', async (query) => {
    const { aws, instances, within } = await setUp();
    aws.addInstance();
    expect([await instances.describe(query, within()), aws.calls]).toEqual([[], []]);
  });

  it('leaves out unknown ids, and keeps each call under 200 filter values', async () => {
    const { aws, instances, within } = await setUp();
    const ids = Array.from({ length: 210 }, () => aws.addInstance().id);
    expect(await instances.describe({ ids: [...ids, 'i-0badbadbad'] }, within())).toHaveLength(210);
    const valueCounts = aws.calls.map(
      ({ input }) => Object.keys(input).filter((key) => key.includes('.Value.')).length,
    );
    expect(Math.max(...valueCounts)).toBeLessThan(200);
  });
});

it('tags, untags and terminates several instances in one call each', async () => {
  const { aws, instances, within } = await setUp();
  const ids = [aws.addInstance().id, aws.addInstance().id];
  await instances.tag(ids, { kept: 'a+b=c&d', dropped: 'x' }, within());
  await instances.untag(ids, ['dropped'], within());
  await instances.untag(ids, [], within());
  await instances.terminate(ids, within());
  const outcome = ['terminated', { kept: 'a+b=c&d' }];
  expect(aws.instances.map(({ state, tags }) => [state, tags])).toEqual([outcome, outcome]);
  expect(aws.calls).toHaveLength(3);
});

it.each([
  ['RequestLimitExceeded', 503, 'rate-limited', 5],
  ['InternalError', 500, 'unavailable', 5],
  ['Unavailable', 503, 'unavailable', 5],
  ['UnauthorizedOperation', 403, 'denied', 1],
  ['AuthFailure', 401, 'denied', 1],
  ['Blocked', 403, 'denied', 1],
  ['InvalidInstanceID.NotFound', 400, 'not-found', 1],
  ['OperationNotPermitted', 400, 'rejected', 1],
  ['InsufficientInstanceCapacity', 500, 'rejected', 1],
])('takes %s (%i) as %s, after %i attempt(s)', async (code, status, kind, attempts) => {
  const { aws, instances, within } = await setUp();
  aws.fault('TerminateInstances', refusal(code, 'Because', status));
  await expect(instances.terminate(['i-0123456789'], within())).rejects.toMatchObject({
    kind,
    code,
    message: `TerminateInstances: ${code}: Because`,
  });
  expect(aws.calls).toHaveLength(attempts);
});

it('stops waiting for a hung request', async () => {
  const { aws, instances, within } = await setUp();
  aws.fault('DescribeInstances', { hang: true });
  await expect(instances.describe({}, within(150))).rejects.toThrow('DescribeInstances: no answer in 150 ms');
});

describe('a start', () => {
  it('is one call for all, made again when it is throttled', async () => {
    const { aws, instances, within } = await setUp();
    const stopped = [aws.addInstance({ state: 'stopped' }), aws.addInstance({ state: 'stopped' })];
    aws.fault('StartInstances', refusal('RequestLimitExceeded'), 1);
    await instances.start(
      stopped.map(({ id }) => id),
      within(),
    );
    expect([aws.calls.length, ...stopped.map(({ state }) => state)]).toEqual([2, 'pending', 'pending']);
  });

  it('is not tried again when EC2 has no capacity', async () => {
    const { aws, instances, within } = await setUp();
    aws.fault('StartInstances', refusal('InsufficientInstanceCapacity'));
    await expect(instances.start(['i-1'], within())).rejects.toMatchObject({ kind: 'rejected' });
    expect(aws.calls).toHaveLength(1);
  });
});

it('describes a template’s default version, with the image that its parameter names', async () => {
  const { aws, instances, within } = await setUp();
  const disks = [30, 100].map((size) => `<item><ebs><volumeSize>${size}</volumeSize></ebs></item>`).join('');
  const data = `<launchTemplateData><imageId>ami-1</imageId><blockDeviceMappingSet>${disks}</blockDeviceMappingSet></launchTemplateData>`;
  const xml = `<launchTemplateVersionSet><item><versionNumber>7</versionNumber>${data}</item></launchTemplateVersionSet>`;
  aws.fault('DescribeLaunchTemplateVersions', { xml });
  expect(await instances.describeTemplate('runners', within())).toEqual({ version: 7, imageId: 'ami-1', diskGb: 130 });
  expect(aws.calls[0].input).toMatchObject({ 'LaunchTemplateVersion.1': '$Default', ResolveAlias: 'true' });
});
