// What the ledger needs of a store. It runs on memory and dynalite in `npm test`, and on moto in the integration suite.
import { expect, test } from 'vitest';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';

export const realClock = { now: Date.now, sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) };
export const deadline = () => new Deadline(realClock, 50_000);

const item = (pk, sk, revision = 'r1', value = {}) => ({ pk, sk, revision, expiresAt: 1_900_000_000_000, value });
const CONFLICT = { name: 'Failure', kind: 'conflict' };

/** `store` returns the store. Each test has partitions of its own, so they can share one. */
export function ledgerStoreContract(store) {
  const put = (one, expected) => store().put(one, expected, deadline());
  const get = (...keys) => store().get(keys, deadline());

  test('an item comes back as it was written, and one that does not exist is left out', async () => {
    const value = {
      text: 'é "#a" :b 🚀',
      empty: '',
      id: Number.MAX_SAFE_INTEGER,
      half: 0.5,
      no: false,
      list: [{}, []],
    };
    const written = item('whole', 'acme/api#1', 'r1', value);
    await put(written);
    expect(await get(written, { pk: 'whole', sk: 'other' })).toEqual([written]);
  });

  test.each([
    ['nothing', 'nothing', undefined, undefined, true],
    ['nothing', 'an item', undefined, 'r1', false],
    ['an item', 'nothing', 'r1', undefined, false],
    ['an item', 'that item', 'r1', 'r1', true],
    ['an item', 'another', 'r1', 'r0', false],
    ['its own item, after a lost answer', 'the one before', 'r2', 'r1', true],
  ])('a write that finds %s and expects %s', async (found, wanted, stored, expected, works) => {
    const next = item('writes', `${found} ${wanted}`, 'r2');
    if (stored) await put({ ...next, revision: stored });
    const failure = await put(next, expected).catch((error) => ({ name: error.name, kind: error.kind }));
    expect(failure).toEqual(works ? undefined : CONFLICT);
    expect((await get(next))[0]?.revision).toBe(works ? 'r2' : stored);
  });

  test('a delete needs the stored revision, and can be repeated', async () => {
    const one = item('deletes', 'a');
    await put(one);
    await expect(store().delete(one, 'r0', deadline())).rejects.toMatchObject(CONFLICT);
    expect(await get(one)).toEqual([one]);
    await store().delete(one, 'r1', deadline());
    await store().delete(one, 'r1', deadline());
    expect(await get(one)).toEqual([]);
  });

  test('a partition is listed in order, past DynamoDB’s page of 1 MB', async () => {
    for (const sk of 'ebdac') await put(item('listed', sk, 'r1', { text: 'x'.repeat(300_000) }));
    await put(item('listed-too', 'a'));
    let listed = '';
    let after;
    do {
      const page = await store().list('listed', after, deadline());
      listed += page.items.map(({ sk }) => sk).join('');
      after = page.next;
    } while (after !== undefined);
    expect(listed).toBe('abcde');
  });

  test('updates that run side by side are all kept', async () => {
    const ledger = new Ledger(store(), { clock: realClock, random: Math.random });
    const addOne = (budget) => ({ left: (budget?.left ?? 0) + 1, at: 0 });
    await Promise.all([1, 2, 3, 4].map(() => ledger.update('rechecks', 'ci', addOne, deadline())));
    expect(await ledger.read('rechecks', 'ci', deadline())).toEqual({ left: 4, at: 0 });
  });

  test('more jobs can be read than one request takes', async () => {
    const ledger = new Ledger(store(), { clock: realClock, random: Math.random });
    await ledger.updateJob(120, () => ({ id: 120, status: 'queued', launches: [] }), deadline());
    const ids = Array.from({ length: 120 }, (_, index) => index + 1);
    expect([...(await ledger.readJobs(ids, deadline())).keys()]).toEqual([120]);
  });
}
