import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parseEnvText } from './env-file.js';
import type { Environment } from './parse.js';

export const DEFAULTS_FILE = 'settings.env';

/** Decodes UTF-8, or the encoding that a byte order mark names. */
export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes);

export const readEnvFile = (path: string | URL): Environment =>
  parseEnvText(decodeText(readFileSync(path)), basename(String(path)));

/** Merges environments. A later one wins, unless its value is blank. */
export function layer(...layers: Environment[]): Environment {
  return Object.fromEntries(layers.flatMap((one) => Object.entries(one).filter(([, value]) => value?.trim())));
}

export const processEnvironment = (): Environment => process.env;

/** The stock module cannot pass new variables, so a file beside the bundle may supply defaults. */
export function packagedSettings(bundleUrl: string): Environment {
  const file = new URL(DEFAULTS_FILE, bundleUrl);
  return existsSync(file) ? readEnvFile(file) : {};
}

/** Powertools reads this variable by itself and throws if it is blank or spelt in a way that only we accept. */
export function respellForPowertools({ logEvent }: { logEvent: boolean }): void {
  process.env.POWERTOOLS_LOGGER_LOG_EVENT = String(logEvent);
}
