import { distance as editDistance } from 'fastest-levenshtein';

/** A shorter fragment of a known name, such as RUNNER_NAME, is more likely to be an unrelated variable. */
const MIN_FRAGMENT_LENGTH = 12;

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
      (wanted.length >= MIN_FRAGMENT_LENGTH && normalise(candidate).includes(wanted)),
  )?.candidate;
}

export const didYouMean = (suggestion: string | undefined): string[] =>
  suggestion ? [`Did you mean ${suggestion}?`] : [];
