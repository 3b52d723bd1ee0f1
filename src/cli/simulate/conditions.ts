// Reads the flags that change a simulation.
import { SECOND_MS } from '../../runtime/clock.js';
import { simulatedEnvironment } from '../../simulator/settings.js';
import { parseDuration } from '../duration.js';
import { UsageError } from '../exit.js';
import { readHourlyRate } from '../hourly-rate.js';
import { checkValues, splitAssignment } from '../settings/assignments.js';
import type { Comparison, Conditions } from './experiment.js';

/** A round figure, of the order of a two-core instance on demand. */
const ASSUMED_DOLLARS_PER_HOUR = 0.1;
const LONGEST_BOOT_SECONDS = 3600;

export interface ConditionOptions {
  seed: number;
  set?: string[];
  compare?: string;
  bootSeconds?: string;
  flagLagRate?: string;
  staleFlagRate?: string;
  sweepMinutes?: number;
  hourlyRate?: string;
}

/** The settings that the simulated world gives no effect, by the start of their names. */
const NOT_MODELLED: [names: RegExp, reason: string][] = [
  [
    /^(INSTANCE_|SUBNET_IDS|AMI_ID_|USE_DEDICATED_HOST|ENABLE_ON_DEMAND_FAILOVER|SCALE_ERRORS|DISABLE_RUNNER_AUTOUPDATE)/,
    'all simulated instances are alike; --boot-seconds and --hourly-rate describe them',
  ],
  [/^(GHES_URL|USER_AGENT|PARAMETER_GITHUB_APP)/, 'the simulated GitHub has no address and one App'],
  [/^(SSM_TOKEN_TTL_SECONDS|SSM_PARAMETER_STORE_TAGS)/, 'simulated parameters have no tags and do not expire'],
  [/^(LOG_LEVEL|POWERTOOLS_|ENABLE_METRIC)/, 'a simulation writes no logs, metrics or traces'],
  [/^(INCLUDE_BUSY_RUNNERS|RUNNER_OWNER)/, 'the simulator sets up its own warm pool'],
  [/^(ENABLE_SPOT_RERUN|SPOT_RECLAIMS_)/, 'the simulation has no re-runs, and no market that is safe from reclaims'],
  [/^JOB_EVENT_ENVIRONMENTS/, 'the simulated webhook tags job starts itself'],
];

export function readConditions(options: ConditionOptions): Conditions {
  const assignments = (options.set ?? []).map((assignment) => splitAssignment('--set', assignment));
  const settings = Object.fromEntries(assignments);
  const compare = options.compare === undefined ? undefined : readComparison(options.compare);
  if (compare && compare.name in settings) throw new UsageError(`${compare.name} is in both --set and --compare`);
  if (compare) assignments.push(...compare.values.map((value): [string, string] => [compare.name, value]));
  checkValues(assignments);

  const notModelled: Conditions['notModelled'] = {};
  for (const [name, value] of assignments) {
    const isOverridden = simulatedEnvironment({ [name]: value })[name] !== value;
    const reason = isOverridden
      ? `the simulator sets its own ${name}`
      : NOT_MODELLED.find(([names]) => names.test(name))?.[1];
    if (reason) notModelled[name] = reason;
  }
  const assumptions = {
    bootSeconds: readSeconds('--boot-seconds', options.bootSeconds),
    flagLagRate: readShare('--flag-lag-rate', options.flagLagRate),
    staleFlagRate: readShare('--stale-flag-rate', options.staleFlagRate),
    sweepMinutes: options.sweepMinutes,
  };
  return { seed: options.seed, settings, compare, assumptions, price: readPrice(options.hourlyRate), notModelled };
}

/** Splits the values at commas, except those inside brackets, which belong to a JSON value. */
function readComparison(assignment: string): Comparison {
  const [name, list] = splitAssignment('--compare', assignment);
  const parts = [''];
  let depth = 0;
  for (const character of list) {
    depth += Number('[{'.includes(character)) - Number(']}'.includes(character));
    if (character === ',' && depth === 0) parts.push('');
    else parts[parts.length - 1] += character;
  }
  const values = parts.map((part) => part.trim()).filter(Boolean);
  if (values.length < 2) {
    throw new UsageError('--compare needs two values or more', `For one, use --set ${name}=VALUE.`);
  }
  return { name, values };
}

export function readSeconds(flag: string, text: string | undefined): [least: number, most: number] | undefined {
  if (text === undefined) return undefined;
  const ends = text.split('-').map((end) => (parseDuration(end, SECOND_MS) ?? 0) / SECOND_MS);
  const [least = 0, most = least] = ends;
  if (ends.length <= 2 && least >= 1 && least <= most && most <= LONGEST_BOOT_SECONDS) return [least, most];
  throw new UsageError(
    `${flag} takes seconds from 1 to ${LONGEST_BOOT_SECONDS}, or a range such as 40-100 or 90s-3m, not "${text}"`,
  );
}

function readShare(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const [, number, percentSign] = /^(\d*\.?\d+) ?(%)?$/.exec(text.trim()) ?? [];
  const share = Number(number) / (percentSign ? 100 : 1);
  if (share <= 1) return share;
  throw new UsageError(`${flag} takes a share of the jobs, such as 5% or 0.05, not "${text}"`);
}

function readPrice(text: string | undefined): Conditions['price'] {
  if (text === undefined) return { dollarsPerHour: ASSUMED_DOLLARS_PER_HOUR, assumed: true };
  return { dollarsPerHour: readHourlyRate(text), assumed: false };
}
