import { expect, test } from 'vitest';
import { extendSpan } from '../../src/idle-confirmation/window.js';

const now = Date.parse('2027-03-10T12:00:00Z');
const stateOf = (tag, rest = {}) => extendSpan({ tag, now, windowMs: 300_000, brokenAt: -Infinity, ...rest }).state;

test.each([
  [undefined, 'start'],
  ['2027-03-10T12:00:00.000Z', 'open'],
  ['2027-03-10T11:55:00.001Z', 'open'],
  ['2027-03-10T11:55:00Z', 'complete'],
  ['2027-03-10T12:55:00+01:00', 'complete'],
  ['2027-03-10T11:00:00-00:58', 'open'],
  ['2027-03-10T12:00:00.001Z', 'start'],
])('the tag %s leaves the span %s', (tag, state) => {
  expect(stateOf(tag)).toBe(state);
});

test.each([
  '',
  '1',
  '2020',
  '2020-01-01',
  '2020-01-01T10:00:00',
  '2027-02-30T10:00:00Z',
  '2020-01-01T25:00:00Z',
  'Jan 1 2020',
  '1700000000',
  'broken',
])('%j is not a full time, and restarts the window', (tag) => {
  expect(stateOf(tag)).toBe('start');
});

test('a tag from before a break is void', () => {
  expect(stateOf('2027-03-10T11:00:00Z', { brokenAt: Date.parse('2027-03-10T11:00:01Z') })).toBe('start');
  expect(stateOf('2027-03-10T11:00:00Z', { brokenAt: Date.parse('2027-03-10T10:59:59Z') })).toBe('complete');
});

test('with no window, one reading decides, whatever the tag', () => {
  expect(stateOf('2099-01-01T00:00:00Z', { windowMs: 0 })).toBe('complete');
});
