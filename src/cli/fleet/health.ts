// The verdict with which `status` opens. It comes from the checks of `doctor`, and from what the previewed sweeps found.
import { diagnose } from '../doctor/doctor.js';
import { commandFor } from '../doctor/examination.js';
import { findingsOf, printFindings, type Finding } from '../doctor/finding.js';
import { counted } from '../format.js';
import { styled, type Terminal } from '../terminal.js';
import type { Preview } from './preview.js';
import type { Sources } from './sources.js';
import type { PoolSummary } from './summary.js';
import { dangerTo } from './view.js';

/** As `--json` prints it. A warning leaves a deployment healthy, and a check that could not be made does not. */
export interface Health {
  health: 'healthy' | 'unhealthy' | 'unknown';
  /** The gravest first. */
  problems: Finding[];
}

const GRAVEST_FIRST: Finding['level'][] = ['fail', 'skip', 'warn'];

const VERDICTS = {
  healthy: ['green', 'is healthy'],
  unhealthy: ['red', 'is not healthy'],
  unknown: ['yellow', 'is not known to be healthy'],
} as const;

/** `status` has given such warnings with the settings. */
const isAboutSettings = ({ check, level }: Finding) =>
  level === 'warn' && (check === 'settings' || check === 'deployment');

export async function judgeHealth(
  sources: Sources,
  previews: Preview[],
  pools: PoolSummary[],
  terminal: Terminal,
): Promise<Health> {
  const { findings } = await diagnose(sources.deployment, { namedOwners: [], iam: false, isQuick: true }, terminal);
  const all = [...findings.filter((finding) => !isAboutSettings(finding)), ...checkPools(sources, previews, pools)];
  const problems = GRAVEST_FIRST.flatMap((level) => all.filter((finding) => finding.level === level));
  const gravest = problems[0]?.level;
  if (gravest === 'fail') return { health: 'unhealthy', problems };
  return { health: gravest === 'skip' || sources.hasFailed ? 'unknown' : 'healthy', problems };
}

function checkPools({ deployment }: Sources, previews: Preview[], pools: PoolSummary[]): Finding[] {
  const instances = previews.flatMap((preview) => preview.instances);
  const unjudged = instances.filter(({ category }) => category === 'unknown');
  const explain = (id: string) => commandFor(deployment, 'explain', id);
  const findings = instances.flatMap((view) => {
    const danger = dangerTo(view);
    return danger ? findingsOf('window').fail(danger, explain(view.instanceId)) : [];
  });
  if (unjudged[0]) {
    const message = `the state of ${counted(unjudged.length, 'instance')} could not be read`;
    findings.push(findingsOf('github').skip(message, explain(unjudged[0].instanceId)));
  }
  for (const { pool, pause } of pools) {
    if (!pause?.stillOn.length) continue;
    const message = `the pause of ${pool} is incomplete: ${pause.stillOn.join(', ')} is on`;
    findings.push(findingsOf('queues').warn(message, commandFor(deployment, 'pause', pool)));
  }
  return findings;
}

export function printHealth({ health, problems }: Health, { deployment, session }: Sources, terminal: Terminal): void {
  const [style, verdict] = VERDICTS[health];
  const count = (level: Finding['level'], noun: string, rest = '') => {
    const { length } = problems.filter((finding) => finding.level === level);
    return length > 0 ? counted(length, noun) + rest : [];
  };
  const counts = [count('fail', 'problem'), count('skip', 'check', ' not made'), count('warn', 'warning')].flat();
  const scope = health === 'healthy' && !deployment.isWhole ? ', as far as can be told without --prefix' : '';
  terminal.print(
    styled(style, `${deployment.name} in ${session.region} ${verdict}${scope}`),
    counts.length > 0 ? `: ${counts.join(', ')}` : '',
  );
  if (!deployment.isWhole) terminal.print(styled('dim', `Settings from ${deployment.description}`));
  if (problems.length === 0) return;
  terminal.print();
  printFindings(problems, terminal);
}
