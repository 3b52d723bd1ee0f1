import { hasEnded, isInFleet, type Instance } from '../../fleet/instance.js';
import { APPLICATION, TAG } from '../../fleet/tags.js';
import { HISTORY_MS } from '../../ledger/records.js';
import { EXIT, type ExitCode } from '../exit.js';
import { aboutPool, previewSweep, type FleetOptions, type SweptPool } from '../fleet/preview.js';
import { stepDeadline, type Sources } from '../fleet/sources.js';
import { dangerTo } from '../fleet/view.js';
import { readInstanceHistory, type InstanceHistory } from '../records/instance-history.js';
import { styled, type Terminal } from '../terminal.js';
import { endedAsFailedBoot, endOfBootLog } from './failed-boot.js';
import { describeEnd, viewOfHistory } from './history-view.js';
import { factsOfEnded, printFacts, printLiveInstance } from './instance-text.js';

export async function explainInstance(
  instanceId: string,
  sources: Sources,
  allPools: SweptPool[],
  options: FleetOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const describe = async () => (await sources.aws.instances.describe({ ids: [instanceId] }, stepDeadline()))[0];
  let instance = await describe();
  const pools = instance ? await poolsThatMayOwn(instance, allPools, sources) : allPools;
  const poolOf = (environment: string | undefined) => pools.find((pool) => pool.environment === environment);

  const livePool = instance && isInFleet(instance) ? poolOf(instance.environment) : undefined;
  const scan = options.jobLookup === false ? 'as-a-sweep' : 'all';
  const view = livePool && (await previewSweep(sources, livePool, scan, instanceId)).instances[0];
  // It may have ended while the sweep was being previewed.
  if (livePool && !view) instance = await describe();

  const now = sources.aws.clock.now();
  const known = await readInstanceHistory(sources, instanceId, instance, now - HISTORY_MS);
  const pool = poolOf(known.environment);
  const bootFailed = view
    ? view.phase === 'never-online'
    : pool !== undefined && (await endedAsFailedBoot(sources, pool, instance, known));
  if (bootFailed && known.end) known.end = { ...known.end, neverOnline: true };
  const bootLog = bootFailed && pool ? await endOfBootLog(sources, pool, instanceId) : [];
  const history = { ...(await viewOfHistory(sources, known)), bootLog };
  // Under `--prefix`, an instance that is in no pool has no scale-down whose settings could be shown.
  const shown = pool ?? (sources.deployment.isWhole ? undefined : pools[0]);
  const about = {
    ...(shown ? aboutPool(sources, shown) : { region: sources.session.region }),
    pool: pool?.key ?? null,
    ledger: sources.ledgerState,
  };

  if (view) {
    if (options.json) terminal.printJson({ ...about, inFleet: true, ...view, history, unknown: sources.unknown });
    else printLiveInstance(view, history, livePool, sources, terminal);
    const danger = dangerTo(view);
    if (danger) terminal.warn(danger);
    return view.category === 'unknown' ? EXIT.unreachable : EXIT.ok;
  }

  const [reason, predicate] = whyNotInFleet(instance, known, sources, pools);
  const meaning = `${instanceId} ${predicate}.`;
  if (sources.ledgerState === 'none' && (known.end || !instance)) {
    sources.noteUnknown('there is no ledger, so only what EC2 and the logs still hold is known');
  }
  if (options.json) {
    terminal.printJson({ ...about, instanceId, inFleet: false, reason, meaning, history, unknown: sources.unknown });
  } else {
    terminal.print(styled('bold', meaning));
    if (known.end) printFacts(factsOfEnded(history, pool?.key ?? known.environment, now), terminal);
  }
  return EXIT.notInFleet;
}

/** A removed pool's environment may have passed to another deployment since. */
async function poolsThatMayOwn({ id, environment }: Instance, pools: SweptPool[], sources: Sources) {
  const removed = pools.find((pool) => pool.removed && pool.environment === environment);
  if (!removed) return pools;
  const own = await sources.instancesOf(removed).describe({ ids: [id] }, stepDeadline());
  return own.length > 0 ? pools : pools.filter((pool) => pool !== removed);
}

function whyNotInFleet(
  instance: Instance | undefined,
  { end, environment }: InstanceHistory,
  { session, deployment }: Sources,
  pools: SweptPool[],
): [reason: string, predicate: string] {
  if (!instance && !end) {
    const causes = 'it is in another region or account, or was terminated over an hour ago';
    return ['unknown', `is not known to EC2 in ${session.region}: ${causes}`];
  }
  const state = instance?.state ?? 'terminated';
  if (!environment) {
    const tags = `${TAG.application}=${APPLICATION} and ${TAG.environment}`;
    return ['not-a-runner', `is ${state}, but scale-down sees only instances tagged ${tags}`];
  }
  if (!pools.some((pool) => pool.environment === environment)) {
    const ours = deployment.isWhole ? `a pool of ${deployment.name}` : pools[0]!.environment;
    return ['other-environment', `is ${state} in environment ${environment}, not ${ours}`];
  }
  if (end && (!instance || hasEnded(instance))) {
    const failure = `failed to boot: it ${describeEnd(end)}, and its runner never took a job`;
    return ['terminated', end.neverOnline ? failure : `is ${state}: it ${describeEnd(end)}`];
  }
  return instance && isInFleet(instance)
    ? ['unlisted', "is too new for EC2's listings; ask again shortly"]
    : ['stopped', `is ${state}, and scale-down leaves it alone`];
}
