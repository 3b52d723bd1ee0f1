import pLimit from 'p-limit';

/** If the work throws for one item, the others still finish first, so that a bug leaves nothing half done. */
export async function mapConcurrently<T, R>(
  items: readonly T[],
  work: (item: T) => Promise<R>,
  atOnce = 10,
): Promise<R[]> {
  if (items.length === 0) return [];
  if (items.length === 1) return [await work(items[0]!)];
  const limit = items.length > atOnce ? pLimit(atOnce) : undefined;
  const results = await Promise.allSettled(items.map((item) => (limit ? limit(work, item) : work(item))));
  return results.map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}

export function chunk<T>(items: readonly T[], size: number): T[][] {
  const chunks: T[][] = [];
  for (let start = 0; start < items.length; start += size) chunks.push(items.slice(start, start + size));
  return chunks;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Starts at a random item, so that a deadline does not cut off the same ones every time. */
export function rotate<T>(items: readonly T[], random: () => number): T[] {
  const start = Math.floor(random() * items.length);
  return [...items.slice(start), ...items.slice(0, start)];
}

export const idsOf = <Id>(items: readonly { id: Id }[]): Id[] => items.map(({ id }) => id);

/** One item for each key: the last, in the place of the first. */
export const uniqueBy = <T>(items: readonly T[], keyOf: (item: T) => unknown): T[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];
