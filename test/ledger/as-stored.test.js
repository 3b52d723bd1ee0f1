import { expect, test } from 'vitest';
import { asStored } from '../../src/ledger/as-stored.js';
import { Random } from '../../src/simulator/random.js';

function anyValue(random, depth) {
  if (depth === 0 || random.chance(0.3)) return random.pick([0, 1, '', 'a', true, null, undefined, Infinity]);
  const parts = Array.from({ length: random.between(0, 2) }, () => anyValue(random, depth - 1));
  if (random.chance(0.4)) return parts;
  return Object.fromEntries(parts.map((part) => [random.pick(['a', '0', 'constructor', '__proto__']), part]));
}

test('a value is stored as JSON would leave it, and is the stored one itself only if nothing differs', () => {
  const random = new Random(1);
  for (let round = 0; round < 3000; round++) {
    const [value, other] = [0, 1].map(() => ({ field: anyValue(random, 3) }));
    const before = JSON.parse(JSON.stringify(other));
    const stored = asStored(value, before);
    expect(stored === before ? JSON.stringify(other) : JSON.stringify(stored)).toBe(JSON.stringify(value));
    expect(asStored(value, stored)).toBe(stored);
  }
});
