import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shortfall } from '../../src/demand/shortfall.js';

const want = (key, fields) => ({ key, classKey: 'plain', queuedAt: 0, hasDispatch: false, ...fields });
const runner = (fields) => ({
  classKey: 'plain',
  state: 'booting',
  coversJobsQueuedAfter: -Infinity,
  isWarm: false,
  ...fields,
});
const warmPool = (size) => ({ classKey: 'plain', size });

test.each([
  ['no runner', [want('a')], [], 0, ['a'], 0],
  ['a runner launched for a job that has gone', [want('a')], [runner({ launchedFor: 'gone' })], 0, [], 0],
  ['a runner of another class', [want('a')], [runner({ classKey: 'gpu' })], 0, ['a'], 0],
  ['a runner that has passed the job over', [want('a')], [runner({ coversJobsQueuedAfter: 1 })], 0, ['a'], 0],
  ['a runner counts for its own job first', [want('a'), want('b')], [runner({ launchedFor: 'b' })], 0, ['a'], 0],
  ['the job with a dispatch is left short', [want('a', { hasDispatch: true }), want('b')], [runner()], 0, ['a'], 0],
  ['a job that takes a warm runner is one launch', [want('a')], [runner({ isWarm: true })], 1, ['a'], 0],
  ['a job’s runner fills no place', [want('a')], [runner({ launchedFor: 'a' })], 1, [], 1],
  ['a spare runner does', [], [runner()], 2, [], 1],
  ['a runner that may have been taken does not', [], [runner({ coversJobsQueuedAfter: Infinity })], 1, [], 1],
])('%s', (_, wants, supply, size, uncovered, emptyPlaces) => {
  const found = shortfall(wants, supply, warmPool(size));
  expect([found.uncovered.map(({ key }) => key), found.emptyPlaces]).toEqual([uncovered, emptyPlaces]);
});

const demands = fc.record({
  wants: fc.array(fc.record({ queuedAt: fc.nat(9), hasDispatch: fc.boolean() }), { maxLength: 12 }),
  launchedFor: fc.array(fc.option(fc.nat(15).map(String), { nil: undefined }), { maxLength: 12 }),
  size: fc.nat(4),
});

function count({ wants, launchedFor, size }, more = []) {
  const jobs = wants.map((fields, index) => want(String(index), fields));
  const supply = [...launchedFor.map((key) => runner({ launchedFor: key })), ...more];
  return shortfall(jobs, supply, warmPool(size));
}

test('only the totals matter, whoever each runner was launched for', () => {
  const property = fc.property(demands, (demand) => {
    const { uncovered, emptyPlaces } = count(demand);
    const expected = Math.max(0, demand.wants.length + demand.size - demand.launchedFor.length);
    expect(uncovered.length + emptyPlaces).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('asking twice launches nothing twice', () => {
  const property = fc.property(demands, (demand) => {
    const first = count(demand);
    const claims = [
      ...first.uncovered.map(({ key }) =>
        runner({ state: 'claimed', launchedFor: key, coversJobsQueuedAfter: Infinity }),
      ),
      ...Array.from({ length: first.emptyPlaces }, () => runner({ state: 'claimed', isWarm: true })),
    ];
    expect(count(demand, claims)).toMatchObject({ uncovered: [], emptyPlaces: 0 });
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});
