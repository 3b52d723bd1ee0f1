import { describe, expect, it } from 'vitest';
import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { isTransient, retry, withTimeout } from '../../src/runtime/retry.js';
import { createFakeClock } from '../support/fake-clock.js';

describe('retry', () => {
  const down = new Failure('unavailable', 'down');
  const limited = new Failure('rate-limited', 'limited', { retryAfterMs: 3000 });
  const late = new Failure('deadline', 'late');

  it.each([
    ['doubles its pause', 60_000, [down, down], 'done', [200, 400]],
    ['stops at the last attempt', 60_000, [down, down, down], 'down', [200, 400]],
    ['does not repeat a refusal', 60_000, [new Failure('rejected', 'no')], 'no', []],
    ['pauses as long as it is asked to', 60_000, [limited], 'done', [3000]],
    ['starts no pause that takes most of the time left', 5000, [limited], 'limited', []],
    ['does not let a lack of time hide an attempt that may have worked', 60_000, [down, late], 'down', [200]],
    ['does not repeat a bug', 60_000, [new TypeError('oops')], 'oops', []],
  ])('%s', async (_, ms, failures, outcome, sleeps) => {
    const clock = createFakeClock();
    const left = [...failures];
    const call = () => (left.length > 0 ? Promise.reject(left.shift()) : Promise.resolve('done'));
    const result = retry(clock, new Deadline(clock, ms), { attempts: 3, when: isTransient }, call);
    expect([await result.catch(({ message }) => message), clock.sleeps]).toEqual([outcome, sleeps]);
  });

  const refused = new Failure('rejected', 'no');
  it.each([
    [[down, refused], 'rejected', true],
    [[down, limited, limited], 'rate-limited', true],
    [[down, limited, late], 'rate-limited', true],
    [[limited, down, refused], 'rejected', true],
    [[limited, refused], 'rejected', false],
    [[limited, late], 'rate-limited', false],
  ])('keeps an unanswered attempt in doubt, whatever later ones say (%#)', async (failures, kind, inDoubt) => {
    const clock = createFakeClock();
    const left = [...failures];
    const call = () => Promise.reject(left.shift());
    const result = retry(clock, new Deadline(clock, 60_000), { attempts: 3, when: isTransient }, call);
    await expect(result).rejects.toMatchObject({ kind, inDoubt });
  });
});

it('aborts a request at its deadline, and stops waiting even if it goes on', async () => {
  let given;
  const deaf = (signal) => new Promise(() => (given = signal));
  await expect(withTimeout('Call', new Deadline(createFakeClock(), 100), deaf)).rejects.toMatchObject({
    kind: 'unavailable',
  });
  expect(given.aborted).toBe(true);
});
