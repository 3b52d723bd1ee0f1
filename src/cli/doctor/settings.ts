import { HANDLER_SETTINGS, type HandlerName, type SettingsFor } from '../../settings/handlers.js';
import { SettingsError, type Environment } from '../../settings/parse.js';
import { UsageError } from '../exit.js';
import { isStray, misspellings } from '../settings/misspellings.js';
import { isSetting, problemsWith } from '../settings/names.js';
import type { SettingsSource } from '../settings/source.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail } = findingsOf('settings');

/** The settings of each handler that is in use and would start. */
export type Handlers = { [Name in HandlerName]?: SettingsFor<Name> };

/** A function names its handler. Elsewhere, the variables that only one handler needs give it away. */
function handlersInUse({ deployed, environment }: SettingsSource): HandlerName[] {
  if (deployed) {
    if (Object.hasOwn(HANDLER_SETTINGS, deployed.handler)) return [deployed.handler as HandlerName];
    throw new UsageError(`the function runs "${deployed.handler}", which is not a handler of this project`);
  }
  const has = (...names: string[]) => names.some((name) => environment[name]?.trim());
  const hasApp = has('PARAMETER_GITHUB_APP_ID_NAME', 'PARAMETER_GITHUB_APP_KEY_BASE64_NAME');
  const signs: Record<HandlerName, boolean> = {
    scaleDownHandler: hasApp,
    scaleUpHandler: has('LAUNCH_TEMPLATE_NAME', 'SUBNET_IDS', 'INSTANCE_TYPES'),
    adjustPool: has('RUNNER_OWNER'),
    jobRetryCheck: has('JOB_QUEUE_SCALE_UP_URL'),
    ssmHousekeeper: has('SSM_CLEANUP_CONFIG'),
    jobEventHandler: has('JOB_EVENT_ENVIRONMENTS'),
    webhookHandler: has('PARAMETER_GITHUB_APP_WEBHOOK_SECRET'),
    reconcileHandler: hasApp && has('RUNNER_POOLS', 'PARAMETER_RUNNER_POOLS_NAME'),
  };
  const inUse = (Object.keys(signs) as HandlerName[]).filter((name) => signs[name]);
  return inUse.length > 0 ? inUse : ['scaleDownHandler'];
}

function readHandlers(names: HandlerName[], environment: Environment) {
  const handlers: Record<string, unknown> = {};
  const problems = new Map<string, string>();
  for (const [name, value] of Object.entries(environment)) {
    if (isSetting(name) && value?.trim()) for (const problem of problemsWith(name, value)) note(name, problem);
  }
  for (const name of names) {
    try {
      handlers[name] = HANDLER_SETTINGS[name].read(environment);
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      for (const { variable, problem } of error.problems) note(variable, problem);
    }
  }
  return { handlers: handlers as Handlers, problems };

  function note(variable: string, problem: string) {
    problems.set(`${variable}: ${problem}`, variable);
  }
}

export function checkSettings(source: SettingsSource): { handlers: Handlers; findings: Finding[] } {
  const { environment } = source;
  const { handlers, problems } = readHandlers(handlersInUse(source), environment);
  const misspelt = misspellings(source);
  const strays = source.declared.filter((name) => isStray(name) && !misspelt.some((one) => one.name === name));
  const valid = Object.keys(handlers);

  const findings = [
    ...(valid.length > 0 ? [ok(`valid for ${valid.join(', ')}`)] : []),
    ...[...problems].map(([message, variable]) =>
      environment[variable]?.trim()
        ? fail(message, `Correct ${variable}; a handler that reads it will not start.`)
        : fail(message, `Set ${variable}, or pass --function or --env-file if the settings are elsewhere.`),
    ),
    ...misspelt.map(({ name, meant }) => fail(`${name} is not a setting, so it is ignored`, `Rename it to ${meant}.`)),
    ...strays.map((name) => warn(`no handler reads ${name}`, 'Remove it, unless something else needs it.')),
    ...(source.overrides ?? []).map(({ variable, message }) =>
      warn(message, `Set ${variable} through the Terraform module's input for it, or package the zip without it.`),
    ),
    ...source.caveats.map(({ problem, fix }) => warn(problem, fix)),
  ];
  if (Object.values(handlers).some(({ dryRun }) => dryRun)) {
    findings.push(warn('DRY_RUN is on, so decisions are only logged', 'Unset DRY_RUN when the trial is over.'));
  }
  return { handlers, findings };
}
