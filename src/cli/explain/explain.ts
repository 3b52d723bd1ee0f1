import { findDeployment } from '../deployment/find.js';
import type { ExitCode } from '../exit.js';
import { sweptPools, type FleetOptions } from '../fleet/preview.js';
import { Sources } from '../fleet/sources.js';
import type { Terminal } from '../terminal.js';
import { explainInstance } from './instance.js';
import { explainJob } from './job.js';
import { readSubject } from './subject.js';

export async function explain(argument: string, options: FleetOptions, terminal: Terminal): Promise<ExitCode> {
  const subject = readSubject(argument);
  const deployment = await findDeployment(options, terminal);
  const pools = sweptPools(deployment, terminal);
  const sources = await Sources.open(deployment);
  terminal.progress('Reading what is known of it...');
  const code = await ('job' in subject
    ? explainJob(subject.job, sources, pools, options, terminal)
    : explainInstance(subject.instanceId, sources, pools, options, terminal));
  sources.warnOfUnknown(terminal);
  return sources.exitCodeOr(code);
}
