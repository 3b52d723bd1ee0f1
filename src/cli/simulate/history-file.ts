// Reads the files of `--jobs` into text, within the size limit.
import { createReadStream, fstatSync, openSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../runtime/failure.js';
import { decodeText } from '../../settings/environment.js';
import { UsageError, withFile } from '../exit.js';
import { HISTORY_LIMITS } from '../help.js';
import { selectJobs, type History } from './history.js';
import { readJobRecords, type RecordedJob } from './job-record.js';

const MAX_BYTES = HISTORY_LIMITS.mebibytes * 2 ** 20;
const GZIP_SIGNATURE = '1f8b';
const ZIP_SIGNATURE = '504b';

const tooLarge = (subject: string) =>
  new UsageError(
    `${subject} is over the limit of ${HISTORY_LIMITS.mebibytes} MiB`,
    'The limit is for all the files together, once they are unpacked.',
    "Replay a shorter period, or leave out the steps: jq -c '.jobs[] | del(.steps)'",
  );

/** Reads the files as one history, and keeps the jobs that have all of `labels`. The path `-` is standard input. */
export async function readHistory(paths: string[], labels: string[] = []): Promise<History> {
  const nameOf = (path: string) => (path === '-' ? 'standard input' : path);
  const records: RecordedJob[][] = [];
  let bytesLeft = MAX_BYTES;
  for (const path of paths) {
    const name = nameOf(path);
    const saved = await readAll(path === '-' ? process.stdin : open(path), name, bytesLeft);
    const bytes = unpack(saved, name, bytesLeft);
    bytesLeft -= bytes.length;
    records.push(readJobRecords(decodeText(bytes), name));
  }
  return selectJobs(
    records.flat(),
    paths.length === 1 ? nameOf(paths[0]!) : `the set of ${paths.length} files`,
    labels,
  );
}

function open(path: string): Readable {
  const fd = withFile('read', path, () => openSync(path, 'r'));
  const stats = fstatSync(fd);
  if (stats.isDirectory()) throw new UsageError(`cannot read ${path}: it is a directory`);
  if (stats.size > MAX_BYTES) throw tooLarge(path);
  return createReadStream(path, { fd });
}

/** Counts the bytes as they arrive, because a pipe has no size. */
async function readAll(stream: Readable, name: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(name);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function unpack(bytes: Buffer, name: string, maxBytes: number): Buffer {
  const signature = bytes.toString('hex', 0, 2);
  if (signature === ZIP_SIGNATURE) throw new UsageError(`${name} is a zip archive`, 'Unpack it first, or use gzip.');
  if (signature !== GZIP_SIGNATURE) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: maxBytes });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(`${name}, unpacked,`);
    throw new UsageError(`${name} is a damaged gzip file: ${messageOf(error)}`);
  }
}
