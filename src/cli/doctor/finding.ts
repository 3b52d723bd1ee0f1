import { groupBy } from '../../runtime/collections.js';
import type { Failure } from '../../runtime/failure.js';
import { counted } from '../format.js';
import { styled, type StyledText, type Terminal } from '../terminal.js';

/** In the order in which they are shown. */
const CHECKS = [
  'deployment',
  'settings',
  'schedule',
  'window',
  'aws',
  'ssm',
  'queues',
  'ledger',
  'launch',
  'spot',
  'labels',
  'github',
  'webhook',
  'forks',
  'scale-set',
  'rate-limit',
  'scan',
  'release',
  'alarms',
  'role',
  'iam',
] as const;

export type Check = (typeof CHECKS)[number];

/** Whatever is not `ok` says what to do about it. `functions` names those that it is about, in a whole deployment. */
export type Finding = { check: Check; message: string; functions?: string[] } & (
  { level: 'ok' } | { level: 'fail' | 'warn' | 'skip'; fix: string; details?: string[] }
);

export const REAPPLY = 'Apply the Terraform module again.';

export function findingsOf(check: Check) {
  const withFix =
    (level: 'fail' | 'warn' | 'skip') =>
    (message: string, fix: string, details?: string[]): Finding => ({
      check,
      level,
      message,
      fix,
      ...(details && { details }),
    });
  return {
    ok: (message: string): Finding => ({ check, level: 'ok', message }),
    fail: withFix('fail'),
    warn: withFix('warn'),
    skip: withFix('skip'),
    /** For a question that AWS did not answer. `rights` are those that the caller needs in order to ask it. */
    unasked: (what: string, failure: Failure, rights: string): Finding =>
      withFix('skip')(
        `could not read ${what}: ${failure.message}`,
        failure.kind === 'denied' ? `Your credentials need ${rights}.` : 'Check the network, then try again.',
      ),
  };
}

/** Puts findings in the order of `CHECKS`, and makes one of those that say the same of several functions. */
export function mergeFindings(findings: Finding[]): Finding[] {
  const groups = groupBy(findings, ({ check, level, message }) => `${check} ${level} ${message}`);
  return [...groups.values()]
    .map((same): Finding => {
      const functions = [...new Set(same.flatMap((finding) => finding.functions ?? []))];
      return functions.length > 0 ? { ...same[0], functions } : same[0];
    })
    .sort((a, b) => CHECKS.indexOf(a.check) - CHECKS.indexOf(b.check));
}

export const LEVEL_STYLES = { ok: 'green', warn: 'yellow', fail: 'red', skip: 'dim' } as const;
const MOST_FUNCTIONS_NAMED = 3;

export const printFindings = (findings: Finding[], terminal: Terminal): void =>
  terminal.printTable(findings.flatMap(rowsOf));

function rowsOf(finding: Finding): StyledText[][] {
  const { level, check, message, functions = [] } = finding;
  const isSummarised = functions.length > MOST_FUNCTIONS_NAMED && (level === 'ok' || level === 'skip');
  const subject = isSummarised ? counted(functions.length, 'function') : functions.join(', ');
  const row = [styled(LEVEL_STYLES[level], level), check, subject ? `${subject}: ${message}` : message];
  if (finding.level === 'ok') return [row];
  const below = [...(finding.details ?? []), styled('cyan', `fix: ${finding.fix}`)];
  return [row, ...below.map((line) => ['', '', line])];
}
