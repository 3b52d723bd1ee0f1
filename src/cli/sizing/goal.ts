// Reads the flags that say what the search is for, and what it assumes of standbys.
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { DEFAULT_STANDBY_START_MS } from '../../simulator/world/ec2.js';
import { parseDuration } from '../duration.js';
import { UsageError } from '../exit.js';
import { SIZING_DEFAULTS } from '../help.js';
import { readSeconds } from '../simulate/conditions.js';

const LONGEST_TARGET_MS = 60 * MINUTE_MS;

export interface GoalOptions {
  targetWait?: string;
  percentile?: string;
  timeZone?: string;
  /** False with `--no-standby`. */
  standby?: boolean;
  standbyStartSeconds?: string;
  diskGb?: number;
  diskRate?: string;
}

export interface Goal {
  waitMs: number;
  /** From 50 to 100. */
  percentile: number;
  timeZone: string;
  allowsStandby: boolean;
  standbyStartSeconds: [least: number, most: number];
  disk: { gb: number; dollarsPerGbMonth: number };
}

export function readGoal(options: GoalOptions & { targetWait: string }): Goal {
  return {
    waitMs: readTargetWait(options.targetWait),
    percentile: readPercentile(options.percentile),
    timeZone: readTimeZone(options.timeZone ?? 'UTC'),
    allowsStandby: options.standby !== false,
    standbyStartSeconds: readSeconds('--standby-start-seconds', options.standbyStartSeconds) ?? [
      DEFAULT_STANDBY_START_MS[0] / SECOND_MS,
      DEFAULT_STANDBY_START_MS[1] / SECOND_MS,
    ],
    disk: { gb: options.diskGb ?? SIZING_DEFAULTS.diskGb, dollarsPerGbMonth: readDiskRate(options.diskRate) },
  };
}

/** These flags would otherwise be ignored without a word. */
export function checkNoGoal(options: GoalOptions): void {
  const given = {
    '--percentile': options.percentile,
    '--time-zone': options.timeZone,
    '--no-standby': options.standby === false || undefined,
    '--standby-start-seconds': options.standbyStartSeconds,
    '--disk-gb': options.diskGb,
    '--disk-rate': options.diskRate,
  };
  const flag = Object.entries(given).find(([, value]) => value !== undefined)?.[0];
  if (flag) throw new UsageError(`${flag} needs --target-wait`);
}

function readTargetWait(text: string): number {
  const waitMs = parseDuration(text, SECOND_MS) ?? 0;
  if (waitMs > 0 && waitMs <= LONGEST_TARGET_MS) return waitMs;
  throw new UsageError(`--target-wait takes a time from 1s to 60m, such as 20s or 1m30s, not "${text}"`);
}

function readPercentile(text: string | undefined): number {
  if (text === undefined) return SIZING_DEFAULTS.percentile;
  const percentile = Number(/^p?(\d+(?:\.\d\d?)?)%?$/i.exec(text.trim())?.[1]);
  if (percentile >= 50 && percentile <= 100) return percentile;
  throw new UsageError(`--percentile takes a number from 50 to 100, such as 95 or 99.9, not "${text}"`);
}

/** EventBridge takes a zone's name, in its own letter case, and no offset. */
function readTimeZone(text: string): string {
  const name = text.trim();
  const refusal = new UsageError(`--time-zone takes a name such as Europe/Berlin or UTC, not "${text}"`);
  if (!/^(utc|[a-z]+(\/[\w+-]+)+)$/i.test(name)) throw refusal;
  try {
    const known = new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions().timeZone;
    // Node answers some names with an older one for the same zone, which the user might not recognise.
    return known.toLowerCase() === name.toLowerCase() || !/^[A-Z]/.test(name) ? known : name;
  } catch {
    throw refusal;
  }
}

function readDiskRate(text: string | undefined): number {
  if (text === undefined) return SIZING_DEFAULTS.diskRate;
  const dollars = /^\$?(\d*\.?\d+)$/.exec(text.trim())?.[1];
  if (dollars) return Number(dollars);
  throw new UsageError(`--disk-rate takes the dollars that a GB of disk costs in a month, such as 0.08, not "${text}"`);
}
