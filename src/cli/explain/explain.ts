import { findDeployment } from '../deployment/find.js';
import { UsageError, type ExitCode } from '../exit.js';
import { sweptPools, type FleetOptions } from '../fleet/preview.js';
import { Sources } from '../fleet/sources.js';
import type { Terminal } from '../terminal.js';
import { explainInstance } from './instance.js';
import { explainJob } from './job.js';
import { explainRun } from './run.js';
import { readSubject } from './subject.js';

export async function explain(argument: string, options: FleetOptions, terminal: Terminal): Promise<ExitCode> {
  const subject = readSubject(argument);
  const deployment = await findDeployment(options, terminal);
  const pools = sweptPools(deployment, terminal);
  if (pools.length === 0 && !('instanceId' in subject))
    throw new UsageError(`${deployment.name} has no pool with a scale-down function`);
  const sources = await Sources.open(deployment);
  terminal.progress('Reading what is known of it...');
  const code = await ('instanceId' in subject
    ? explainInstance(subject.instanceId, sources, pools, options, terminal)
    : 'run' in subject
      ? explainRun(subject.run, sources, pools, options, terminal)
      : explainJob(subject.job, sources, pools, options, terminal));
  sources.warnOfUnknown(terminal);
  return sources.exitCodeOr(code);
}
