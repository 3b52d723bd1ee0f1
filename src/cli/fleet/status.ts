import { mapConcurrently } from '../../runtime/collections.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, type ExitCode } from '../exit.js';
import type { Terminal } from '../terminal.js';
import { printBakes, readBakes } from './bakes.js';
import { judgeHealth, printHealth } from './health.js';
import { aboutPool, previewSweep, sweptPools, type FleetOptions, type WhoseJobs } from './preview.js';
import { Sources } from './sources.js';
import { printInstances, printPools, printQuotas } from './status-text.js';
import { readQueuedJobs, readQuotas, summarise } from './summary.js';

export interface StatusOptions extends FleetOptions {
  instances?: boolean;
}

const EXIT_CODES = { healthy: EXIT.ok, unhealthy: EXIT.findings, unknown: EXIT.unreachable };

export async function status(options: StatusOptions, terminal: Terminal): Promise<ExitCode> {
  const deployment = await findDeployment(options, terminal);
  const swept = sweptPools(deployment, terminal);
  const sources = await Sources.open(deployment);
  const scan: WhoseJobs = options.jobLookup ? 'all' : 'none';

  terminal.progress(`Reading the jobs, instances and runners of ${deployment.name}...`);
  const queued = await readQueuedJobs(sources);
  const everyPool = await mapConcurrently(swept, async (pool) => {
    // A pool that cannot be read must not hide the others.
    const preview = await sources.read(`the pool ${pool.key}`, () => previewSweep(sources, pool, scan));
    const summary = await summarise(sources, pool, preview?.instances, queued && (queued.get(pool.environment) ?? []));
    return { pool, preview, summary };
  });
  const pools = everyPool.filter(({ pool, preview }) => !pool.removed || preview?.instances.length !== 0);
  const previews = pools.flatMap(({ pool, preview }) => (preview ? { ...preview, pool } : []));
  const quota = await readQuotas(sources, previews);
  const baking = await readBakes(sources);
  const health = await judgeHealth(
    sources,
    previews,
    pools.map(({ summary }) => summary),
    terminal,
  );
  const now = sources.aws.clock.now();
  const { region } = sources.session;

  if (options.json) {
    terminal.printJson({
      deployment: deployment.name,
      region,
      at: toIsoTime(now),
      ...health,
      ledger: sources.ledgerState,
      pools: pools.map(({ pool, preview, summary }) => ({
        ...summary,
        ...aboutPool(sources, pool),
        census: preview?.census ?? null,
        instances: preview?.instances ?? null,
      })),
      baking: baking ?? null,
      quota,
      unknown: sources.unknown,
    });
  } else {
    printHealth(health, sources, terminal);
    terminal.print();
    printPools(
      pools.map(({ summary }) => summary),
      sources.ledgerState,
      terminal,
    );
    printBakes(baking ?? [], terminal);
    printQuotas(quota, terminal);
    if (options.instances || options.jobLookup) {
      for (const preview of previews) printInstances(preview, scan, now, terminal);
    }
  }

  for (const error of new Set(previews.flatMap(({ instances }) => instances.flatMap((view) => view.error ?? [])))) {
    terminal.warn(error);
  }
  sources.warnOfUnknown(terminal);
  if (previews.some(({ census }) => census.unknown! > 0)) return EXIT.unreachable;
  return sources.exitCodeOr(EXIT_CODES[health.health]);
}
