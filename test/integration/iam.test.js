import { expect, it } from 'vitest';
import { allows } from './support/iam.js';

const statement = {
  Sid: 'Tag',
  Effect: 'Allow',
  Action: ['ec2:CreateTags'],
  Resource: ['arn:aws:ec2:eu-west-1:1:instance/*'],
  Condition: {
    StringEquals: { 'ec2:ResourceTag/pool': ['a', 'b'] },
    'ForAllValues:StringLike': { 'aws:TagKeys': ['job.*'] },
    Null: { 'aws:TagKeys': ['false'] },
  },
};
const policy = { Statement: [statement] };
const context = { 'ec2:ResourceTag/pool': 'b', 'aws:TagKeys': ['job.1', 'job.2'] };
const request = { action: 'ec2:CreateTags', resource: 'arn:aws:ec2:eu-west-1:1:instance/i-1', context };

it('allows a request that meets every condition', () => {
  expect(allows(policy, request)).toBe(true);
});

it.each([
  ['another action', { action: 'ec2:DeleteTags' }],
  ['another resource', { resource: 'arn:aws:ec2:eu-west-1:1:volume/vol-1' }],
  ['another tag value', { context: { ...context, 'ec2:ResourceTag/pool': 'c' } }],
  ['an untagged resource', { context: { ...context, 'ec2:ResourceTag/pool': undefined } }],
  ['one stray key', { context: { ...context, 'aws:TagKeys': ['job.1', 'jobx'] } }],
  ['no keys', { context: { ...context, 'aws:TagKeys': undefined } }],
])('refuses %s', (_, change) => {
  expect(allows(policy, { ...request, ...change })).toBe(false);
});

it('lets a denial win', () => {
  expect(allows({ Statement: [statement, { ...statement, Effect: 'Deny' }] }, request)).toBe(false);
});

it.each([{ NotAction: [] }, { Condition: { Bool: {} } }])('does not guess at %j', (change) => {
  expect(() => allows({ Statement: [{ ...statement, ...change }] }, request)).toThrow('not modelled');
});
