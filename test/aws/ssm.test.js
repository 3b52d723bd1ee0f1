import { inspect } from 'node:util';
import { expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { START } from '../support/fake-clock.js';
import { setUp } from './connect.js';

it('reads any number of parameters, decrypted and in order, by name or ARN', async () => {
  const { aws, parameters, within } = await setUp();
  const names = Array.from({ length: 12 }, (_, index) => `/p/${index}`);
  for (const name of names.toReversed()) aws.addParameter(name, name);
  const arn = 'arn:aws:ssm:eu-west-1:123456789012:parameter/p/3';
  expect(await parameters.read([...names, arn, '/p/0'], within())).toEqual([...names, '/p/3', '/p/0']);
  expect(aws.calls.map(({ input }) => input.WithDecryption)).toEqual([true, true]);
});

it('names every missing parameter', async () => {
  const { aws, parameters, within } = await setUp();
  aws.addParameter('/b', 'b');
  await expect(parameters.read(['/a', '/b', '/c'], within())).rejects.toMatchObject({
    kind: 'not-found',
    message: 'no such SSM parameter: /a, /c',
  });
});

it.each([
  ['x', 3999, 'Standard'],
  ['x', 4000, 'Advanced'],
  ['é', 2000, 'Advanced'],
])('stores %s × %i in the %s tier', async (character, count, Tier) => {
  const { aws, parameters, within } = await setUp();
  const Value = character.repeat(count);
  await parameters.createSecret('/t/i-1', Value, { InstanceId: 'i-1' }, within());
  const Tags = [{ Key: 'InstanceId', Value: 'i-1' }];
  expect(aws.calls[0].input).toEqual({ Name: '/t/i-1', Value, Type: 'SecureString', Tier, Tags });
});

it('reports a conflict for a secret whose first reply was lost', async () => {
  const { aws, parameters, within } = await setUp();
  aws.fault('PutParameter', { loseReply: true }, 1);
  await expect(parameters.createSecret('/t/i-1', 'x', {}, within())).rejects.toMatchObject({ kind: 'conflict' });
});

it('keeps the secret out of an error that quotes it', async () => {
  const { aws, parameters, within } = await setUp();
  aws.fault('PutParameter', ({ input }) => refusal('ValidationException', `Value '${input.Value}' is too long`));
  const error = await parameters.createSecret('/t/i-1', 'hunter2', {}, within()).catch(Object);
  expect(error).toMatchObject({ kind: 'rejected', code: 'ValidationException' });
  expect(inspect(error, { depth: null })).not.toContain('hunter2');
});

it.each([3, 10])('lets %i writes go at once, then paces writes, deletes and retries alike', async (perSecond) => {
  const { aws, clock, parameters, within } = await setUp({ ssmWritesPerSecond: perSecond });
  for (let index = 0; index < perSecond; index++) await parameters.createSecret(`/t/${index}`, 'x', {}, within());
  expect(clock.sleeps).toEqual([]);
  aws.fault('DeleteParameter', refusal('ThrottlingException'), 1);
  for (let index = 0; index < perSecond; index++) await parameters.delete(`/t/${index}`, within());
  const callsAllowedBy = (at) => perSecond + ((at - START) / 1000) * perSecond;
  expect(aws.calls.filter(({ at }, earlier) => earlier + 1 > callsAllowedBy(at))).toEqual([]);
  expect([aws.calls.length, aws.parameters.size]).toEqual([2 * perSecond + 1, 0]);
});

it('does not send a write whose turn comes after the deadline', async () => {
  const { aws, parameters, within } = await setUp({ ssmWritesPerSecond: 1 });
  await parameters.createSecret('/t/1', 'x', {}, within());
  await expect(parameters.createSecret('/t/2', 'x', {}, within(900))).rejects.toMatchObject({ kind: 'deadline' });
  expect(aws.calls).toHaveLength(1);
});

it('lists page by page without decrypting', async () => {
  const { aws, parameters, within } = await setUp();
  for (const letter of 'abcdefghijk') aws.addParameter(`/t/${letter}`, 'x');
  const { next } = await parameters.list('/t', undefined, within());
  expect(await parameters.list('/t', next, within())).toEqual({ items: [{ name: '/t/k', modifiedAt: START }] });
  expect(aws.calls[0].input).toEqual({ Path: '/t', MaxResults: 10 });
});

it.each([
  ['ThrottlingException', 'rate-limited'],
  ['TooManyUpdates', 'rate-limited'],
  ['AccessDeniedException', 'denied'],
  ['ExpiredTokenException', 'denied'],
  ['ParameterNotFound', 'not-found'],
  ['ParameterLimitExceeded', 'rejected'],
])('takes %s as %s', async (code, kind) => {
  const { aws, parameters, within } = await setUp();
  aws.fault('DeleteParameter', refusal(code));
  await expect(parameters.delete('/t/a', within())).rejects.toMatchObject({ kind, code });
});
