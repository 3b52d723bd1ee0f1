// `doctor --boot`: has a pool's deployed scale-up launch one instance, and follows it until it has gone. The command
// changes nothing else, so it can be stopped at any point.
import { bootLogOf, readBootLog } from '../../aws/boot-log.js';
import { invokeFunction } from '../../aws/lambda.js';
import { parameterExists } from '../../aws/secrets.js';
import { isLive } from '../../fleet/instance.js';
import type { Owner } from '../../fleet/owner.js';
import { SECOND_MS } from '../../runtime/clock.js';
import type { BootTestResult } from '../../scale-up/boot-test.js';
import { DISPATCH_REASONS } from '../../scale-up/decision.js';
import type { BatchResponse, ScaleUpEvent } from '../../scale-up/scale-up.js';
import { readSettings } from '../../wiring/handlers.js';
import { handlerNamed } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { LEVEL_STYLES } from '../doctor/finding.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { sweptPools, type SweptPool } from '../fleet/preview.js';
import { Sources } from '../fleet/sources.js';
import { formatDuration } from '../format.js';
import { decisionsAbout } from '../operate/draining.js';
import { selectPools } from '../operate/select-pools.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import { follow, type StageResult } from './follow.js';
import { chooseOwner } from './owner.js';
import { STAGES, type Outcome, type Stage } from './stages.js';

export interface BootTestOptions extends SourceOptions {
  boot: string;
  owner?: string[];
  waitSeconds?: number;
  json?: boolean;
}

/** Enough for a boot and for the longest idle window that scale-down chooses by itself. */
const DEFAULT_WAIT_SECONDS = 3600;
const LOG_LINES = 30;
const STAGE_WIDTH = Math.max(...STAGES.map(({ length }) => length));

type ShownStage = Outcome & { stage: Stage; seconds: number };

export async function bootTest(options: BootTestOptions, terminal: Terminal): Promise<ExitCode> {
  if (!options.prefix) throw new UsageError('--boot needs --prefix, to find the deployed scale-up function');
  const deployment = await findDeployment(options, terminal);
  const present = sweptPools(deployment, terminal).filter(({ removed }) => !removed);
  const pool = selectPools(present, [options.boot])[0]!;
  const { functionName, settings } = scaleUpOf(pool);
  const sources = await Sources.open(deployment);
  const services = sources.withGitHub(settings);
  const owner = await chooseOwner(services, pool, settings.scope, options.owner ?? []);

  terminal.printError(`Asking ${functionName} for one instance, whose runner will belong to ${owner.name}.`);
  terminal.printError('Scale-down removes it after its idle window, even if this command is stopped.');
  if (pool.route?.scaleSet) terminal.printError('Its runner stays out of the scale set, which would give it a job.');

  const startedAt = services.clock.now();
  const stages: ShownStage[] = [];
  function show(stage: Stage, at: number, outcome: Outcome): void {
    stages.push({ stage, seconds: Math.round((at - startedAt) / SECOND_MS), ...outcome });
    if (!options.json) printStage(stages.at(-1)!, terminal);
  }

  const launch = await requestLaunch(sources, functionName, owner);
  const instanceId = typeof launch === 'string' ? launch : undefined;
  if (typeof launch !== 'string') show('launched', services.clock.now(), launch);
  else {
    const results = follow(services, {
      instanceId: launch,
      runnerNamePrefix: settings.runnerNamePrefix,
      bootTimeMs: pool.settings.bootTimeMs,
      until: startedAt + (options.waitSeconds ?? DEFAULT_WAIT_SECONDS) * SECOND_MS,
      hasToken: () => parameterExists(sources.session, `${settings.tokenPath}/${launch}`),
      onWait: (stage) =>
        terminal.progress(`${formatDuration(services.clock.now() - startedAt)}: waiting for "${stage}"`),
    });
    for await (const result of results)
      show(result.stage, result.at, result.outcome ?? (await notReached(sources, pool, launch, result)));
  }

  const ok = stages.every(({ level }) => level !== 'fail');
  const readLog = (id: string) => readBootLog(sources.session, pool.environment, id, LOG_LINES);
  const bootLog = !ok && instanceId ? await sources.read("the boot's log", () => readLog(instanceId)) : undefined;
  if (options.json) {
    const subject = { pool: pool.key, owner: owner.name, instanceId: instanceId ?? null };
    terminal.printJson({ ok, ...subject, stages, bootLog: bootLog ?? null });
  } else {
    if (instanceId && bootLog) printBootLog(pool, instanceId, bootLog, terminal);
    terminal.print();
    terminal.print(styled('bold', `The boot test of ${pool.key} has ${ok ? 'passed' : 'failed'}.`));
  }
  sources.warnOfUnknown(terminal);
  return ok ? EXIT.ok : EXIT.findings;
}

/** Refuses a pool that could not launch the instance, or that would not remove it. */
function scaleUpOf({ key, handlers, settings: sweep }: SweptPool) {
  const source = handlerNamed(handlers, 'scaleUpHandler')?.source;
  if (!source?.deployed) throw new UsageError(`no function of ${key} runs this package's scaleUpHandler`);
  const settings = readSettings('scaleUpHandler', source.environment);
  if (settings.dryRun) throw new UsageError(`DRY_RUN is on, so the scale-up of ${key} launches nothing`);
  if (sweep.dryRun || sweep.maxTerminations?.amount === 0)
    throw new UsageError(`the scale-down of ${key} is set to remove nothing, so the instance would stay`);
  return { functionName: source.deployed.name, settings };
}

/** Returns the instance's id, or why there is none. */
async function requestLaunch({ session }: Sources, functionName: string, owner: Owner): Promise<string | Outcome> {
  // With an empty batch beside the request, a release that knows no boot test does nothing, and does not crash.
  const event: ScaleUpEvent = { Records: [], bootTest: { owner: owner.name } };
  const { result, crash } = await invokeFunction(session, functionName, event);
  if (crash) return { level: 'fail', note: `${functionName} failed: ${crash}`, fix: 'See its log, and run doctor.' };
  const answer = (result as BatchResponse | null)?.bootTest;
  if (!answer) throw new UsageError(`${functionName} runs a release that has no boot test`, "Deploy this one's zip.");
  return answer.instanceId ?? refusalOf(answer);
}

function refusalOf({ reason, error }: BootTestResult): Outcome {
  // A later release may give a reason that this one does not know.
  const [category, meaning] = DISPATCH_REASONS[reason] ?? ['failed', 'scale-up launched nothing'];
  const note = `${meaning} [${reason}]${error ? `: ${error}` : ''}`;
  const fix = category === 'parked' ? 'Run this again once that has passed.' : 'Run doctor without --boot.';
  return { level: 'fail', note, fix };
}

/** The wait has ended first. The likeliest cause is that scale-down is keeping the instance, so its reason is asked for. */
async function notReached(
  sources: Sources,
  pool: SweptPool,
  instanceId: string,
  { instance, unread }: StageResult,
): Promise<Outcome> {
  const decisions = instance && isLive(instance) ? await decisionsAbout(sources, [pool], [instance]) : undefined;
  const cause = unread?.message ?? decisions?.get(instanceId);
  const note = `not reached within --wait-seconds${cause ? `: ${cause}` : ''}`;
  return { level: 'fail', note, fix: `Follow it with runnerctl explain ${instanceId}.` };
}

function printStage(shown: ShownStage, terminal: Terminal): void {
  const { level, stage, seconds, note } = shown;
  const columns = `  ${stage.padEnd(STAGE_WIDTH)}  ${formatDuration(seconds * SECOND_MS).padStart(6)}`;
  terminal.print(styled(LEVEL_STYLES[level], level.padEnd(4)), columns, note ? `  ${note}` : '');
  if (shown.level === 'fail') terminal.print(' '.repeat(columns.length + 6), styled('cyan', `fix: ${shown.fix}`));
}

function printBootLog({ environment }: SweptPool, instanceId: string, lines: string[], terminal: Terminal): void {
  const { logGroupName, logStreamName } = bootLogOf(environment, instanceId);
  terminal.print();
  if (lines.length > 0) terminal.print(`The end of ${logStreamName} in ${logGroupName}:`);
  else {
    terminal.print(`It has sent no log to ${logGroupName}. It may have no route to AWS, or a boot script of your own.`);
    terminal.print(`Its console may say more: aws ec2 get-console-output --latest --instance-id ${instanceId}`);
  }
  for (const line of lines) terminal.print(styled('dim', `  ${line}`));
}
