import { ACCOUNT_NAME, REPOSITORY_NAME } from '../../fleet/owner.js';
import type { HistoryApi } from '../../github/history.js';
import { SECOND_MS, systemClock } from '../../runtime/clock.js';
import { Failure, tolerate } from '../../runtime/failure.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { counted } from '../format.js';
import { HISTORY_LIMITS } from '../help.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import { collectJobs, type Gap } from './collect.js';
import { connect } from './connect.js';
import { Download } from './download.js';
import { allRepositories } from './listings.js';
import { withinQuota } from './quota.js';
import { readSince } from './since.js';

export interface HistoryOptions extends SourceOptions {
  org: string;
  since: string;
  repo?: string[];
  output?: string;
  reserve?: number;
  json?: boolean;
}

const wholeSeconds = (ms: number) => ms - (ms % SECOND_MS);

export async function saveHistory(options: HistoryOptions, terminal: Terminal): Promise<ExitCode> {
  const { org, since, output = `${org}-jobs.jsonl` } = options;
  if (!ACCOUNT_NAME.test(org)) throw new UsageError(`--org takes an organisation's name, such as acme, not "${org}"`);
  if (output === '-') throw new UsageError('--output must name a file, so that the download can be resumed');
  const chosen = options.repo && [...new Set(options.repo.map((name) => fullName(org, name)))];
  const now = systemClock.now();
  const range = { from: wholeSeconds(readSince(since, now, HISTORY_LIMITS.days)), to: wholeSeconds(now) };

  const connection = await connect(org, options, terminal);
  const reserve = options.reserve ?? connection.reserve;
  const api = withinQuota(connection.api, reserve, systemClock, (note) => terminal.printError(note));
  const request = [`--org ${org} --since ${since}`, ...(chosen ?? []).map((name) => `--repo ${name}`)].join(' ');
  const download = new Download(output, request, range);
  try {
    const repositories = chosen ?? (await findRepositories(api, org, connection.description));
    terminal.printError(
      `Reading ${countRepositories(repositories.length)} with ${connection.description}.`,
      download.resumed ? ` Carrying on after ${counted(download.jobs, 'job')}.` : '',
    );
    const gaps = await collectJobs(api, repositories, download, terminal);
    if (gaps.length === repositories.length && download.savedRuns.size === 0) {
      throw new Failure('denied', `no repository could be read with ${connection.description}: ${gaps[0]!.problem}`);
    }
    const complete = !gaps.some(({ temporary }) => temporary);
    if (complete) download.finish();
    report({ download, repositories: repositories.length - gaps.length, gaps, complete }, options, terminal);
    return complete ? EXIT.ok : EXIT.unreachable;
  } catch (error) {
    download.removeIfEmpty();
    if (download.jobs > 0) terminal.printError(carryOn(download));
    throw error;
  }
}

function fullName(org: string, repository: string): string {
  const name = repository.toLowerCase().startsWith(`${org.toLowerCase()}/`)
    ? repository.slice(org.length + 1)
    : repository;
  if (!REPOSITORY_NAME.test(name)) throw new UsageError(`--repo takes a repository of ${org}, not "${repository}"`);
  return `${org}/${name}`;
}

async function findRepositories(api: HistoryApi, org: string, credentials: string): Promise<string[]> {
  const repositories = await allRepositories(api).catch(tolerate('not-found'));
  if (repositories?.length) return repositories;
  throw new UsageError(
    `${credentials} sees no repository in an organisation called ${org}`,
    'Check the name, and what the credentials may read. For a personal account, name its repositories with --repo.',
  );
}

const countRepositories = (count: number) => (count === 1 ? '1 repository' : `${count} repositories`);

const carryOn = ({ path, jobs }: Download) =>
  `${path} holds ${counted(jobs, 'job')} so far. Run the same command again to fetch the rest.`;

interface Outcome {
  download: Download;
  /** How many were read whole. */
  repositories: number;
  gaps: Gap[];
  complete: boolean;
}

function report({ download, repositories, gaps, complete }: Outcome, { json }: HistoryOptions, terminal: Terminal) {
  const { path, jobs, savedRuns, range } = download;
  const [from, to] = [toIsoTime(range.from), toIsoTime(range.to)];
  for (const { repository, problem } of gaps) terminal.warn(`${repository} could not be read whole: ${problem}`);
  if (download.bytes > HISTORY_LIMITS.mebibytes * 2 ** 20) {
    terminal.warn(`simulate reads up to ${HISTORY_LIMITS.mebibytes} MiB, so give it only some lines of ${path}`);
  }
  if (json)
    return terminal.printJson({ file: path, from, to, complete, repositories, runs: savedRuns.size, jobs, gaps });
  if (!complete) return terminal.print(carryOn(download));
  const totals = `${counted(jobs, 'job')} of ${counted(savedRuns.size, 'run')} in ${countRepositories(repositories)}`;
  terminal.print(`Saved ${totals}, from ${from} to ${to}, in ${path}.`);
  if (jobs > 0) terminal.print(styled('dim', `Next: runnerctl simulate --jobs ${path}`));
}
