import { UsageError } from './exit.js';

export function readHourlyRate(text: string): number {
  const dollars = /^\$?(\d*\.?\d+)$/.exec(text.trim())?.[1];
  if (dollars) return Number(dollars);
  throw new UsageError(
    `--hourly-rate takes the dollars that an instance costs in an hour, such as 0.08, not "${text}"`,
  );
}
