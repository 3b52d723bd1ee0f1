// A pause has two parts, and each covers a weakness of the other. The pool's triggers are turned off, which needs no
// ledger and leaves dispatches unread, so that none nears its dead-letter limit. The pause is also written to the
// ledger, which takes effect at once, holds if a trigger is turned on, and tells the reconciler to leave the jobs alone.
import { setMappingEnabled } from '../../aws/lambda.js';
import { retentionMsOf } from '../../aws/queue-details.js';
import { setScheduleEnabled } from '../../aws/schedules.js';
import { LONGEST_LEASE_MS } from '../../fleet/lease.js';
import type { Pause } from '../../ledger/records.js';
import { DAY_MS, MINUTE_MS } from '../../runtime/clock.js';
import { attempt, failed } from '../../runtime/failure.js';
import { handlerNamed, type DeployedPool } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { readPauseState, type PauseState } from '../fleet/pause-state.js';
import { Sources, stepDeadline } from '../fleet/sources.js';
import { formatDuration } from '../format.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import { selectPools } from './select-pools.js';

const LONGEST_NOTE = 200;

export interface PauseOptions extends SourceOptions {
  all?: boolean;
  note?: string;
  dryRun?: boolean;
  json?: boolean;
}

interface Step {
  /** An instruction, such as "disable the schedule ci-pool-0". */
  action: string;
  isNeeded: boolean;
  run(): Promise<unknown>;
}

type StepResult = 'done' | 'would-do' | 'already-done' | 'failed';

const RESULT_STYLES = { done: 'green', 'would-do': 'cyan', 'already-done': 'dim', failed: 'red' } as const;

export async function pauseOrResume(
  command: 'pause' | 'resume',
  names: string[],
  options: PauseOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if ((options.note?.length ?? 0) > LONGEST_NOTE) throw new UsageError(`--note takes up to ${LONGEST_NOTE} characters`);
  const deployment = await findDeployment(options, terminal);
  for (const { problem } of deployment.caveats) terminal.warn(problem);
  const pools = selectPools(deployment.pools, names, options.all);
  const sources = await Sources.open(deployment);
  const pause = command === 'pause' ? { at: sources.aws.clock.now(), note: options.note } : undefined;
  const results = await setPauses(
    sources,
    pools.map((pool) => ({ pool, pause })),
    options,
    terminal,
  );

  if (options.json) {
    terminal.printJson({ command, dryRun: !!options.dryRun, pools: results, unknown: sources.unknown });
  } else {
    printPauseResults(command, results, options, terminal);
    if (pause) for (const line of whatFollows(sources, pools)) terminal.print(line);
  }
  sources.warnOfUnknown(terminal);
  return results.every(({ isComplete }) => isComplete) && !sources.hasFailed ? EXIT.ok : EXIT.unreachable;
}

/** Pauses each pool that is given a pause, and resumes the others. */
export async function setPauses(
  sources: Sources,
  wanted: { pool: DeployedPool; pause: Pause | undefined }[],
  options: PauseOptions,
  terminal: Terminal,
) {
  // Every pool is read before any is changed, so that a refusal leaves all of them as they were.
  const plans = [];
  for (const { pool, pause } of wanted) {
    const state = await readPauseState(sources, pool);
    if (pause) await checkPausable(sources, pool, state, terminal);
    const isWhollyRead =
      state.warmPoolSchedules && (state.buildQueues || !handlerNamed(pool.handlers, 'scaleUpHandler'));
    plans.push({ pool, isWhollyRead, steps: stepsFor(sources, pool, state, pause) });
  }

  const results = [];
  for (const { pool, steps, isWhollyRead } of plans) {
    const outcomes = [];
    for (const step of steps) outcomes.push(await carryOut(step, options));
    const isComplete = !!isWhollyRead && outcomes.every(({ result }) => result !== 'failed');
    results.push({ pool: pool.key, environment: pool.environment, isComplete, steps: outcomes });
  }
  return results;
}

export function printPauseResults(
  command: 'pause' | 'resume',
  results: Awaited<ReturnType<typeof setPauses>>,
  options: PauseOptions,
  terminal: Terminal,
): void {
  for (const { pool, isComplete, steps } of results) {
    terminal.print(styled('bold', headline(command, pool, isComplete, options)));
    const rows = steps.map(({ action, result, error }) => [
      styled(RESULT_STYLES[result], result.replace('-', ' ')),
      error ? `${action}: ${error}` : action,
    ]);
    terminal.printTable(rows, { indent: '  ' });
  }
}

async function checkPausable(sources: Sources, pool: DeployedPool, { buildQueues }: PauseState, terminal: Terminal) {
  const scaleUp = handlerNamed(pool.handlers, 'scaleUpHandler');
  if (scaleUp && buildQueues?.length === 0 && !scaleUp.source.environment.LEDGER_TABLE?.trim()) {
    throw new UsageError(
      `${pool.key} cannot be paused: its scale-up has no ledger, and no event source mapping to disable`,
      'Stop whatever invokes that function, or set its LEDGER_TABLE. Nothing was changed.',
    );
  }
  for (const queue of buildQueues ?? []) {
    const retentionMs = await sources.read(`the retention of ${queue.name}`, () =>
      retentionMsOf(sources.session, queue),
    );
    // GitHub fails a job that has been queued for a day, so a dispatch is of no use after that.
    if (retentionMs !== undefined && retentionMs < DAY_MS) {
      terminal.warn(`${queue.name} keeps a dispatch for only ${formatDuration(retentionMs)}; a longer pause loses it`);
    }
  }
}

/** With `pause` undefined, these are the steps that resume the pool. The ledger comes first, as it works at once. */
function stepsFor(sources: Sources, pool: DeployedPool, state: PauseState, pause: Pause | undefined): Step[] {
  const { session, ledger } = sources;
  const enabled = !pause;
  const verb = enabled ? 'enable' : 'disable';
  const steps: Step[] = [];
  if (ledger) {
    const { recorded } = state;
    const hasNewNote = pause?.note !== undefined && pause.note !== recorded?.note;
    steps.push({
      action: pause ? 'record the pause in the ledger' : 'remove the pause from the ledger',
      isNeeded: sources.ledgerState === 'unreadable' || !pause !== !recorded || hasNewNote,
      run: () =>
        ledger.update(
          'pool',
          pool.environment,
          (record) => ({ ...record, pause: pause && { ...pause, at: record?.pause?.at ?? pause.at } }),
          stepDeadline(),
        ),
    });
  }
  for (const { name, mapping } of state.buildQueues ?? []) {
    steps.push({
      action: `${verb} the event source mapping of ${name}`,
      isNeeded: mapping.enabled !== enabled,
      run: () => setMappingEnabled(session, mapping, enabled),
    });
  }
  for (const schedule of state.warmPoolSchedules ?? []) {
    steps.push({
      action: `${verb} the warm pool's schedule ${schedule.name}`,
      isNeeded: schedule.enabled !== enabled,
      run: () => setScheduleEnabled(session, schedule, enabled),
    });
  }
  return steps;
}

async function carryOut(
  step: Step,
  { dryRun }: PauseOptions,
): Promise<{ action: string; result: StepResult; error?: string }> {
  const { action, isNeeded } = step;
  if (!isNeeded || dryRun) return { action, result: isNeeded ? 'would-do' : 'already-done' };
  const result = await attempt(step.run());
  return failed(result) ? { action, result: 'failed', error: result.message } : { action, result: 'done' };
}

function headline(command: 'pause' | 'resume', pool: string, isComplete: boolean, { dryRun }: PauseOptions): string {
  if (dryRun) return `This would ${command} ${pool}. Nothing was changed.`;
  if (isComplete) return `${pool} is ${command}d.`;
  return `${pool} is not fully ${command}d. Run the command again once the cause is mended.`;
}

const whatFollows = ({ ledger }: Sources, pools: DeployedPool[]): string[] => [
  '',
  'During a pause, running jobs and scale-down carry on, and dispatches wait on the queue.',
  'GitHub fails a job that has been queued for 24 hours.',
  ...(pools.some(({ handlers }) => handlerNamed(handlers, 'adjustPool'))
    ? [
        `Warm runners and standbys are released within ${LONGEST_LEASE_MS / MINUTE_MS} minutes, or sooner by "runnerctl drain".`,
      ]
    : []),
  ...(ledger ? [] : ['There is no ledger, so launches stop only when Lambda stops polling.']),
  'Our module keeps a pause through "terraform apply". After an apply of terraform-aws-github-runner, pause again.',
];
