import { groupBy } from '../../runtime/collections.js';
import { SettingsError } from '../../settings/parse.js';
import { MOST_TOKENS_PER_SECOND } from '../../settings/ssm-quota.js';
import { readSettings } from '../../wiring/handlers.js';
import { allHandlers, type ConfiguredHandler, type Deployment } from '../deployment/deployment.js';
import { isStray, misspellings } from '../settings/misspellings.js';
import { isSetting, problemsWith } from '../settings/names.js';
import type { SettingsSource } from '../settings/source.js';
import { labelled, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail } = findingsOf('settings');

/** Returns the findings, and the handlers that would start. */
export function checkSettings(deployment: Deployment): { handlers: ValidHandler[]; findings: Finding[] } {
  const handlers: ValidHandler[] = [];
  const findings: Finding[] = [];
  for (const [source, configured] of groupBy(allHandlers(deployment), (handler) => handler.source)) {
    const label = deployment.isWhole ? source.deployed?.name : undefined;
    const { valid, problems } = readAll(source, configured, label);
    handlers.push(...valid);
    findings.push(...labelled(label, [...problems, ...checkNames(source)]));
    if (valid.some(({ settings }) => settings.dryRun)) {
      findings.push(
        ...labelled(label, [
          warn('DRY_RUN is on, so decisions are only logged', 'Unset DRY_RUN when the trial is over.'),
        ]),
      );
    }
  }
  findings.push(...handlers.flatMap(checkTokenRate));
  const names = [...new Set(handlers.map(({ name }) => name))];
  const summary = deployment.isWhole
    ? `${handlers.length} of ${allHandlers(deployment).length} functions`
    : names.join(', ');
  return { handlers, findings: handlers.length > 0 ? [ok(`valid for ${summary}`), ...findings] : findings };
}

function checkTokenRate({ settings, label }: ValidHandler): Finding[] {
  if (!('tokenPath' in settings) || settings.ssmWritesPerSecond <= MOST_TOKENS_PER_SECOND) return [];
  return labelled(label, [
    warn(
      `tokens are stored at ${settings.ssmWritesPerSecond} a second, but SSM deletes ${MOST_TOKENS_PER_SECOND} at most, so boots fail in a long burst`,
      `Set SSM_WRITES_PER_SECOND to ${MOST_TOKENS_PER_SECOND} if SSM's higher throughput is on, and otherwise to 3.`,
    ),
  ]);
}

function readAll(
  { environment, deployed }: SettingsSource,
  configured: ConfiguredHandler[],
  label: string | undefined,
) {
  // A bad value is reported even if none of these handlers reads it, because the same settings may serve others.
  const problems = Object.entries(environment)
    .filter(([variable, value]) => isSetting(variable) && value?.trim())
    .flatMap(([variable, value]) => problemsWith(variable, value).map((problem) => ({ variable, problem })));
  const valid: ValidHandler[] = [];
  for (const handler of configured) {
    try {
      valid.push({ ...handler, label, settings: readSettings(handler.name, environment) } as ValidHandler);
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      problems.push(...error.problems);
    }
  }
  const elsewhere = deployed ? '' : ', or pass --prefix, --function or --env-file if the settings are elsewhere';
  return {
    valid,
    problems: problems.map(({ variable, problem }) =>
      fail(
        `${variable}: ${problem}`,
        environment[variable]?.trim()
          ? `Correct ${variable}; a handler that reads it will not start.`
          : `Set ${variable}${elsewhere}.`,
      ),
    ),
  };
}

/** Finds settings that are there, but have no effect. */
function checkNames(source: SettingsSource): Finding[] {
  const misspelt = misspellings(source);
  const strays = source.declared.filter((name) => isStray(name) && !misspelt.some((one) => one.name === name));
  return [
    ...misspelt.map(({ name, meant }) => fail(`${name} is not a setting, so it is ignored`, `Rename it to ${meant}.`)),
    ...strays.map((name) => warn(`no handler reads ${name}`, 'Remove it, unless something else needs it.')),
    ...(source.overrides ?? []).map(({ variable, message }) =>
      warn(message, `Set ${variable} through the Terraform module's input for it, or package the zip without it.`),
    ),
    ...source.caveats.map(({ problem, fix }) => warn(problem, fix)),
  ];
}
