// The campaign runs every planted bug. These tests only keep the list from going stale unnoticed.
import { expect, test } from 'vitest';
import { editedSources } from '../../scripts/simulator-bundle.mjs';
import { PLANTED_BUGS } from './planted-bugs.js';

test.each(Object.entries(PLANTED_BUGS))('the bug %s can still be planted', (_, { edits }) => {
  const edited = [...editedSources(edits).values()].join('\n');
  for (const [, , replacement] of edits) expect(edited).toContain(replacement);
});

test.each([
  ['is gone', 'no such text', /found it 0 times/],
  ['is ambiguous', 'export const', /found it \d+ times/],
])('a bug whose text %s is an error', (_, text, message) => {
  expect(() => editedSources([['runtime/clock.ts', text, '']])).toThrow(message);
});
