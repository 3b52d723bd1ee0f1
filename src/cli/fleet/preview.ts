// Runs scale-down's own sweep as a dry run, to show what the next real one would do.
import { phaseOf, type Phase } from '../../fleet/phase.js';
import type { Services } from '../../fleet/ports.js';
import { Ledger } from '../../ledger/ledger.js';
import { MemoryStore } from '../../ledger/memory-store.js';
import type { CensusCounts } from '../../report/decision.js';
import { Failure } from '../../runtime/failure.js';
import type { InstanceDecision } from '../../scale-down/decision.js';
import { checkJobs } from '../../scale-down/job-check.js';
import type { ScaleDownSettings } from '../../settings/handlers.js';
import { readSettings } from '../../wiring/handlers.js';
import { startHandler } from '../../wiring/start.js';
import { handlerNamed, sweepSource, type DeployedPool, type Deployment } from '../deployment/deployment.js';
import { UsageError } from '../exit.js';
import { misspellings } from '../settings/misspellings.js';
import type { SettingsSource, SourceOptions } from '../settings/source.js';
import type { Terminal } from '../terminal.js';
import { stepDeadline, type Sources } from './sources.js';
import { viewOf, type InstanceView } from './view.js';

export interface FleetOptions extends SourceOptions {
  /** True for `--job-lookup`, and false for `--no-job-lookup`. */
  jobLookup?: boolean;
  json?: boolean;
}

/** Whose jobs to look for: every instance's, those of the instances that a sweep would remove, or nobody's. */
export type WhoseJobs = 'all' | 'as-a-sweep' | 'none';

/** A pool with the settings of its scale-down. */
export interface SweptPool extends DeployedPool {
  settings: ScaleDownSettings;
  settingsFrom: string;
  warnings: string[];
}

/** Reads each pool's settings, with the removed pools last, and warns of any doubt about them. A mistake in them is thrown. */
export function sweptPools(deployment: Deployment, terminal: Terminal): SweptPool[] {
  for (const { problem } of deployment.caveats) terminal.warn(problem);
  const pools = deployment.isWhole
    ? [...deployment.pools, ...deployment.removedPools].flatMap((pool) => {
        const handler = pool.removed
          ? handlerNamed(deployment.shared, 'removedPoolsHandler')
          : handlerNamed(pool.handlers, 'scaleDownHandler');
        if (!handler) terminal.warn(`the pool ${pool.key} has no scale-down function, so it is left out`);
        return handler ? withSettings(pool, handler.source) : [];
      })
    : [onlyPool(deployment)];
  for (const warning of new Set(pools.flatMap(({ warnings }) => warnings))) terminal.warn(warning);
  return pools;
}

function onlyPool(deployment: Deployment): SweptPool {
  const source = sweepSource(deployment);
  const { deployed, declared, environment } = source;
  if (deployed && deployed.handler !== 'scaleDownHandler') {
    throw new UsageError(
      `${deployed.name} runs ${deployed.handler || 'no handler'}, so it does not hold scale-down's settings`,
      'Pass --prefix, or name the function that runs scaleDownHandler; its name usually ends in -scale-down.',
    );
  }
  if (declared.length === 0 && !deployed && !environment.ENVIRONMENT?.trim()) {
    throw new UsageError(
      'no settings: ENVIRONMENT is not set',
      'Pass --prefix NAME, --function NAME or --env-file FILE.',
    );
  }
  const { name } = deployment;
  return withSettings(deployment.pools[0] ?? { key: name, environment: name, handlers: [] }, source);
}

function withSettings(pool: DeployedPool, source: SettingsSource): SweptPool {
  const settings = {
    ...readSettings('scaleDownHandler', source.environment),
    ...(pool.removed && { environment: pool.environment }),
  };
  const warnings = [
    ...source.caveats.map(({ problem }) => problem),
    ...misspellings(source).map(({ name, meant }) => `${name} is not a setting; did you mean ${meant}?`),
    ...(settings.dryRun ? [`DRY_RUN is on, so the scale-down of ${pool.key} carries out none of its decisions`] : []),
  ];
  return { ...pool, settings, settingsFrom: source.description, warnings };
}

/** The fields with which `--json` says whose sweep it shows. */
export const aboutPool = ({ session }: Sources, { settings, settingsFrom, warnings }: SweptPool) => ({
  environment: settings.environment,
  region: session.region,
  settingsFrom,
  windowSeconds: settings.windowMs / 1000,
  warnings,
});

export interface Preview {
  /** These have seen GitHub's answers, and so know what is left of the quota. */
  services: Services;
  census: CensusCounts;
  /** Oldest first. */
  instances: InstanceView[];
}

/** The whole pool is swept even for `onlyId`, because the idle reserve and the termination cap depend on all of it. */
export async function previewSweep(
  sources: Sources,
  pool: SweptPool,
  scan: WhoseJobs,
  onlyId?: string,
): Promise<Preview> {
  const settings = { ...pool.settings, dryRun: true, ...(scan === 'none' && { jobCheck: false }) };
  const services = { ...sources.withGitHub(settings), instances: sources.instancesOf(pool) };
  const table = sources.ledgerState === 'read' ? sources.table : undefined;
  const report = await startHandler('scaleDownHandler', services, settings, table)({}, stepDeadline());
  if (report.failure && report.detailed.length === 0) throw new Failure('unavailable', report.failure);

  const decisions = report.detailed
    .filter(({ instance }) => onlyId === undefined || instance.id === onlyId)
    .sort((a, b) => a.instance.launchedAt - b.instance.launchedAt);
  const checked = await findJobs(services, settings, scan === 'all' ? decisions : []);
  const phase = (decision: InstanceDecision): Phase => phaseOf(decision, settings.bootTimeMs, services.clock.now());
  return {
    services,
    census: report.result,
    instances: decisions.map((one) => viewOf(one, checked.get(one.instance.id) ?? one, phase(one))),
  };
}

/** A sweep looks for jobs only on the instances that it is about to remove. This makes the same check of the rest. */
async function findJobs(services: Services, settings: ScaleDownSettings, decisions: InstanceDecision[]) {
  const unchecked = decisions.filter(
    ({ reading, reason, jobCheck = 'off' }) =>
      reading.runners.length > 0 && jobCheck === 'off' && !reason.startsWith('job-'),
  );
  // The ledger only suggests which job to read first, so the check gives the same answer with an empty one.
  const ledger = new Ledger(new MemoryStore(), services);
  const checked = await checkJobs({ ...services, ledger }, { ...settings, jobCheck: true }, unchecked, stepDeadline());
  return new Map(checked.map((decision) => [decision.instance.id, decision]));
}
