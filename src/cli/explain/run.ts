// Explains the jobs of a workflow run that someone may wonder about.
import { jobKey, needsRunner, type Job } from '../../fleet/job.js';
import { readAllPages } from '../../observe/paging.js';
import { groupBy, mapConcurrently } from '../../runtime/collections.js';
import { tolerate } from '../../runtime/failure.js';
import { EXIT, type ExitCode } from '../exit.js';
import type { FleetOptions, SweptPool } from '../fleet/preview.js';
import { stepDeadline, type Sources } from '../fleet/sources.js';
import { counted } from '../format.js';
import { styled, type Terminal } from '../terminal.js';
import { printJob, viewOfJob } from './job.js';
import { readJobStory } from './job-story.js';
import type { RunRef } from './subject.js';

/** Each costs a few requests of GitHub's quota, and the legs of a matrix mostly have the same story. */
const JOBS_EXPLAINED = 5;
const UNREMARKABLE = ['success', 'skipped', 'neutral'];

const stateOf = ({ status, conclusion }: Job) => (status === 'completed' ? (conclusion ?? status) : status);

/** Jobs that wait come first. Cancelled ones come after failed ones, because one failure cancels the rest of a matrix. */
const rankOf = (job: Job) =>
  needsRunner(job) ? 0 : job.status === 'in_progress' ? 3 : job.conclusion === 'cancelled' ? 2 : 1;

export async function explainRun(
  ref: RunRef,
  sources: Sources,
  pools: SweptPool[],
  options: FleetOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { repository, id } = ref;
  const found = await readRun(ref, sources, pools[0]!);
  const title = `${ref.attempt ? `Attempt ${ref.attempt} of run` : 'Run'} ${id} of ${repository}`;
  if (!found) {
    const meaning = `${title} does not exist, or the App cannot see it.`;
    if (options.json) terminal.printJson({ repository, run: id, reason: 'unknown', meaning, unknown: sources.unknown });
    else terminal.print(meaning);
    return EXIT.notInFleet;
  }

  const { jobs, status, attempt } = found;
  const notable = jobs.filter((job) => !UNREMARKABLE.includes(stateOf(job))).sort((a, b) => rankOf(a) - rankOf(b));
  const chosen = jobs.length === 1 ? jobs : notable.slice(0, JOBS_EXPLAINED);
  const read = await mapConcurrently(chosen, (job) => readJobStory(job, sources, pools));
  const stories = read.filter((story) => story !== undefined);
  const others = jobs.filter((job) => !stories.some((story) => story.job.id === job.id));
  const counts = [...groupBy(jobs, stateOf)].map(([state, { length }]) => `${length} ${state.replace('_', ' ')}`);
  const meaning =
    jobs.length > 0
      ? `${title} has ${counted(jobs.length, 'job')}: ${counts.join(', ')}.`
      : `${title} is ${status} and has no job, so it needs no runner. Its page on GitHub says why.`;

  if (options.json) {
    terminal.printJson({
      repository,
      run: id,
      attempt,
      meaning,
      explained: stories.map((story) => viewOfJob(story, sources)),
      others: others.map((job) => ({
        job: jobKey(job),
        name: job.name ?? null,
        status: job.status,
        conclusion: job.conclusion ?? null,
      })),
      ledger: sources.ledgerState,
      unknown: sources.unknown,
    });
    return EXIT.ok;
  }

  terminal.print(styled('bold', meaning));
  for (const story of stories) {
    terminal.print();
    printJob(story, sources, terminal);
  }
  if (others.length > 0) {
    terminal.print();
    terminal.print('Pass one of these to explain it:');
    const rows = others.map((job) => [jobKey(job), stateOf(job).replace('_', ' '), job.name ?? '']);
    terminal.printTable(rows, { indent: '  ' });
  }
  return EXIT.ok;
}

/** Only GitHub knows a run's jobs, so this throws if it cannot be read. */
async function readRun({ repository, id, attempt }: RunRef, sources: Sources, { settings }: SweptPool) {
  const { jobs: github } = sources.withGitHub(settings);
  const deadline = stepDeadline();
  const run = await github.getRun(repository, id, deadline).catch(tolerate('not-found'));
  const latest = run?.attempt ?? 1;
  if (!run || (attempt ?? latest) > latest) return undefined;

  const isEarlier = attempt !== undefined && attempt < latest;
  const filter = isEarlier ? 'all' : undefined;
  const { items } = await readAllPages((page) => github.listJobs(repository, id, page, deadline, filter));
  const jobs = items.filter(({ runAttempt }) => !isEarlier || runAttempt === attempt);
  return { jobs, status: isEarlier ? 'completed' : run.status, attempt: attempt ?? latest };
}
