import * as v from 'valibot';
import { slugOf, type Scope } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import { scaleSetKey } from '../fleet/scale-set.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { decimal, enterpriseSlug, flag, integer, json, maximumCount, oneOf, ownerName, sparse, url } from './values.js';

const name = v.pipe(v.string(), v.trim(), v.nonEmpty('expected a name'));
const names = v.array(name);
const labelKey = v.pipe(
  name,
  v.toLowerCase(),
  v.transform((key) => key.replace(/^ghr-ec2-/, '')),
);

// Strict, because a misspelt key in a policy would silently allow what it was meant to forbid.
const strict = <Entries extends v.ObjectEntries>(entries: Entries) =>
  sparse(v.strictObject(entries, `the fields are ${Object.keys(entries).join(', ')}`));

const rule = strict({ allowed: v.optional(names), denied: v.optional(names), max: v.optional(decimal(0)) });
const policy = strict({
  blocked_keys: v.optional(v.array(labelKey), []),
  restricted_keys: v.optional(v.record(labelKey, rule), {}),
});

const scaleSet = strict({
  name: v.pipe(name, v.regex(/^[\w.-]{1,100}$/, 'expected letters, digits and ._- only')),
  owner: ownerName,
  runnerGroup: v.optional(name),
  disableAutoUpdate: v.optional(flag),
});

const poolFields = strict({
  key: name,
  queueUrl: url,
  environment: name,
  organizationRunners: v.optional(flag, false),
  enterprise: v.optional(enterpriseSlug),
  maximumCount: v.optional(maximumCount),
  bootTimeMinutes: v.optional(decimal(0)),
  scaleSet: v.optional(scaleSet),
  labelMatchers: v.optional(v.array(names), []),
  exactMatch: v.optional(flag, true),
  bidirectionalLabelMatch: v.optional(flag, false),
  priority: v.optional(integer(0, 999), 999),
  enableDynamicLabels: v.optional(flag, false),
  dynamicLabelPolicy: v.optional(policy, {}),
});

const pool = v.pipe(
  poolFields,
  v.forward(
    v.check((fields) => !!fields.scaleSet || fields.labelMatchers.length > 0, 'expected at least one list of labels'),
    ['labelMatchers'],
  ),
  v.transform(({ organizationRunners, enterprise, bootTimeMinutes, ...rest }): Pool => ({
    ...rest,
    scope: rest.scaleSet?.owner ?? enterprise ?? { type: organizationRunners ? 'Org' : 'Repo' },
    bootTimeMs: bootTimeMinutes === undefined ? undefined : bootTimeMinutes * MINUTE_MS,
  })),
);

/** How a pool in RUNNER_POOLS states its scope. */
export const scopeFields = (scope: Scope) =>
  scope.type === 'Enterprise' ? { enterprise: slugOf(scope) } : { organizationRunners: scope.type === 'Org' };

export const pools: v.GenericSchema<string, Pool[]> = json(
  v.pipe(
    v.array(pool, 'expected a JSON array'),
    v.minLength(1, 'expected at least one pool'),
    v.check((all) => new Set(all.map(({ key }) => key)).size === all.length, 'two pools have the same key'),
    v.check((all) => {
      const sets = all.flatMap((one) => (one.scaleSet ? scaleSetKey(one.scaleSet) : []));
      return new Set(sets).size === sets.length;
    }, 'two pools have the same scale set'),
  ),
);

export const selectionStrategy = oneOf('first', 'random', 'all');
