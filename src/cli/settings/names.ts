import { HANDLER_SETTINGS } from '../../settings/handlers.js';
import { parseVariable, type Variable } from '../../settings/parse.js';

const VARIABLES = new Map(
  Object.values(HANDLER_SETTINGS)
    .flatMap(({ variables }) => Object.values<Variable>(variables))
    .map((variable) => [variable.name, variable]),
);

export const SETTING_NAMES = [...VARIABLES.keys()].sort();

export const isSetting = (name: string): boolean => VARIABLES.has(name);

/** What is wrong with one known setting's value, taken by itself. */
export const problemsWith = (name: string, value: string | undefined): string[] =>
  parseVariable(VARIABLES.get(name)!, value).problems;
