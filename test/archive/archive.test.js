import { expect, it } from 'vitest';
import { SILENT_RUNTIME } from '../../src/cli/deployment/deployment.js';
import { readLedger } from '../../src/cli/report/from-ledger.js';
import { readPeriod } from '../../src/cli/report/period.js';
import { Tally } from '../../src/cli/report/tally.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { MemoryStore } from '../../src/ledger/memory-store.js';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../src/runtime/clock.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { readSettings } from '../../src/wiring/handlers.js';
import { startHandler } from '../../src/wiring/start.js';

const PAGE = 10;

/** From 1 July 2026, one instance a day runs one job and costs a dollar. The table deletes what has expired. */
function startDeployment() {
  let now = Date.UTC(2026, 6, 1);
  const clock = { now: () => now, sleep: async () => {} };
  const runtime = { ...SILENT_RUNTIME, clock };
  const memory = new MemoryStore();
  const world = { itemsRead: {}, secondsPerPage: 0, refusesCopies: false };
  const table = {
    get: (keys) => memory.get(keys),
    async put(item, expected) {
      if (world.refusesCopies && item.pk.startsWith('archived')) throw new Failure('denied', 'no right');
      return memory.put(item, expected);
    },
    async list(pk, after) {
      now += world.secondsPerPage * SECOND_MS;
      const all = (await memory.list(pk, after)).items.filter(({ expiresAt }) => expiresAt > now);
      const items = all.slice(0, PAGE);
      world.itemsRead[pk] = (world.itemsRead[pk] ?? 0) + items.length;
      return { items, next: all.length > PAGE ? items.at(-1).sk : undefined };
    },
  };
  const ledger = new Ledger(table, runtime);
  const deadline = () => new Deadline(clock, 300 * SECOND_MS);
  const handler = startHandler('archiveHandler', runtime, readSettings('archiveHandler', { ENVIRONMENT: 'ci' }), table);
  const archive = () => handler({}, deadline());

  async function pass(days, { archives = true } = {}) {
    for (let day = 0; day < days; day++) {
      const launchedAt = Math.floor(now / DAY_MS) * DAY_MS;
      const job = { repository: 'acme/api', id: launchedAt / DAY_MS, startedAt: launchedAt };
      const id = `i-${String(job.id).padStart(17, '0')}`;
      now = launchedAt + HOUR_MS;
      const ended = { status: 'completed', announced: true, runnerName: id, createdAt: launchedAt, completedAt: now };
      await ledger.updateJob(job.id, () => ({ ...job, ...ended, launches: [] }), deadline());
      await ledger.update('instance', id, () => ({ id, launchedAt, jobs: [job], end: { at: now } }), deadline());
      if (archives) await archive();
      now = launchedAt + DAY_MS;
    }
  }

  async function report(options) {
    const period = readPeriod(options, now);
    world.itemsRead = {};
    const query = { period, now, listed: new Map(), includes: () => true, onRecord() {} };
    const { histories, wholeFrom } = await readLedger(ledger, query, deadline());
    const tally = new Tally(period);
    for (const instance of histories.values()) await tally.add(instance, 'linux', async () => 1);
    const { jobs, dollars, ms } = tally.total;
    return { jobs, dollars, working: ms.working / HOUR_MS, isWhole: wholeFrom <= period.from };
  }
  return Object.assign(world, { pass, archive, report });
}

const whole = (days) => ({ jobs: days, dollars: days, working: days, isWhole: true });

it('keeps three whole months, none of which a report on one day reads', async () => {
  const world = startDeployment();
  // What an earlier release stored is archived too.
  await world.pass(30, { archives: false });
  await world.pass(92);

  expect(await world.report({ month: '2026-07' })).toEqual(whole(31));
  expect(await world.report({ month: '2026-08' })).toEqual(whole(31));
  expect(await world.report({ month: 'last' })).toEqual(whole(30));
  expect(world.itemsRead['archived-instance']).toBeLessThan(25 + PAGE);
  expect(await world.report({ since: '2026-07-01' })).toEqual(whole(122));
  expect(await world.report({ since: '1d' })).toEqual(whole(1));
  expect(Object.keys(world.itemsRead).filter((pk) => pk.startsWith('archive'))).toEqual([]);
});

it('carries on in the next run, and counts no page as copied that the table refused', async () => {
  const world = startDeployment();
  await world.pass(31, { archives: false });
  world.refusesCopies = true;
  expect((await world.archive()).failure).toBe('could not archive: no right');

  Object.assign(world, { refusesCopies: false, secondsPerPage: 130 });
  const reasons = [];
  for (let run = 0; run < 5; run++) reasons.push((await world.archive()).result.reason);
  expect(reasons).toEqual([...Array(3).fill('archive-unfinished'), 'archived', 'archive-current']);
  world.secondsPerPage = 0;
  await world.pass(50);
  expect(await world.report({ month: '2026-07' })).toEqual(whole(31));
});

it('knows that records are missing after the handler was down for too long', async () => {
  const world = startDeployment();
  await world.pass(20);
  await world.pass(50, { archives: false });
  expect((await world.report({ month: '2026-07' })).isWhole).toBe(false);
  await world.pass(30);
  expect((await world.report({ month: '2026-07' })).isWhole).toBe(false);
  expect(await world.report({ month: '2026-09' })).toEqual(whole(30));
});

const NOW = Date.parse('2026-01-15T12:00Z');
it.each([
  [{}, '2026-01-08T12:00Z', '2026-01-15T12:00Z'],
  [{ month: 'last' }, '2025-12-01', '2026-01-01'],
  [{ month: '2026-1' }, '2026-01-01', '2026-01-15T12:00Z'],
  [{ until: '2026-01-10' }, '2026-01-03', '2026-01-10'],
  [{ since: '2026-01-01', until: '2026-02-01' }, '2026-01-01', '2026-01-15T12:00Z'],
  [{ since: '2w', until: '1w' }, '2026-01-01T12:00Z', '2026-01-08T12:00Z'],
])('reads the period %j', (options, from, to) => {
  expect(readPeriod(options, NOW)).toEqual({ from: Date.parse(from), to: Date.parse(to) });
});

it.each([
  [{ month: '2025-13' }, 'such as 2026-03'],
  [{ month: '2026-02' }, 'has not begun'],
  [{ month: '2025-08' }, 'more than 125 days ago'],
  [{ since: '1d', until: '2d' }, 'is not before'],
  [{ until: '01/02/2026' }, '--until takes an age'],
])('refuses the period %j', (options, message) => {
  expect(() => readPeriod(options, NOW)).toThrow(message);
});
