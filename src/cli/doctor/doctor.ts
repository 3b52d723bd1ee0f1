import { parseOwner } from '../../fleet/owner.js';
import { attempt, failed } from '../../runtime/failure.js';
import { allHandlers, handlerNamed, type Deployment } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { counted } from '../format.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Terminal } from '../terminal.js';
import { examine, type ExamineOptions } from './examine.js';
import { findingsOf, mergeFindings, printFindings, REAPPLY, type Finding } from './finding.js';
import { checkSettings } from './settings.js';

export interface DoctorOptions extends SourceOptions {
  owner?: string[];
  sweepMinutes?: number;
  iam: boolean;
  json?: boolean;
}

/** What `--json` prints. */
export interface Diagnosis {
  ok: boolean;
  failures: number;
  warnings: number;
  settingsFrom: string;
  rightsTested: string | null;
  findings: Finding[];
}

export async function doctor(options: DoctorOptions, terminal: Terminal): Promise<ExitCode> {
  const namedOwners = (options.owner ?? []).map((name) => {
    const owner = parseOwner(name);
    if (!owner) throw new UsageError(`--owner ${name} is not an organisation, owner/repo or enterprises/slug`);
    return owner;
  });
  const diagnosis = await diagnose(await findDeployment(options, terminal), { ...options, namedOwners }, terminal);
  if (options.json) terminal.printJson(diagnosis);
  else printDiagnosis(diagnosis, terminal);
  return diagnosis.ok ? EXIT.ok : EXIT.findings;
}

export async function diagnose(
  deployment: Deployment,
  options: ExamineOptions & { profile?: string },
  terminal: Terminal,
): Promise<Diagnosis> {
  const { handlers, findings: all } = checkSettings(deployment);
  if (deployment.isWhole) all.push(...checkParts(deployment));

  const aws = findingsOf('aws');
  const session = handlers.length > 0 ? await attempt(deployment.session()) : undefined;
  let rolesSimulated = false;
  if (!session) all.push(aws.skip('AWS and GitHub were not asked', 'Put the settings right first.'));
  else if (failed(session)) all.push(aws.fail(session.message, 'Set up AWS access as for the AWS CLI.'));
  else {
    const examined = await examine({ deployment, handlers, session }, options, terminal);
    all.push(...examined.findings);
    rolesSimulated = examined.rolesSimulated;
  }

  const findings = mergeFindings(all);
  const count = (level: Finding['level']) => findings.filter((finding) => finding.level === level).length;
  const reachedAws = findings.some(({ check, level }) => level === 'ok' && (check === 'aws' || check === 'ssm'));
  return {
    ok: count('fail') === 0,
    failures: count('fail'),
    warnings: count('warn'),
    settingsFrom: deployment.description,
    rightsTested: reachedAws ? whoseRights(deployment, rolesSimulated, options.profile) : null,
    findings,
  };
}

/** A pool needs both a scale-up and a scale-down. The other functions are optional. */
function checkParts({ name, pools, caveats }: Deployment): Finding[] {
  const { ok, warn, fail } = findingsOf('deployment');
  const missing = pools.flatMap(({ key, handlers }) =>
    (['scaleUpHandler', 'scaleDownHandler'] as const)
      .filter((handler) => !handlerNamed(handlers, handler))
      .map((handler) => fail(`no function runs ${handler} for the pool ${key}`, REAPPLY)),
  );
  return [
    ok(`${name} has ${counted(pools.length, 'pool')}: ${pools.map(({ key }) => key).join(', ')}`),
    ...caveats.map(({ problem, fix }) => warn(problem, fix)),
    ...missing,
  ];
}

function whoseRights(deployment: Deployment, rolesSimulated: boolean, profile: string | undefined): string {
  const arn = allHandlers(deployment)[0]?.source.deployed?.role;
  const roles = deployment.isWhole ? "the functions' roles" : `the function's role${arn ? ` (${arn})` : ''}`;
  const caller = `your own credentials${profile ? ` (profile ${profile})` : ''}`;
  return rolesSimulated
    ? `IAM's policy simulator tested ${roles}. Everything else was read with ${caller}.`
    : `AWS rights were tested with ${caller}, not ${roles}.`;
}

export function printDiagnosis(diagnosis: Diagnosis, terminal: Terminal): void {
  const { settingsFrom, findings, rightsTested, failures, warnings } = diagnosis;
  terminal.print(`Settings from ${settingsFrom}`);
  terminal.print();
  printFindings(findings, terminal);
  terminal.print();
  if (rightsTested) terminal.print(rightsTested);
  const skipped = findings.filter(({ level }) => level === 'skip').length;
  const unmade = skipped > 0 ? `, ${counted(skipped, 'check')} not made` : '';
  terminal.print(styled('bold', `${counted(failures, 'failure')}, ${counted(warnings, 'warning')}${unmade}`));
}
