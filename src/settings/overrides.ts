import { isDeepStrictEqual } from 'node:util';
import { DEFAULTS_FILE } from './environment.js';
import { VARIABLES_BY_NAME } from './handlers.js';
import { parseVariable, type Environment } from './parse.js';

/** A setting in the zip that has no effect, because the function's environment gives it another value. */
export interface Override {
  variable: string;
  message: string;
}

/** Only valid numbers and flags are shown. Any other text could be a secret that was put there by mistake. */
const isSafeToShow = (value: unknown) => typeof value === 'number' || typeof value === 'boolean';

/** Values are compared as the handlers read them, so `yes` does not override `true`. */
export function findOverrides(packaged: Environment, environment: Environment): Override[] {
  return [...VARIABLES_BY_NAME].flatMap(([name, variable]) => {
    const packagedText = packaged[name]?.trim();
    const actualText = environment[name]?.trim();
    if (!packagedText || !actualText || packagedText === actualText) return [];

    const values = [packagedText, actualText].map((text) => parseVariable(variable, text).value);
    if (values[0] !== undefined && isDeepStrictEqual(values[0], values[1])) return [];

    const message = values.every(isSafeToShow)
      ? `the environment sets ${name}=${actualText}, which overrides ${packagedText} in ${DEFAULTS_FILE}`
      : `the environment sets ${name}, which overrides another value in ${DEFAULTS_FILE}`;
    return { variable: name, message };
  });
}
