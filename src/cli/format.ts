import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { toIsoTime } from '../runtime/iso-time.js';

const UNITS = [
  ['d', DAY_MS],
  ['h', HOUR_MS],
  ['m', MINUTE_MS],
  ['s', SECOND_MS],
] as const;

/** The two largest units: `45s`, `5m`, `2h10m`. */
export function formatDuration(ms: number): string {
  const rounded = Math.round(Math.max(0, ms) / SECOND_MS) * SECOND_MS;
  const first = UNITS.findIndex(([, unitMs]) => rounded >= unitMs);
  if (first === -1) return '0s';
  const [unit, unitMs] = UNITS[first]!;
  const next = UNITS[first + 1];
  const rest = next ? Math.floor((rounded % unitMs) / next[1]) : 0;
  return `${Math.floor(rounded / unitMs)}${unit}${rest ? `${rest}${next![0]}` : ''}`;
}

/** In UTC, to the second. */
export const formatTime = (ms: number): string => toIsoTime(ms).replace(/\.\d+/, '');

export const formatNumber = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 2 });

export const formatGb = (megabytes: number): string => `${(megabytes / 1024).toFixed(1)} GB`;

export const formatDollars = (dollars: number): string =>
  dollars > 0 && dollars < 0.005 ? '<$0.01' : dollars.toLocaleString('en-US', { style: 'currency', currency: 'USD' });

export const counted = (count: number, noun: string): string =>
  `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

export const clockTime = (ms: number): string => new Date(ms).toISOString().slice(11, 19);

export const hourAndMinute = (ms: number): string => clockTime(ms).slice(0, 5);

export const roundToCents = (dollars: number): number => Math.round(dollars * 100) / 100;
