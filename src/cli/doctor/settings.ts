import { HANDLERS, type HandlerName, type SettingsFor } from '../../wiring/handlers.js';
import { SettingsError, type Environment } from '../../settings/parse.js';
import { isStray, misspellings } from '../settings/misspellings.js';
import { isSetting, problemsWith } from '../settings/names.js';
import type { SettingsSource } from '../settings/source.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, warn, fail } = findingsOf('settings');

/** The settings of each handler that is in use and would start. */
export type Handlers = { [Name in HandlerName]?: SettingsFor<Name> };

function readHandlers(names: HandlerName[], environment: Environment) {
  const handlers: Record<string, unknown> = {};
  const problems = new Map<string, string>();
  for (const [name, value] of Object.entries(environment)) {
    if (isSetting(name) && value?.trim()) for (const problem of problemsWith(name, value)) note(name, problem);
  }
  for (const name of names) {
    try {
      handlers[name] = HANDLERS[name].settings.read(environment);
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

export function checkSettings(
  source: SettingsSource,
  names: HandlerName[],
): { handlers: Handlers; findings: Finding[] } {
  const { environment } = source;
  const { handlers, problems } = readHandlers(names, environment);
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
