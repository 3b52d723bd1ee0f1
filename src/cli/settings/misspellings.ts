import { suggest } from '../suggest.js';
import { isSetting, SETTING_NAMES } from './names.js';
import type { SettingsSource } from './source.js';
import { STOCK_VARIABLES } from './stock.js';

/** Earlier releases of our module set these, and they do no harm. */
const RETIRED = new Set(['ENABLE_RECONCILER']);

/** Whether nothing reads this variable: no handler of ours, none of the incumbent's, and neither Node nor the SDK. */
export const isStray = (name: string): boolean =>
  !isSetting(name) && !RETIRED.has(name) && !STOCK_VARIABLES.always.has(name) && !/^(AWS|NODE)_/.test(name);

/** A handler ignores a name that it does not know, so a misspelt setting silently keeps its default. */
export function misspellings({ environment }: SettingsSource): { name: string; meant: string }[] {
  return Object.keys(environment)
    .filter(isStray)
    .flatMap((name) => {
      const meant = suggest(name, SETTING_NAMES);
      return meant ? { name, meant } : [];
    });
}
