// Draining only tags instances. Scale-down removes them, with the same evidence as it needs for any other removal.
import { isInFleet, LIVE_STATES, STOPPED_STATES, type Instance } from '../../fleet/instance.js';
import { drainTag, inEnvironment, TAG } from '../../fleet/tags.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { chunk, mapConcurrently } from '../../runtime/collections.js';
import { tolerate } from '../../runtime/failure.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, type ExitCode } from '../exit.js';
import { previewSweep, sweptPools, type SweptPool } from '../fleet/preview.js';
import { Sources, stepDeadline } from '../fleet/sources.js';
import { counted, formatDuration } from '../format.js';
import { readPastTime } from '../history/since.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import { selectPools } from './select-pools.js';

const POLL_MS = 10 * SECOND_MS;
const IDS_PER_CALL = 200;

export interface DrainOptions extends SourceOptions {
  all?: boolean;
  before?: string;
  cancel?: boolean;
  waitSeconds: number;
  dryRun?: boolean;
  json?: boolean;
}

export async function drain(names: string[], options: DrainOptions, terminal: Terminal): Promise<ExitCode> {
  const before = options.before === undefined ? Infinity : readPastTime('--before', options.before, Date.now());
  const deployment = await findDeployment(options, terminal);
  const pools = selectPools(sweptPools(deployment, terminal), names, options.all);
  const sources = await Sources.open(deployment);
  const { cancel = false, dryRun = false } = options;

  const chosen = (await listPresent(sources, pools)).filter(
    ({ launchedAt, drainedAt }) => launchedAt < before && (!cancel || drainedAt !== undefined),
  );
  if (!dryRun) await setTags(sources, chosen, cancel);
  if (!options.json) terminal.print(styled('bold', headline(chosen.length, pools, options)));

  const isWaiting = !cancel && !dryRun && options.waitSeconds > 0;
  const left = isWaiting ? await waitFor(sources, pools, chosen, options.waitSeconds, terminal) : chosen;
  const decisions = isWaiting ? await decisionsAbout(sources, pools, left) : undefined;
  const leftIds = new Set(left.map(({ id }) => id));
  const instances = chosen.map((instance) => ({
    instanceId: instance.id,
    pool: pools.find(({ environment }) => environment === instance.environment)!.key,
    launchedAt: toIsoTime(instance.launchedAt),
    isGone: !leftIds.has(instance.id),
    heldBy: (leftIds.has(instance.id) && !cancel && (lastingHold(instance) ?? decisions?.get(instance.id))) || null,
  }));

  if (options.json) {
    terminal.printJson({ dryRun, cancel, instances, unknown: sources.unknown });
  } else {
    const now = sources.aws.clock.now();
    const rows = instances
      .filter(({ isGone }) => !isGone)
      .map(({ instanceId, pool, launchedAt, heldBy }) => [
        instanceId,
        pool,
        `launched ${formatDuration(now - Date.parse(launchedAt))} ago`,
        styled('yellow', heldBy ?? ''),
      ]);
    if (isWaiting) terminal.print(`${chosen.length - left.length} of ${chosen.length} have gone.`);
    terminal.printTable(rows, { indent: '  ' });
    if (!cancel && !dryRun && left.length > 0) terminal.print('The drain goes on. Run this again to follow it.');
  }
  sources.warnOfUnknown(terminal);
  return isWaiting && left.length > 0 ? EXIT.findings : EXIT.ok;
}

function headline(count: number, pools: SweptPool[], { cancel, dryRun }: DrainOptions): string {
  const subject = `${counted(count, 'instance')} of ${pools.map(({ key }) => key).join(', ')}`;
  if (dryRun) return `This would ${cancel ? 'stop draining' : 'drain'} ${subject}. Nothing was changed.`;
  return cancel ? `Stopped draining ${subject}.` : `Draining ${subject}. Scale-down removes each once it is idle.`;
}

const listPresent = ({ aws }: Sources, pools: SweptPool[]) =>
  aws.instances.describe(
    {
      tags: inEnvironment(...pools.map(({ environment }) => environment)),
      states: [...LIVE_STATES, ...STOPPED_STATES],
    },
    stepDeadline(),
  );

async function setTags({ aws: { instances, clock } }: Sources, chosen: Instance[], cancel: boolean): Promise<void> {
  const write = (ids: string[]) =>
    cancel
      ? instances.untag(ids, [TAG.drain], stepDeadline())
      : instances.tag(ids, drainTag(clock.now()), stepDeadline());
  const ids = chosen.filter(({ drainedAt }) => cancel || drainedAt === undefined).map(({ id }) => id);
  for (const batch of chunk(ids, IDS_PER_CALL)) {
    // One instance that EC2 no longer knows fails the whole call, and then each is tagged by itself.
    const isWritten = await write(batch).then(() => true, tolerate('not-found'));
    if (!isWritten) await mapConcurrently(batch, (id) => write([id]).catch(tolerate('not-found')));
  }
}

/** Why scale-down will not remove the instance however long one waits, if it will not. */
function lastingHold(instance: Instance): string | undefined {
  if (instance.bypassRemoval) return `it stays until its ${TAG.bypassRemoval} tag is removed`;
  if (!instance.owner) return `it stays, because it has no usable ${TAG.owner} and ${TAG.ownerType} tags`;
  return isInFleet(instance) ? undefined : 'it stays while it is stopped';
}

/** Returns the instances that are still there. It asks only EC2, so that a long wait costs none of GitHub's quota. */
async function waitFor(
  sources: Sources,
  pools: SweptPool[],
  chosen: Instance[],
  waitSeconds: number,
  terminal: Terminal,
): Promise<Instance[]> {
  const { clock } = sources.aws;
  const until = clock.now() + waitSeconds * SECOND_MS;
  const chosenIds = new Set(chosen.map(({ id }) => id));
  let left = chosen;
  while (left.some((instance) => !lastingHold(instance)) && clock.now() < until) {
    terminal.progress(`Waiting for ${counted(left.length, 'instance')}. Ctrl-C stops the wait, but not the drain.`);
    await clock.sleep(Math.min(POLL_MS, until - clock.now()));
    const present = await sources.read('the instances', () => listPresent(sources, pools));
    if (!present) continue;
    const presentIds = new Set(present.map(({ id }) => id));
    const gone = left.filter(({ id }) => !presentIds.has(id));
    left = present.filter(({ id }) => chosenIds.has(id));
    for (const { id } of gone) terminal.printError(`${id} has gone; ${left.length} of ${chosen.length} left`);
  }
  return left;
}

/** By instance id, what the next sweep would say of the instances that are left. */
async function decisionsAbout(sources: Sources, pools: SweptPool[], left: Instance[]): Promise<Map<string, string>> {
  const previews = await mapConcurrently(
    pools.filter((pool) =>
      left.some((instance) => instance.environment === pool.environment && !lastingHold(instance)),
    ),
    (pool) => sources.read(`the runners of ${pool.key}`, () => previewSweep(sources, pool, 'none')),
  );
  const views = previews.flatMap((preview) => preview?.instances ?? []);
  return new Map(
    views.map(({ instanceId, verdict, meaning, reason }) => [
      instanceId,
      verdict === 'terminate' ? 'the next sweep removes it, unless it finds a job' : `${meaning} [${reason}]`,
    ]),
  );
}
