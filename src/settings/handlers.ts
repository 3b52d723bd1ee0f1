import { configArgument } from '../fleet/config-argument.js';
import type { Owner, Scope } from '../fleet/owner.js';
import { usesJit } from '../fleet/runner.js';
import {
  parseSettings,
  parseVariable,
  type Environment,
  type Rule,
  type SettingsOf,
  type Variable,
  type Variables,
} from './parse.js';
import * as variables from './variables.js';

export type CommonSettings = SettingsOf<typeof variables.common>;
export type GitHubSettings = SettingsOf<typeof variables.github>;
export type ScaleDownSettings = SettingsOf<typeof variables.scaleDown>;
export type RemovedPoolsSettings = SettingsOf<typeof variables.removedPools>;
export type MachineSettings = CommonSettings & SettingsOf<typeof variables.machine>;
export type BakeSettings = SettingsOf<typeof variables.bake>;
export type LaunchSettings = SettingsOf<typeof variables.launch>;
export type ScaleUpSettings = SettingsOf<typeof variables.scaleUp>;
export type WarmPoolSettings = SettingsOf<typeof variables.warmPool>;
export type JobRetrySettings = SettingsOf<typeof variables.jobRetry>;
export type HousekeeperSettings = SettingsOf<typeof variables.housekeeper>;
export type JobEventSettings = SettingsOf<typeof variables.jobEvents>;
export type InstanceEventSettings = SettingsOf<typeof variables.instanceEvents>;
export type WebhookSettings = SettingsOf<typeof variables.webhook>;
export type ReconcileSettings = SettingsOf<typeof variables.reconcile>;
export type ScaleSetSettings = SettingsOf<typeof variables.scaleSets>;
export type RunnerReleaseSettings = SettingsOf<typeof variables.runnerRelease>;
export type RoutingSettings = WebhookSettings | ReconcileSettings;

const problemIf = (broken: unknown, { name }: Variable, problem: string) =>
  broken ? { variable: name, problem } : undefined;

const everyAppHasKey: Rule<GitHubSettings> = ({ appIdParameters: ids, appKeyParameters: keys }) =>
  problemIf(
    ids && keys && ids.length !== keys.length,
    variables.github.appKeyParameters,
    `names ${keys?.length} key(s) for ${ids?.length} App id(s)`,
  );

const jitNeedsLabels: Rule<LaunchSettings> = (settings) =>
  problemIf(
    usesJit(settings) && !settings.runnerLabels?.length,
    variables.launch.runnerLabels,
    'is required for JIT runners',
  );

/** A runner that is not JIT gets this setting as an argument, which its start script must be able to pass on. */
function undeliverable(settings: Partial<LaunchSettings>, { name }: Variable, text: string | undefined) {
  if (!text || !settings.runnerLabels || usesJit(settings)) return undefined;
  const argument = configArgument(text, settings.runnerLabels);
  return typeof argument === 'string' ? undefined : { variable: name, ...argument };
}

const labelsArrive: Rule<LaunchSettings> = (settings) =>
  undeliverable(settings, variables.launch.runnerLabels, settings.runnerLabels?.join(','));

/** A repository's runners have no group. */
const groupArrives: Rule<LaunchSettings & { scope?: Scope; owner?: Owner }> = (settings) =>
  (settings.scope ?? settings.owner)?.type === 'Repo'
    ? undefined
    : undeliverable(settings, variables.launch.runnerGroup, settings.runnerGroup);

const dedicatedHostsNeedOnDemand: Rule<LaunchSettings> = ({ dedicatedHost, capacityType }) =>
  problemIf(
    dedicatedHost && capacityType === 'spot',
    variables.launch.dedicatedHost,
    'needs INSTANCE_TARGET_CAPACITY_TYPE=on-demand',
  );

const standbyNeedsTable: Rule<LaunchSettings> = ({ standby, ledgerTable }) =>
  problemIf(standby && !ledgerTable, variables.launch.standby, 'needs LEDGER_TABLE');

const bakeNeedsTable: Rule<CommonSettings & { bakeRecipe?: string }> = ({ bakeRecipe, ledgerTable }) =>
  problemIf(bakeRecipe && !ledgerTable, variables.launch.bakeRecipe, 'needs LEDGER_TABLE');

const enterpriseNeedsToken: Rule<LaunchSettings & { scope?: Scope; owner?: Owner }> = ({
  scope,
  owner,
  tokenParameter,
}) =>
  problemIf(
    (scope ?? owner)?.type === 'Enterprise' && !tokenParameter,
    variables.github.tokenParameter,
    "is required, because no App may manage an enterprise's runners",
  );

const warmPoolHasOwner: Rule<WarmPoolSettings> = ({ owner }) =>
  problemIf(!owner, variables.warmPool.namedOwner, 'is required');

/** An instance that expects anything else could not use its token. */
const scaleSetNeedsJit: Rule<LaunchSettings> = ({ pools, environment, ephemeral, jitConfig }) =>
  problemIf(
    pools?.some((pool) => pool.scaleSet && pool.environment === environment) && !usesJit({ ephemeral, jitConfig }),
    ephemeral ? variables.launch.jitConfig : variables.launch.ephemeral,
    'must be true for a scale set, whose runners are all JIT runners',
  );

const LAUNCH_RULES = [
  scaleSetNeedsJit,
  enterpriseNeedsToken,
  jitNeedsLabels,
  labelsArrive,
  groupArrives,
  dedicatedHostsNeedOnDemand,
  standbyNeedsTable,
  bakeNeedsTable,
];

const retryNeedsQueue: Rule<ScaleUpSettings> = ({ jobRetry }) =>
  problemIf(jobRetry?.enable && !jobRetry.queueUrl, variables.scaleUp.jobRetry, 'queueUrl is missing');

const poolsComeFromOnePlace: Rule<Pick<WebhookSettings, 'pools' | 'poolsParameter'>> = ({ pools, poolsParameter }) =>
  problemIf(!pools === !poolsParameter, variables.webhook.pools, 'set either this or PARAMETER_RUNNER_POOLS_NAME');

function reader<Group extends Variables>(group: Group, ...rules: Rule<SettingsOf<NoInfer<Group>>>[]) {
  return { variables: group, read: (environment: Environment) => parseSettings(environment, group, rules) };
}

// What each handler reads. `read` throws a `SettingsError`.
export const scaleDown = reader(variables.scaleDown, everyAppHasKey);
export const removedPools = reader(variables.removedPools, everyAppHasKey);
export const scaleUp = reader(variables.scaleUp, everyAppHasKey, ...LAUNCH_RULES, retryNeedsQueue);
export const warmPool = reader(variables.warmPool, everyAppHasKey, warmPoolHasOwner, ...LAUNCH_RULES);
export const bake = reader(variables.bake, bakeNeedsTable);
export const jobRetry = reader(variables.jobRetry, everyAppHasKey);
export const housekeeper = {
  variables: variables.housekeeper,
  read(environment: Environment): HousekeeperSettings {
    const settings = parseSettings(environment, variables.housekeeper);
    // The stock module has a switch of its own for the housekeeper.
    return { ...settings, dryRun: settings.dryRun || settings.cleanup.dryRun };
  },
};
export const jobEvents = reader(variables.jobEvents);
export const instanceEvents = reader(variables.instanceEvents, everyAppHasKey);
export const webhook = reader(variables.webhook, poolsComeFromOnePlace);
export const reconcile = reader(variables.reconcile, everyAppHasKey, poolsComeFromOnePlace);
export const scaleSets = reader(variables.scaleSets, everyAppHasKey, poolsComeFromOnePlace);
export const archive = reader(variables.common);
export const runnerRelease = reader(variables.runnerRelease);

/** Every variable that some handler reads. */
export const VARIABLES_BY_NAME: ReadonlyMap<string, Variable> = new Map(
  Object.values(variables)
    .flatMap((group) => Object.values<Variable>(group))
    .map((variable) => [variable.name, variable]),
);

/** Uses the default in place of a bad value, because the logger must exist before any problem can be reported. */
export function readObservability(environment: Environment): SettingsOf<typeof variables.observability> {
  const usable = Object.values<Variable>(variables.observability)
    .filter((variable) => parseVariable(variable, environment[variable.name]).problems.length === 0)
    .map(({ name }) => [name, environment[name]]);
  return parseSettings(Object.fromEntries(usable), variables.observability);
}
