import { connectAll } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import type { Services } from '../../fleet/ports.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { Deadline } from '../../runtime/deadline.js';
import { Failure } from '../../runtime/failure.js';
import { Ledger } from '../../ledger/ledger.js';
import { MemoryStore } from '../../ledger/memory-store.js';
import { checkJobs } from '../../scale-down/job-check.js';
import type { InstanceDecision } from '../../scale-down/decision.js';
import type { ScaleDownSettings } from '../../settings/handlers.js';
import { readSettings } from '../../wiring/handlers.js';
import { startHandler, type Completed } from '../../wiring/start.js';
import { SILENT_RUNTIME, sweepSource } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { UsageError } from '../exit.js';
import { misspellings } from '../settings/misspellings.js';
import type { SourceOptions } from '../settings/source.js';
import type { Terminal } from '../terminal.js';
import { viewOf, type InstanceView } from './view.js';

const STEP_MS = 2 * MINUTE_MS;

export interface FleetOptions extends SourceOptions {
  jobLookup: boolean;
  json?: boolean;
}

export interface Fleet {
  services: Services;
  /** Always a dry run. */
  settings: ScaleDownSettings;
  about: { environment: string; region: string; settingsFrom: string; windowSeconds: number; warnings: string[] };
}

export async function openFleet(options: SourceOptions, terminal: Terminal): Promise<Fleet> {
  const deployment = await findDeployment(options, terminal);
  const source = sweepSource(deployment);
  if (source.deployed && source.deployed.handler !== 'scaleDownHandler') {
    throw new UsageError(
      `${options.function} runs ${source.deployed.handler || 'no handler'}, so it does not hold scale-down's settings`,
      'Name the function that runs scaleDownHandler; its name usually ends in -scale-down.',
    );
  }
  if (source.declared.length === 0 && !source.deployed && !source.environment.ENVIRONMENT?.trim()) {
    throw new UsageError('no settings: ENVIRONMENT is not set', 'Pass --function NAME or --env-file FILE.');
  }
  const warnings = [
    ...source.caveats.map(({ problem }) => problem),
    ...misspellings(source).map(({ name, meant }) => `${name} is not a setting; did you mean ${meant}?`),
  ];
  for (const warning of warnings) terminal.warn(warning);

  const inForce = readSettings('scaleDownHandler', source.environment);
  if (inForce.dryRun) {
    warnings.push('DRY_RUN is on, so scale-down carries out none of these verdicts');
    terminal.warn(warnings.at(-1)!);
  }
  const settings = { ...inForce, dryRun: true };
  const session = await deployment.session();
  return {
    services: connectAll(defaultClients(session), SILENT_RUNTIME, settings),
    settings,
    about: {
      environment: settings.environment,
      region: session.region,
      settingsFrom: source.description,
      windowSeconds: settings.windowMs / 1000,
      warnings,
    },
  };
}

export const stepDeadline = ({ services }: Fleet): Deadline => new Deadline(services.clock, STEP_MS);

/** The real sweep, stopped before it writes. Always of the whole fleet: the idle reserve and the cap depend on it. */
export async function previewSweep(fleet: Fleet, terminal: Terminal): Promise<Completed<'scaleDownHandler'>> {
  terminal.progress(`Reading the instances and runners of ${fleet.settings.environment}...`);
  const report = await startHandler('scaleDownHandler', fleet.services, fleet.settings)({}, stepDeadline(fleet));
  if (report.failure && report.detailed.length === 0) throw new Failure('unavailable', report.failure);
  return report;
}

/** A sweep looks for jobs only on what it is about to remove. This asks the same question of the rest. */
export async function withJobs(
  fleet: Fleet,
  verdicts: InstanceDecision[],
  { jobLookup }: FleetOptions,
  terminal: Terminal,
): Promise<InstanceView[]> {
  const unasked = verdicts.filter(
    ({ reading, reason, jobCheck = 'off' }) =>
      jobLookup && reading.runners.length > 0 && jobCheck === 'off' && !reason.startsWith('job-'),
  );
  terminal.progress('Looking for their jobs...');
  const services = { ...fleet.services, ledger: new Ledger(new MemoryStore(), fleet.services) };
  const answers = await checkJobs(services, { ...fleet.settings, jobCheck: true }, unasked, stepDeadline(fleet));
  const byInstance = new Map(answers.map((answer) => [answer.instance.id, answer]));
  return verdicts.map((verdict) => viewOf(verdict, byInstance.get(verdict.instance.id) ?? verdict));
}
