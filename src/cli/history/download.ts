// The file of jobs, and beside it a progress file from which an interrupted download carries on.
import { appendFileSync, existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import * as v from 'valibot';
import type { SavedJob, TimeRange } from '../../github/history.js';
import { UsageError, withFile } from '../exit.js';

/** The first line of the progress file. The range is kept, because `7d` means another range on each run. */
const header = v.object({ request: v.string(), range: v.object({ from: v.number(), to: v.number() }) });
/** Each later line. `bytes` is the size of the file of jobs once the run's jobs were in it. */
const step = v.union([
  v.object({ run: v.number(), jobs: v.number(), bytes: v.number() }),
  v.object({ repository: v.string() }),
]);

const jsonLines = (values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

export class Download {
  readonly path: string;
  readonly range: TimeRange;
  readonly resumed: boolean;
  readonly savedRuns = new Set<number>();
  readonly finishedRepositories = new Set<string>();
  jobs = 0;
  bytes = 0;
  readonly #progressPath: string;

  /** Carries on with an unfinished download of the same `request`, or else starts one of `range`. */
  constructor(path: string, request: string, range: TimeRange) {
    this.path = path;
    this.#progressPath = `${path}.progress`;
    this.resumed = existsSync(this.#progressPath);
    this.range = withFile('write', path, () => (this.resumed ? this.#resume(request) : this.#start(request, range)));
  }

  /** The jobs are written first, so that the progress file never claims what is not there. */
  saveRun(run: number, jobs: SavedJob[]): void {
    const text = jsonLines(jobs);
    withFile('write', this.path, () => appendFileSync(this.path, text));
    this.#record({ run, jobs: jobs.length, bytes: this.bytes + Buffer.byteLength(text) });
  }

  finishRepository(repository: string): void {
    this.#record({ repository });
  }

  finish(): void {
    rmSync(this.#progressPath);
  }

  /** A download that achieved nothing leaves no files, so that the command can be corrected and run again. */
  removeIfEmpty(): void {
    if (this.savedRuns.size + this.finishedRepositories.size > 0) return;
    for (const path of [this.path, this.#progressPath]) rmSync(path, { force: true });
  }

  #record(done: v.InferOutput<typeof step>): void {
    withFile('write', this.#progressPath, () => appendFileSync(this.#progressPath, jsonLines([done])));
    this.#count(done);
  }

  #count(done: v.InferOutput<typeof step>): void {
    if ('repository' in done) {
      this.finishedRepositories.add(done.repository);
    } else {
      this.savedRuns.add(done.run);
      this.jobs += done.jobs;
      this.bytes = done.bytes;
    }
  }

  #start(request: string, range: TimeRange): TimeRange {
    if (existsSync(this.path)) {
      throw new UsageError(`${this.path} already exists`, 'Delete it, or name another file with --output.');
    }
    writeFileSync(this.#progressPath, jsonLines([{ request, range }]));
    writeFileSync(this.path, '');
    return range;
  }

  #resume(request: string): TimeRange {
    const startAgain = `To start again, delete ${this.path} and ${this.#progressPath}, or name another file with --output.`;
    const parse = <T>(schema: v.GenericSchema<unknown, T>, line: string | undefined) => {
      const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), line);
      if (!parsed.success) throw new UsageError(`${this.#progressPath} is damaged`, startAgain);
      return parsed.output;
    };

    // An interruption can leave half a line at the end of either file. It is cut off, and fetched again.
    const content = readFileSync(this.#progressPath);
    const wholeLines = content.subarray(0, content.lastIndexOf('\n') + 1);
    const [firstLine, ...laterLines] = wholeLines.toString().trimEnd().split('\n');
    const earlier = parse(header, firstLine);
    if (earlier.request !== request) {
      throw new UsageError(`${this.path} is an unfinished download of ${earlier.request}`, startAgain);
    }
    for (const line of laterLines) this.#count(parse(step, line));
    if ((statSync(this.path, { throwIfNoEntry: false })?.size ?? -1) < this.bytes) {
      throw new UsageError(`${this.path} has lost jobs that were saved in it`, startAgain);
    }
    truncateSync(this.#progressPath, wholeLines.length);
    truncateSync(this.path, this.bytes);
    return earlier.range;
  }
}
