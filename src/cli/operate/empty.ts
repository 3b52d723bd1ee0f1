// Empties a deployment before it is destroyed: pauses every pool, and drains every instance until none is left. Its whole
// state is in the pauses and the tags, so it can be stopped and run again at any point.
import type { Instance } from '../../fleet/instance.js';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { idsOfParts, readBakes } from '../fleet/bakes.js';
import { readPauseState } from '../fleet/pause-state.js';
import { sweptPools, type SweptPool } from '../fleet/preview.js';
import { Sources } from '../fleet/sources.js';
import { counted } from '../format.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import {
  decisionsAbout,
  lastingHold,
  listPresent,
  POLL_MS,
  printDrained,
  setDrained,
  viewOfDrained,
} from './draining.js';
import { printPauseResults, setPauses } from './pause.js';

/** Tells this command's pauses from those that it found, which `--cancel` leaves. */
const NOTE = 'runnerctl empty';
/** After a pause, Lambda polls for a while longer, a launch that has begun is finished, and EC2 is slow to list it. */
const LAST_LAUNCH_MS = 3 * MINUTE_MS;

export interface EmptyOptions extends SourceOptions {
  cancel?: boolean;
  waitSeconds: number;
  dryRun?: boolean;
  json?: boolean;
}

export async function empty(options: EmptyOptions, terminal: Terminal): Promise<ExitCode> {
  const deployment = await findDeployment(options, terminal);
  const pools = sweptPools(deployment, terminal);
  const unswept = deployment.pools.find(({ key }) => !pools.some((pool) => pool.key === key && !pool.removed));
  if (unswept && !options.cancel) {
    throw new UsageError(
      `${unswept.key} has no scale-down function to remove its instances`,
      'Apply the Terraform module again. Nothing was changed.',
    );
  }
  const sources = await Sources.open(deployment);
  return (options.cancel ? cancel : start)(sources, pools, options, terminal);
}

/** Each pool with the pause that the ledger has for it, if any. */
const withPauses = (sources: Sources) =>
  mapConcurrently(sources.deployment.pools, async (pool) => ({
    pool,
    pause: (await readPauseState(sources, pool)).recorded,
  }));

async function start(sources: Sources, pools: SweptPool[], options: EmptyOptions, terminal: Terminal) {
  const { clock } = sources.aws;
  const { name, caveats } = sources.deployment;
  const { dryRun = false, json } = options;

  const wanted = (await withPauses(sources)).map(({ pool, pause }) => ({
    pool,
    pause: pause ?? { at: clock.now(), note: NOTE },
  }));
  const paused = await setPauses(sources, wanted, options, terminal);
  if (!json) printPauseResults('pause', paused, options, terminal);
  const isPaused = paused.every(({ isComplete }) => isComplete);
  const hasJustPaused = paused.some(({ steps }) => steps.some(({ result }) => result === 'done'));
  const quietAt = (hasJustPaused ? clock.now() : Math.max(...wanted.map(({ pause }) => pause.at))) + LAST_LAUNCH_MS;

  // A pool that can still launch would replace whatever is drained.
  const isDraining = isPaused && !dryRun;
  const until = clock.now() + options.waitSeconds * SECOND_MS;
  const { left, isFinal } = isDraining
    ? await drainAll(sources, pools, { quietAt, until }, terminal)
    : { left: await listPresent(sources, pools), isFinal: false };
  const baked = await awaitBakes(sources, isDraining && left.length === 0 ? until : 0, terminal);
  const decisions = isDraining ? await decisionsAbout(sources, pools, left) : undefined;
  const instances = left.map((one) => viewOfDrained(one, pools, lastingHold(one) ?? decisions?.get(one.id)));
  // A caveat means that the deployment may have pools which were not found.
  const isEmpty = isFinal && left.length === 0 && baked?.length === 0 && caveats.length === 0;

  function conclusion(): string {
    const count = counted(left.length, 'instance');
    if (dryRun) return `This would drain ${count}. Nothing was changed.`;
    if (!isPaused) return `${name} can still launch, so nothing was drained.`;
    if (isEmpty) return `${name} is empty, and can be destroyed.`;
    if (left.length > 0) return `${name} still has ${count}. The drain goes on; run this again to follow it.`;
    if (!baked) return `${name} has no runners, but may have baked images. Run this again.`;
    if (baked.length > 0)
      return `${name} still has ${baked.join(', ')} from baking. That goes within minutes; run this again.`;
    return caveats.length > 0
      ? `These pools have no instance, but ${name} may have others. See the warnings above.`
      : `${name} has no instance now, but a launch may still be under way. Run this again.`;
  }
  if (json) {
    terminal.printJson({
      dryRun,
      cancel: false,
      isEmpty,
      pools: paused,
      instances,
      baked: baked ?? null,
      unknown: sources.unknown,
    });
  } else {
    terminal.print(styled('bold', conclusion()));
    printDrained(instances, clock.now(), terminal);
  }
  sources.warnOfUnknown(terminal);
  if (!isPaused) return EXIT.unreachable;
  return isEmpty || dryRun ? EXIT.ok : EXIT.findings;
}

/** Drains each instance as it appears. `isFinal` says that the last listing was made when no more could appear. */
async function drainAll(
  sources: Sources,
  pools: SweptPool[],
  { quietAt, until }: { quietAt: number; until: number },
  terminal: Terminal,
): Promise<{ left: Instance[]; isFinal: boolean }> {
  const { clock } = sources.aws;
  let isFinal = clock.now() >= quietAt;
  let left = await listPresent(sources, pools);
  await setDrained(sources, left, true);

  while (clock.now() < until && !(isFinal && left.every(lastingHold))) {
    const awaited = left.length > 0 ? counted(left.length, 'instance') : 'any launch that had begun';
    terminal.progress(`Waiting for ${awaited}. Ctrl-C stops the wait, but not the drain.`);
    await clock.sleep(Math.min(POLL_MS, until - clock.now()));
    const listedAt = clock.now();
    const present = await sources.read('the instances', () => listPresent(sources, pools));
    if (!present) continue;
    await setDrained(sources, present, true);
    const presentIds = new Set(present.map(({ id }) => id));
    for (const { id } of left) if (!presentIds.has(id)) terminal.printError(`${id} has gone; ${present.length} left`);
    left = present;
    isFinal = listedAt >= quietAt;
  }
  return { left, isFinal };
}

/** A paused pool removes its images by itself. Nothing could do that after the deployment has been destroyed. */
async function awaitBakes(sources: Sources, until: number, terminal: Terminal): Promise<string[] | undefined> {
  const { clock } = sources.aws;
  for (;;) {
    const bakes = await readBakes(sources);
    const left = bakes && idsOfParts(bakes);
    if (!left?.length || clock.now() >= until) return left;
    terminal.progress(`Waiting for ${left.join(', ')} from baking to be removed.`);
    await clock.sleep(Math.min(POLL_MS, until - clock.now()));
  }
}

async function cancel(sources: Sources, allPools: SweptPool[], options: EmptyOptions, terminal: Terminal) {
  const { dryRun = false } = options;
  const pools = allPools.filter(({ removed }) => !removed);
  const drained = (await listPresent(sources, pools)).filter(({ drainedAt }) => drainedAt !== undefined);
  if (!dryRun) await setDrained(sources, drained, false);

  const found = await withPauses(sources);
  const stayPaused = found.filter(({ pause }) => pause && pause.note !== NOTE);
  const wanted = found.filter((one) => !stayPaused.includes(one)).map(({ pool }) => ({ pool, pause: undefined }));
  const resumed = await setPauses(sources, wanted, options, terminal);

  if (options.json) {
    const instances = drained.map((one) => viewOfDrained(one, pools, undefined));
    terminal.printJson({ dryRun, cancel: true, pools: resumed, instances, unknown: sources.unknown });
  } else {
    printPauseResults('resume', resumed, options, terminal);
    for (const { pool } of stayPaused) terminal.print(`${pool.key} stays paused, as it was before.`);
    const subject = counted(drained.length, 'instance');
    terminal.print(styled('bold', dryRun ? `This would stop draining ${subject}.` : `Stopped draining ${subject}.`));
  }
  sources.warnOfUnknown(terminal);
  return sources.exitCodeOr(resumed.every(({ isComplete }) => isComplete) ? EXIT.ok : EXIT.unreachable);
}
