import { SettingsError } from '../../settings/parse.js';
import { UsageError } from '../exit.js';
import { didYouMean, suggest } from '../suggest.js';
import { isSetting, problemsWith, SETTING_NAMES } from './names.js';

/** Splits `NAME=VALUE`, and refuses a name that no handler reads. No message quotes the value. */
export function splitAssignment(flag: string, assignment: string): [name: string, value: string] {
  const equals = assignment.indexOf('=');
  if (equals < 1) throw new UsageError(`${flag} takes NAME=VALUE`, `For example: ${flag} ENABLE_METRICS=true`);
  const name = assignment.slice(0, equals).trim();
  const value = assignment.slice(equals + 1).trim();
  if (!isSetting(name)) throw new UsageError(`${name} is not a setting`, ...didYouMean(suggest(name, SETTING_NAMES)));
  if (!value) throw new UsageError(`${flag} ${name} has no value`);
  return [name, value];
}

/** Throws one `SettingsError` for all the values that a handler would refuse. */
export function checkValues(assignments: [name: string, value: string][]): void {
  const problems = assignments.flatMap(([variable, value]) =>
    problemsWith(variable, value).map((problem) => ({ variable, problem })),
  );
  if (problems.length > 0) throw new SettingsError(problems);
}
