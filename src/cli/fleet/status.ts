import { mapConcurrently } from '../../runtime/collections.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, type ExitCode } from '../exit.js';
import { styled, type Terminal } from '../terminal.js';
import { aboutPool, previewSweep, sweptPools, type FleetOptions, type JobScan } from './preview.js';
import { Sources } from './sources.js';
import { printInstances, printPools, printQuotas } from './status-text.js';
import { readQueuedJobs, readQuotas, summarise } from './summary.js';
import { dangerTo } from './view.js';

export interface StatusOptions extends FleetOptions {
  instances?: boolean;
}

/** Programs read each instance's `job` from the JSON of one scale-down, so that form alone scans unless told not to. */
function jobScanFor({ jobLookup, json, prefix }: StatusOptions): JobScan {
  if (jobLookup) return 'all';
  if (!json || prefix !== undefined) return 'none';
  return jobLookup === false ? 'as-a-sweep' : 'all';
}

export async function status(options: StatusOptions, terminal: Terminal): Promise<ExitCode> {
  const deployment = await findDeployment(options, terminal);
  const swept = sweptPools(deployment, terminal);
  const sources = await Sources.open(deployment);
  const scan = jobScanFor(options);

  terminal.progress(`Reading the jobs, instances and runners of ${deployment.name}...`);
  const queued = await readQueuedJobs(sources);
  const pools = await mapConcurrently(swept, async (pool) => {
    const sweep = () => previewSweep(sources, pool, scan);
    // Among several pools, one that cannot be read must not hide the others.
    const preview = await (deployment.isWhole ? sources.read(`the pool ${pool.key}`, sweep) : sweep());
    const summary = await summarise(sources, pool, preview?.instances, queued && (queued.get(pool.environment) ?? []));
    return { pool, preview, summary };
  });
  const previews = pools.flatMap(({ pool, preview }) => (preview ? { ...preview, pool } : []));
  const quota = await readQuotas(sources, previews);
  const now = sources.aws.clock.now();
  const { region } = sources.session;

  if (options.json) {
    const details = pools.map(({ pool, preview }) => ({
      ...aboutPool(sources, pool),
      census: preview?.census ?? null,
      instances: preview?.instances ?? null,
    }));
    terminal.printJson({
      ...(deployment.isWhole ? { deployment: deployment.name, region } : details[0]),
      at: toIsoTime(now),
      ledger: sources.ledgerState,
      pools: pools.map(({ summary }, index) => ({ ...summary, ...(deployment.isWhole && details[index]) })),
      quota,
      unknown: sources.unknown,
    });
  } else {
    const windowMs = deployment.isWhole ? undefined : swept[0]!.settings.windowMs;
    const window = windowMs === undefined ? '' : `, window ${windowMs > 0 ? `${windowMs / 1000} s` : 'off'}`;
    terminal.print(styled('bold', deployment.name), ` in ${region}${window}; settings from ${deployment.description}`);
    terminal.print();
    printPools(
      pools.map(({ summary }) => summary),
      sources.ledgerState,
      terminal,
    );
    printQuotas(quota, terminal);
    if (!deployment.isWhole || options.instances || options.jobLookup) {
      for (const preview of previews) printInstances(preview, scan, now, terminal);
    }
  }

  const instances = previews.flatMap((preview) => preview.instances);
  for (const problem of new Set(instances.flatMap((view) => dangerTo(view) ?? view.error ?? []))) {
    terminal.warn(problem);
  }
  sources.warnOfUnknown(terminal);
  return sources.exitCodeOr(previews.some(({ census }) => census.unknown! > 0) ? EXIT.unreachable : EXIT.ok);
}
