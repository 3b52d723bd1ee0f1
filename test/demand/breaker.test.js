import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allowanceOf, judge, nextTrialAt } from '../../src/demand/breaker.js';
import { MINUTE } from '../support/simulated-fleet.js';

/** `F3` is a launch at minute 3 that fails a minute later, `R3` one that is refused, and `S3` one that works. */
const outcomes = (text) =>
  text.split(' ').map((word, index) => {
    const launchedAt = Number(word.slice(1)) * MINUTE;
    const failure = { at: launchedAt + MINUTE, reason: 'launches-paused', wasRefusal: word[0] === 'R' };
    return { id: String(index), launchedAt, ...(word[0] !== 'S' && { failure }) };
  });
const NOTHING_OPEN = { launches: 0, boots: 0 };
const allowed = (record, minute, open = NOTHING_OPEN) => allowanceOf(record, open, minute * MINUTE)?.count ?? 'any';

test.each([
  ['one failure', 'F0', 1, 'any'],
  ['failures that overlap', 'F0 F0 F0 F0.5 F0.9', 2, 'any'],
  ['failures with a success between them', 'F0 S1 F2', 3, 'any'],
  ['failures beside a success', 'F0 F2 S2', 3, 2],
  ['a launch that fails after another has', 'F0 F1', 2.9, 0],
  ['the same, a minute later', 'F0 F1', 3, 1],
  ['a fault of 20 minutes, before its pause is over', 'F0 F1 F21', 31.9, 0],
  ['the same, after it', 'F0 F1 F21', 32, 1],
  ['a fault of a night', 'F0 F1 F480', 481 + 55, 1],
  ['a refusal, however long they have lasted', 'R0 R1 R480', 481.4, 1],
  ['one success', 'F0 F1 S3', 4, 2],
  ['three', 'F0 F1 S3 S4 S4', 5, 8],
  ['four', 'F0 F1 S3 S4 S4 S5', 6, 'any'],
  ['a fault that is over two hours old', 'F0 F1 S3', 123, 'any'],
  ['a second fault, whose pause starts short again', 'F0 F1 F60 S90 F91 F92', 94, 1],
])('%s', (_, history, minute, expected) => {
  expect(allowed({ boots: outcomes(history) }, minute)).toBe(expected);
});

test('a boot that was launched earlier, and fails later, does not reopen the breaker', () => {
  const slow = { id: 'slow', launchedAt: -MINUTE, failure: { at: 4 * MINUTE, reason: 'launches-paused' } };
  expect(judge([slow, ...outcomes('F0 F1')], 4 * MINUTE).tripped).toBeDefined();
});

test('a trial that is under way uses up the allowance', () => {
  expect(allowed({ boots: outcomes('F0 F1') }, 9, { launches: 0, boots: 1 })).toBe(0);
  expect(allowed({ launches: outcomes('F0 F1') }, 9, { launches: 0, boots: 1 })).toBe(1);
});

test.each([
  [59, 0],
  [61, 1],
])('a change of image at minute %i, with the last failed launch at 60, allows %i', (changedAt, expected) => {
  expect(allowed({ boots: outcomes('F0 F1 F60'), stampChangedAt: changedAt * MINUTE }, 62)).toBe(expected);
});

test('a day of failures costs about one trial an hour', () => {
  let trials = 0;
  for (let failedAt = 0; failedAt < 24 * 60 * MINUTE; failedAt = nextTrialAt({ since: 0, failedAt })) trials += 1;
  expect(trials).toBeGreaterThan(24);
  expect(trials).toBeLessThan(40);
});

test('the evidence is small, and gives the same verdict, however often an outcome is seen', () => {
  const word = fc.tuple(fc.constantFrom('F', 'F', 'S'), fc.nat(60)).map((parts) => parts.join(''));
  const property = fc.property(fc.array(word, { minLength: 1, maxLength: 30 }), (words) => {
    const all = outcomes(words.join(' '));
    const { tripped, evidence } = judge(all, 70 * MINUTE);
    expect(evidence.length).toBeLessThanOrEqual(8);
    expect(judge(evidence, 70 * MINUTE).tripped).toEqual(tripped);
    expect(judge([...all, ...evidence], 70 * MINUTE).tripped).toEqual(tripped);
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});
