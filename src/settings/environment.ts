import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { parseEnvText } from './env-file.js';
import type { Environment } from './parse.js';

export const DEFAULTS_FILE = 'settings.env';

/** Text as editors and shells save it: UTF-8, or UTF-16 with a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString('hex');
  if (mark === 'feff')
    return Buffer.from(bytes.subarray(2, bytes.length & ~1))
      .swap16()
      .toString('utf16le');
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-8').decode(bytes);
}

export const readEnvFile = (path: string | URL): Environment =>
  parseEnvText(decodeText(readFileSync(path)), basename(String(path)));

/** Later layers win, except where they are blank. */
export function layer(...layers: Environment[]): Environment {
  return Object.fromEntries(layers.flatMap((one) => Object.entries(one).filter(([, value]) => value?.trim())));
}

export const processEnvironment = (): Environment => process.env;

/** The stock module cannot pass new variables, so a file beside the bundle may supply defaults. */
export function packagedSettings(bundleUrl: string): Environment {
  const file = new URL(DEFAULTS_FILE, bundleUrl);
  return existsSync(file) ? readEnvFile(file) : {};
}

/** Powertools reads this variable itself, and throws on a blank or on any spelling but its own. */
export function respellForPowertools({ logEvent }: { logEvent: boolean }): void {
  process.env.POWERTOOLS_LOGGER_LOG_EVENT = String(logEvent);
}
