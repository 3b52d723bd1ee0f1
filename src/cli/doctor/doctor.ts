import { isOwnerName } from '../../fleet/owner.js';
import { attempt, failed } from '../../runtime/failure.js';
import { allHandlers } from '../deployment/deployment.js';
import { findDeployment } from '../deployment/find.js';
import { EXIT, UsageError, type ExitCode } from '../exit.js';
import { counted } from '../format.js';
import type { SourceOptions } from '../settings/source.js';
import { styled, type Span, type Terminal } from '../terminal.js';
import { examine } from './examine.js';
import { findingsOf, type Finding } from './finding.js';
import { checkSettings } from './settings.js';
import { checkWindow } from './window.js';

export interface DoctorOptions extends SourceOptions {
  owner?: string[];
  sweepMinutes?: number;
  iam: boolean;
  json?: boolean;
}

const LEVEL_STYLES = { ok: 'green', warn: 'yellow', fail: 'red', skip: 'dim' } as const;

export async function doctor(options: DoctorOptions, terminal: Terminal): Promise<ExitCode> {
  const badOwner = options.owner?.find((name) => !isOwnerName(name));
  if (badOwner !== undefined) throw new UsageError(`--owner ${badOwner} is not an organisation or owner/repo`);

  const deployment = await findDeployment(options, terminal);
  const configured = allHandlers(deployment);
  const { source } = configured[0]!;
  const { handlers, findings } = checkSettings(
    source,
    configured.map(({ name }) => name),
  );
  if (handlers.scaleDownHandler) findings.push(...checkWindow(handlers.scaleDownHandler, options.sweepMinutes));

  const aws = findingsOf('aws');
  const session = Object.keys(handlers).length > 0 ? await attempt(deployment.session()) : undefined;
  if (!session) findings.push(aws.skip('AWS and GitHub were not asked', 'Put the settings right first.'));
  else if (failed(session)) findings.push(aws.fail(session.message, 'Set up AWS access as for the AWS CLI.'));
  else findings.push(...(await examine(session, handlers, options, terminal)));

  const caller = `your own credentials${options.profile ? ` (profile ${options.profile})` : ''}`;
  const role = `the function's role${source.deployed?.role ? ` (${source.deployed.role})` : ''}`;
  const reachedAws = findings.some(({ check, level }) => level === 'ok' && (check === 'aws' || check === 'ssm'));
  const rightsTested = reachedAws ? `AWS rights were tested with ${caller}, not ${role}.` : null;
  const count = (level: Finding['level']) => findings.filter((finding) => finding.level === level).length;
  const [failures, warnings] = [count('fail'), count('warn')];

  if (options.json) {
    const settingsFrom = source.description;
    terminal.printJson({ ok: failures === 0, failures, warnings, settingsFrom, rightsTested, findings });
  } else {
    terminal.print(`Settings from ${source.description}`);
    terminal.print();
    terminal.printTable(findings.flatMap(rowsOf));
    terminal.print();
    if (rightsTested) terminal.print(rightsTested);
    terminal.print(styled('bold', `${counted(failures, 'failure')}, ${counted(warnings, 'warning')}`));
  }
  return failures > 0 ? EXIT.findings : EXIT.ok;
}

function rowsOf(finding: Finding): Span[][] {
  const row = [styled(LEVEL_STYLES[finding.level], finding.level), finding.check, finding.message];
  return finding.level === 'ok' ? [row] : [row, ['', '', styled('cyan', `fix: ${finding.fix}`)]];
}
