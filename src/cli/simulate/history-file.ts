import { createReadStream, fstatSync, openSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { decodeText } from '../../settings/environment.js';
import { UsageError, withFile } from '../exit.js';
import { HISTORY_LIMITS } from '../help.js';
import { parseHistory, type History } from './history.js';

const LARGEST_BYTES = HISTORY_LIMITS.mebibytes * 2 ** 20;

const tooLarge = (name: string) =>
  new UsageError(
    `${name} is over the limit of ${HISTORY_LIMITS.mebibytes} MiB`,
    "Replay a shorter period, or leave out the steps: jq -c '.jobs[] | del(.steps)'",
  );

/** `-` is standard input. */
export async function readHistory(path: string, labels: string[] | undefined): Promise<History> {
  const name = path === '-' ? 'standard input' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  // Counted as it arrives too, because a pipe has no size.
  for await (const chunk of path === '-' ? process.stdin : open(path)) {
    size += (chunk as Buffer).length;
    if (size > LARGEST_BYTES) throw tooLarge(name);
    chunks.push(chunk as Buffer);
  }
  return parseHistory(decode(Buffer.concat(chunks), name), name, labels);
}

function open(path: string): Readable {
  const fd = withFile('read', path, () => openSync(path, 'r'));
  const stats = fstatSync(fd);
  if (stats.isDirectory()) throw new UsageError(`cannot read ${path}: it is a directory`);
  if (stats.size > LARGEST_BYTES) throw tooLarge(path);
  return createReadStream(path, { fd });
}

function decode(bytes: Buffer, name: string): string {
  const start = bytes.toString('hex', 0, 2);
  if (start === '1f8b' || start === '504b') throw new UsageError(`${name} is compressed`, 'Unpack it first.');
  // JSON starts with an ASCII character, so a zero byte beside it shows UTF-16 that has no byte order mark.
  const mark = bytes[0] === 0 ? 'feff' : bytes[1] === 0 ? 'fffe' : '';
  return decodeText(mark ? Buffer.concat([Buffer.from(mark, 'hex'), bytes]) : bytes);
}
