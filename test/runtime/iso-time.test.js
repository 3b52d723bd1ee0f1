import { expect, it } from 'vitest';
import { parseIsoTime } from '../../src/runtime/iso-time.js';

it.each([
  '2028-02-29T12:00:00Z',
  '2028-02-29T12:00:00.000000Z',
  '2028-02-29T13:30:00+01:30',
  '2028-02-29T04:00:00-0800',
])('reads %s', (text) => {
  expect(parseIsoTime(text)).toBe(Date.UTC(2028, 1, 29, 12));
});

it.each([
  undefined,
  '',
  '1',
  '1772452800000',
  '2026-03-02',
  '2026-03-02T12:00:00',
  '2026-02-30T12:00:00Z',
  '2026-13-01T12:00:00Z',
  '2026-03-02T25:00:00Z',
  '2026-03-02T12:00:00Z and more',
])('does not read %j', (text) => {
  expect(parseIsoTime(text)).toBeUndefined();
});
