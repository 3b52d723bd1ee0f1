import { VARIABLES_BY_NAME } from '../../settings/handlers.js';
import { parseVariable } from '../../settings/parse.js';

export const SETTING_NAMES = [...VARIABLES_BY_NAME.keys()].sort();

export const isSetting = (name: string): boolean => VARIABLES_BY_NAME.has(name);

/** Returns what is wrong with a setting's value. Rules that involve several settings are not checked. */
export const problemsWith = (name: string, value: string | undefined): string[] =>
  parseVariable(VARIABLES_BY_NAME.get(name)!, value).problems;
