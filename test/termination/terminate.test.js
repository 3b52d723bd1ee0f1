import { expect, test } from 'vitest';
import { failedReading, readingOf, UNREAD } from '../../src/fleet/reading.js';
import { Failure } from '../../src/runtime/failure.js';
import { terminate } from '../../src/termination/terminate.js';

const idle = { id: 1, name: 'a', online: true, busy: false };
const busy = { id: 2, name: 'b', online: true, busy: true };
const hung = { id: 3, name: 'c', online: false, busy: true };
const offline = { id: 4, name: 'd', online: false, busy: false };
const read = (reading, deleted = []) => ({ kind: 'deregistered', reading, deleted });
const found = (runners, deleted) => read(readingOf(runners, 'absent'), deleted);

test.each([
  ['no token', { kind: 'no-token' }, true],
  ['no token, and GitHub is down', { kind: 'no-token', deletion: new Failure('unavailable', '502') }, true],
  ['no token, yet the DELETE answered 422', { kind: 'no-token', deletion: new Failure('rejected', '422') }, false],
  ['a claim on a standby', { kind: 'standby-claim' }, true],
  ['a deleted runner', found([idle], [1]), true],
  ['a runner that was not deleted', found([idle]), false],
  ['one of two runners deleted', found([idle, offline], [1]), false],
  ['a busy runner', found([busy]), false],
  ['a hung runner', found([hung]), true],
  ['a hung runner beside one that was not deleted', found([hung, offline]), false],
  ['a look-up that found no runner', found([]), true],
  ['a listing that showed no runner', read(readingOf([], 'unlisted')), false],
  ['a look-up that failed', read(failedReading(new Failure('denied', '403'))), false],
  ['no look-up', read(UNREAD), false],
])('%s', async (_, evidence, isTerminated) => {
  const terminated = [];
  const instances = { terminate: async (ids) => void terminated.push(...ids) };
  const terminations = [
    { instanceId: 'i-1', evidence },
    { instanceId: 'i-2', evidence: { kind: 'no-token' } },
  ];
  const failures = await terminate({ instances }, terminations);
  expect(terminated).toEqual(isTerminated ? ['i-1', 'i-2'] : ['i-2']);
  expect([...failures.keys()]).toEqual(isTerminated ? [] : ['i-1']);
});
