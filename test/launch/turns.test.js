import { expect, test } from 'vitest';
import { TurnKeeper } from '../../src/launch/turn-keeper.js';
import { bookTurns, withTurnsFreed } from '../../src/launch/turns.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { Random } from '../../src/simulator/random.js';
import { reasonsOf, SimulatedFleet } from '../support/simulated-fleet.js';

const NOW = 1_000_000;
const TERMS = { launcher: 'a', writeIntervalMs: 100, writeBurst: 3, now: NOW, latest: NOW + 1000 };
const jit = (perMinute, notBefore = 0) => ({ registration: { account: 'acme', perMinute, notBefore } });
const times = (count, request = {}) => Array.from({ length: count }, () => request);
const waits = ({ turns }) => turns.map((turn) => (typeof turn === 'string' ? turn : turn.at - NOW));

test.each([
  ['a quiet second is used at once', times(5), {}, [0, 0, 0, 100, 200]],
  ['no turn is later than the latest', times(5), { latest: NOW + 100 }, [0, 0, 0, 100, 'token-writes-limited']],
  ['a minute has so many registrations', times(3, jit(2)), {}, [0, 0, 'registration-limited']],
  ['the next minute has more', times(3, jit(2)), { latest: NOW + 70_000 }, [0, 0, 61_000]],
  ['GitHub has named a time', times(2, jit(10, NOW + 500)), {}, [500, 600]],
])('%s', (_, requests, terms, expected) => {
  expect(waits(bookTurns(undefined, requests, { ...TERMS, ...terms }))).toEqual(expected);
});

test('another pool’s single job goes ahead of a burst, and its second job does not', () => {
  const { record } = bookTurns(undefined, times(8), TERMS);
  expect(waits(bookTurns(record, times(2), { ...TERMS, launcher: 'b' }))).toEqual([0, 700]);
});

test('a long line leaves SSM room for the write of another pool’s single job', () => {
  const terms = { ...TERMS, writeIntervalMs: 337, latest: NOW + 30_000 };
  const burst = bookTurns(undefined, times(80), terms);
  const now = NOW + 20_000;
  const single = bookTurns(burst.record, [{}], { ...terms, launcher: 'b', now, latest: now + 30_000 });
  expect(single.turns).toMatchObject([{ at: now }]);

  // SSM allows three writes at once, and three more each second.
  let allowance = 3;
  let countedAt = NOW;
  const throttled = [...burst.turns, ...single.turns]
    .map((turn) => turn.at)
    .sort((a, b) => a - b)
    .filter((at) => {
      allowance = Math.min(3, allowance + ((at - countedAt) / 1000) * 3) - 1;
      countedAt = at;
      return allowance < 0;
    });
  expect(throttled).toEqual([]);
});

test('a burst leaves registrations for another pool’s single job', () => {
  const terms = { ...TERMS, writeIntervalMs: 1 };
  const burst = bookTurns(undefined, times(100, jit(100)), terms);
  expect(waits(burst).filter((wait) => wait === 'registration-limited')).toHaveLength(3);
  expect(waits(bookTurns(burst.record, [jit(100)], { ...terms, launcher: 'b' }))).toEqual([0]);
});

test('a burst that comes batch after batch takes only one of the registrations that are left for others', () => {
  let record = bookTurns(undefined, times(97, jit(100)), { ...TERMS, writeIntervalMs: 1 }).record;
  const book = (launcher, now) => {
    const booking = bookTurns(record, [jit(100)], { ...TERMS, launcher, now, latest: now + 1000 });
    record = booking.record;
    return typeof booking.turns[0] === 'object';
  };
  const served = [1, 2, 3, 4, 5].filter((second) => book('a', NOW + second * 1000));
  expect(served.length).toBeLessThanOrEqual(1);
  expect(book('b', NOW + 6000)).toBe(true);
});

test('a short block does not replace a longer one that another launcher has reported', async () => {
  const { world, now } = new SimulatedFleet();
  const { clock } = world;
  const ledger = new Ledger(world.table, { clock, random: world.random.next });
  const owner = { type: 'Org', name: 'acme' };
  const settings = { ephemeral: true, jitConfig: true, pointsPerMinute: 500, ssmWritesPerSecond: 3 };
  const keeper = (name, waitMs) =>
    new TurnKeeper({ ledger, clock, runners: { jitWaitMs: () => waitMs, appCount: () => 1 } }, settings, name);
  const deadline = new Deadline(clock, 60_000);
  expect(await keeper('a', 0).book([owner], deadline)).toMatchObject([{ at: now() }]);
  await keeper('a', 600_000).giveBack([], [owner], deadline);
  await keeper('b', 0).giveBack([], [owner], deadline);
  expect(await keeper('c', 0).book([owner], deadline)).toEqual(['registration-limited']);
});

test('a freed turn is given out again', () => {
  const { record, turns } = bookTurns(undefined, times(6, jit(6)), TERMS);
  expect(waits(bookTurns(withTurnsFreed(record, [turns[3]]), times(2, jit(6)), TERMS))).toEqual([
    100,
    'registration-limited',
  ]);
});

test.each([1, 2, 3, 4, 5])('seed %i: however pools book, both limits hold', (seed) => {
  const { next } = new Random(seed);
  const booked = [];
  let record;
  for (let now = NOW; now < NOW + 300_000; now += Math.floor(next() * 3000)) {
    const terms = { ...TERMS, launcher: `pool ${Math.floor(next() * 4)}`, now, latest: now + 30_000 };
    const booking = bookTurns(record, times(Math.ceil(next() * 10), jit(150)), terms);
    record = booking.record;
    for (const turn of booking.turns.filter((one) => typeof one === 'object')) {
      expect(turn.at >= now && turn.at <= terms.latest).toBe(true);
      booked.push(turn);
    }
  }
  const gaps = (field, apart) => {
    const sorted = booked.map((turn) => turn[field]).sort((a, b) => a - b);
    return sorted.slice(apart).map((time, index) => time - sorted[index]);
  };
  expect(Math.min(...gaps('write', 1))).toBe(TERMS.writeIntervalMs);
  expect(Math.min(...gaps('at', 150))).toBeGreaterThanOrEqual(61_000);
});

test('with a table, a pool launches nothing that another pool’s registrations leave no room for', async () => {
  const fleet = new SimulatedFleet({
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    RUNNERS_MAXIMUM_COUNT: '-1',
    GITHUB_POINTS_PER_MINUTE: '25',
    LEDGER_TABLE: 'ledger',
  });
  const batch = (count) => times(count).map(() => fleet.record(fleet.addJob()));
  await fleet.scaleUp(batch(4));
  fleet.settings.ENVIRONMENT = 'other';
  fleet.coldStart();
  expect(reasonsOf(await fleet.scaleUp(batch(2)))).toEqual(['job-queued', 'registration-limited']);
  expect(fleet.machines()).toHaveLength(5);
});
