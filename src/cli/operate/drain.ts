import type { Instance } from '../../fleet/instance.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, type ExitCode } from '../exit.js';
import { sweptPools, type SweptPool } from '../fleet/preview.js';
import { Sources } from '../fleet/sources.js';
import { counted } from '../format.js';
import { readPastTime } from '../history/since.js';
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
import { selectPools } from './select-pools.js';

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
  // A removed pool is being drained already.
  const present = sweptPools(deployment, terminal).filter(({ removed }) => !removed);
  const pools = selectPools(present, names, options.all);
  const sources = await Sources.open(deployment);
  const { cancel = false, dryRun = false } = options;

  const chosen = (await listPresent(sources, pools)).filter(
    ({ launchedAt, drainedAt }) => launchedAt < before && (!cancel || drainedAt !== undefined),
  );
  if (!dryRun) await setDrained(sources, chosen, !cancel);
  if (!options.json) terminal.print(styled('bold', headline(chosen.length, pools, options)));

  const isWaiting = !cancel && !dryRun && options.waitSeconds > 0;
  const left = isWaiting ? await waitFor(sources, pools, chosen, options.waitSeconds, terminal) : chosen;
  const decisions = isWaiting ? await decisionsAbout(sources, pools, left) : undefined;
  const leftIds = new Set(left.map(({ id }) => id));
  const instances = chosen.map((instance) => {
    const isGone = !leftIds.has(instance.id);
    const heldBy = isGone || cancel ? undefined : (lastingHold(instance) ?? decisions?.get(instance.id));
    return { ...viewOfDrained(instance, pools, heldBy), isGone };
  });

  if (options.json) {
    terminal.printJson({ dryRun, cancel, instances, unknown: sources.unknown });
  } else {
    if (isWaiting) terminal.print(`${chosen.length - left.length} of ${chosen.length} have gone.`);
    printDrained(
      instances.filter(({ isGone }) => !isGone),
      sources.aws.clock.now(),
      terminal,
    );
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

/** Returns the instances that are still there. */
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
