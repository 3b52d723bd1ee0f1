import { expect, test } from 'vitest';
import { slotsTaken, withClaims, withClaimsSettled } from '../../src/demand/slots.js';

const TERMS = { holder: 'me', maximum: 2, now: 10, until: 99 };
const other = (fields) => ({ holder: 'other', labelSet: 'plain', until: 99, ...fields });
const countOf = (fields) => ({ taken: 0, claimsMade: 0, shown: new Set(), ...fields });
const forJob = (job, fields) => ({ job, labelSet: 'plain', ...fields });

test.each([
  [
    'the earliest requests get the slots',
    {},
    {},
    [forJob('1'), forJob('2'), forJob('3')],
    [undefined, undefined, 'at-maximum'],
  ],
  ['an instance takes a slot', {}, { taken: 1 }, [forJob('1'), forJob('2')], [undefined, 'at-maximum']],
  [
    'so does a claim made since the count, and tidied away',
    { claimsMade: 7 },
    { claimsMade: 5 },
    [forJob('1')],
    ['at-maximum'],
  ],
  ['another invocation has the job', { claims: [other({ job: '1' })] }, {}, [forJob('1')], ['launch-in-progress']],
  ['its claim has expired', { claims: [other({ job: '1', until: 10 })] }, {}, [forJob('1')], [undefined]],
  [
    'its instance has been listed',
    { claims: [other({ job: '1', instanceId: 'i' })] },
    { shown: new Set(['i']) },
    [forJob('1')],
    [undefined],
  ],
  ['a trial waits for another’s', { claims: [other()] }, {}, [forJob('1', { isTrial: true })], ['launch-in-progress']],
  [
    'but not for another class’s',
    { claims: [other({ labelSet: 'gpu' })] },
    {},
    [forJob('1', { isTrial: true })],
    [undefined],
  ],
])('%s', (_, record, count, requests, expected) => {
  const { refusals } = withClaims({ claimsMade: 0, claims: [], ...record }, countOf(count), requests, TERMS);
  expect(refusals).toEqual(expected);
});

test.each([
  ['before the plan, which has counted it', true, undefined],
  ['since the plan', false, 'launch-in-progress'],
])('a trial beside one that was launched %s', (_, wasPlannedOn, expected) => {
  const record = { claimsMade: 1, claims: [other({ instanceId: 'i' })] };
  const plannedOn = wasPlannedOn ? record : { claimsMade: 0, claims: [] };
  const { refusals } = withClaims(record, countOf(), [forJob('1', { isTrial: true })], { ...TERMS, plannedOn });
  expect(refusals).toEqual([expected]);
});

test('settling keeps the launches that worked, and an older count still includes every claim', () => {
  const count = countOf();
  const { record } = withClaims(
    { claimsMade: 0, claims: [other({ job: '9' })] },
    count,
    [forJob('1'), forJob('2')],
    TERMS,
  );
  const launched = [{ ...forJob('2'), instanceId: 'i' }];
  const settled = withClaimsSettled(withClaimsSettled(record, 'me', launched, 20), 'me', launched, 20);
  expect(settled.claims.map(({ job, instanceId }) => [job, instanceId])).toEqual([
    ['9', undefined],
    ['2', 'i'],
  ]);
  expect(slotsTaken(count, settled)).toBe(2);
});
