function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < to.length; j++) {
      next.push(Math.min(row[j + 1]! + 1, next[j]! + 1, row[j]! + Number(from[i] !== to[j])));
    }
    row = next;
  }
  return row[to.length]!;
}

/** Shorter parts, such as RUNNER_NAME, are names in their own right. */
const SHORTEST_TELLING_PART = 12;

const normalise = (name: string) => name.toUpperCase().replaceAll('-', '_');

/** The known name that `name` is probably a misspelling or a part of. */
export function suggest(name: string, known: readonly string[]): string | undefined {
  const wanted = normalise(name);
  const ranked = known
    .map((candidate) => ({ candidate, distance: editDistance(wanted, normalise(candidate)) }))
    .sort((a, b) => a.distance - b.distance);
  return ranked.find(
    ({ candidate, distance }) =>
      distance <= Math.ceil(wanted.length / 5) ||
      (wanted.length >= SHORTEST_TELLING_PART && normalise(candidate).includes(wanted)),
  )?.candidate;
}

export const didYouMean = (suggestion: string | undefined): string[] =>
  suggestion ? [`Did you mean ${suggestion}?`] : [];
