// Finds pools that no job can reach, and costly runners that GitHub may give to the jobs of a cheap pool.
import { hasAllLabels } from '../../fleet/labels.js';
import type { Pool } from '../../fleet/pools.js';
import { usesJit } from '../../fleet/runner.js';
import { route } from '../../routing/route.js';
import type { LaunchSettings } from '../../settings/handlers.js';
import { launchingPools, only, type Examination, type LaunchingPool } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail } = findingsOf('labels');

/** `config.sh` adds those that fit the machine. A JIT runner has only the labels that it is given. */
const ADDED_BY_CONFIG = ['self-hosted', 'linux', 'windows', 'macos', 'x64', 'arm', 'arm64'];
/** Every subset of up to twelve labels. */
const MAX_SUBSETS = 2 ** 12;
/** The families with a GPU or another accelerator, and the Macs. */
const COSTLY_FAMILY = /^(g|gr|p|f|dl|inf|trn|vt)\d|^mac/;
const COSTLY_SIZE_RATIO = 4;

const listed = (labels: string[]) => `[${labels.join(', ')}]`;

export function checkLabels(examination: Examination): Finding[] {
  const pools = launchingPools(examination);
  const findings = [
    ...examination.routes.flatMap((pool) => checkReachable(examination, pool, pools) ?? []),
    ...pools.flatMap((pool) => checkCostly(pool, pools) ?? []),
  ];
  if (findings.length > 0 || examination.routes.length === 0) return findings;
  return [ok('each pool has labels that reach it')];
}

/** Each set of labels that a job could ask for, starting with all of them. */
function* subsetsOf(labels: string[]): Generator<string[]> {
  for (let leftOut = 0; leftOut < Math.min(2 ** labels.length - 1, MAX_SUBSETS); leftOut++)
    yield labels.filter((_, index) => Math.floor(leftOut / 2 ** index) % 2 === 0);
}

function couldCarry(settings: LaunchSettings, wanted: string[]): boolean {
  return hasAllLabels([...settings.runnerLabels, ...(usesJit(settings) ? [] : ADDED_BY_CONFIG)], wanted);
}

function checkReachable({ routes, handlers }: Examination, pool: Pool, pools: LaunchingPool[]): Finding | undefined {
  const [router] = only(handlers, 'webhookHandler', 'reconcileHandler');
  // A scale set's jobs are not routed, and a dynamic label can send a job past the pool that would otherwise win.
  if (!router || pool.scaleSet || pool.enableDynamicLabels) return undefined;
  const isFirstOnly = router.settings.selectionStrategy === 'first';
  const byWebhook = routes.filter(({ scaleSet }) => !scaleSet);
  const chosenFor = (labels: string[]) =>
    route(byWebhook, [], { repository: 'any/any', labels }).pools.slice(0, isFirstOnly ? 1 : undefined);
  const settings = pools.find(({ environment }) => environment === pool.environment)?.launcher.settings;

  let unrunnable: string[] | undefined;
  for (const matcher of pool.labelMatchers) {
    for (const labels of subsetsOf(matcher)) {
      if (!chosenFor(labels).includes(pool)) continue;
      if (!settings || couldCarry(settings, labels)) return undefined;
      unrunnable ??= labels;
    }
  }
  if (unrunnable) {
    return fail(
      `${pool.key} can never run a job: it is sent ${listed(unrunnable)}, and its runners have ${listed(settings!.runnerLabels)}`,
      'Make its labels cover its label_matchers.',
    );
  }
  const [labels = []] = pool.labelMatchers;
  return fail(
    `${pool.key} can never get a job: ${listed(labels)} goes to ${chosenFor(labels)[0]?.key ?? 'no pool'}`,
    'Give it a label of its own, or set pool_selection to "random".',
  );
}

/** As a multiple of `large`. Within a family, the price follows the size. */
function sizeOf(type: string): number {
  const size = type.split('.')[1] ?? '';
  const times = /^(?:metal-)?(\d*)xl/.exec(size)?.[1];
  if (times !== undefined) return 2 * Number(times || 1);
  return size === 'metal' ? 32 : 1;
}

function isFarCostlier(type: string, other: string): boolean {
  if (COSTLY_FAMILY.test(type) !== COSTLY_FAMILY.test(other)) return COSTLY_FAMILY.test(type);
  return sizeOf(type) > COSTLY_SIZE_RATIO * sizeOf(other);
}

/** GitHub gives a job to any runner that has all of its labels, whichever pool the job was routed to. */
function checkCostly({ key, launcher: { settings } }: LaunchingPool, pools: LaunchingPool[]): Finding | undefined {
  for (const { key: otherKey, launcher } of pools) {
    const cheap = launcher.settings;
    const shared = cheap.runnerLabels.filter((label) => hasAllLabels(settings.runnerLabels, [label]));
    const isCostlier = settings.instanceTypes.every((type) =>
      cheap.instanceTypes.every((other) => isFarCostlier(type, other)),
    );
    // Pools of different systems or processors share only this label, and few jobs ask for nothing else.
    if (!isCostlier || hasAllLabels(['self-hosted'], shared)) continue;
    return warn(
      `${key}: a job that asks only for ${listed(shared)} can take a ${settings.instanceTypes[0]}, where ${otherKey} would do`,
      `Give ${key} only labels that its own jobs ask for, as in labels = ["${key}"].`,
    );
  }
  return undefined;
}
