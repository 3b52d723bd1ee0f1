import { accessSync, constants, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { withFile } from '../exit.js';
import type { Terminal } from '../terminal.js';

/** Call this before the work, so that a mistyped path does not waste a long run. */
export const checkWritable = (path: string): void =>
  withFile('write', path, () => accessSync(dirname(path), constants.W_OK));

export function writePage(path: string, page: string, terminal: Terminal): void {
  withFile('write', path, () => writeFileSync(path, page));
  terminal.printError(`Wrote ${path}`);
}
