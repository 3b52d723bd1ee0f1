const FULL_TIME = /^(\d{4}-\d\d-(\d\d))T\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)$/;
const SHORTEST_MONTH = 28;

export const toIsoTime = (ms: number): string => new Date(ms).toISOString();

/** Reads only a full ISO 8601 time with a zone. `Date.parse` alone takes "1" and 30 February for long ago. */
export function parseIsoTime(text: string | undefined): number | undefined {
  const match = FULL_TIME.exec(text ?? '');
  if (!match) return undefined;
  const day = Number(match[2]);
  if (day > SHORTEST_MONTH && new Date(`${match[1]}T00:00:00Z`).getUTCDate() !== day) return undefined;
  const ms = Date.parse(match[0]);
  return Number.isNaN(ms) ? undefined : ms;
}
