import { VARIABLES_BY_NAME } from '../../settings/handlers.js';
import { parseVariable } from '../../settings/parse.js';

export const SETTING_NAMES = [...VARIABLES_BY_NAME.keys()].sort();

export const isSetting = (name: string): boolean => VARIABLES_BY_NAME.has(name);

/** What is wrong with one known setting's value, taken by itself. */
export const problemsWith = (name: string, value: string | undefined): string[] =>
  parseVariable(VARIABLES_BY_NAME.get(name)!, value).problems;
