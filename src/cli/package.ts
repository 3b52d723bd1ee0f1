import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { unzipSync, zipSync, type Unzipped } from 'fflate';
import { parseEnvText } from '../settings/env-file.js';
import { DEFAULTS_FILE } from '../settings/environment.js';
import { EXIT, UsageError, withFile, type ExitCode } from './exit.js';
import { formatNumber } from './format.js';
import { builtZipPath } from './manifest.js';
import { checkValues, splitAssignment } from './settings/assignments.js';
import { STOCK_VARIABLES } from './settings/stock.js';
import { styled, type Terminal } from './terminal.js';

export interface PackageOptions {
  set?: string[];
  output: string;
  from?: string;
  json?: boolean;
}

/** A zip holds local time, so a date without a zone gives the same bytes everywhere. */
const FIXED_METADATA = { mtime: '2020-01-01T12:00:00', os: 3, attrs: 0o100644 << 16, level: 9 } as const;

const SECRETS: [RegExp, string][] = [
  [/-----BEGIN |LS0tLS1CRUdJTi/, 'a private key'],
  [/\b(gh[pousr]|github_pat)_\w{20}/, 'a GitHub token'],
  [/\bA[KS]IA[A-Z\d]{16}\b/, 'an AWS access key'],
  [/:\/\/[^/\s"]*:[^/\s"]*@/, 'a URL with a password'],
];

export function writePackage(options: PackageOptions, terminal: Terminal): ExitCode {
  const assignments = (options.set ?? []).map((assignment) => splitAssignment('--set', assignment));
  // Before the values are checked, because a problem quotes its value.
  for (const [name, value] of assignments) refuseSecret(name, value);
  checkValues(assignments);
  const defaults = [...new Map(assignments)].sort(byName);

  const { output, from = findBuiltZip() } = options;
  const files = readZip(from);
  if (existsSync(output) && realpathSync(output) === realpathSync(from)) {
    throw new UsageError(`${output} is the zip to start from`, 'Name another file with --output.');
  }
  const warnings = defaults.flatMap(([name]) => overriddenByStock(name) ?? []);
  if (files[DEFAULTS_FILE]) warnings.push(`the ${DEFAULTS_FILE} in ${from} is not carried over`);
  delete files[DEFAULTS_FILE];
  if (defaults.length > 0) files[DEFAULTS_FILE] = Buffer.from(defaults.map(envLine).join(''));
  else warnings.push('no --set was given, so the zip has no defaults of its own');

  const zip = zipSync(Object.fromEntries(Object.entries(files).sort(byName)), FIXED_METADATA);
  withFile('write', output, () => writeFileSync(output, zip));

  const sha256 = createHash('sha256').update(zip).digest('hex');
  if (options.json) {
    terminal.printJson({ output, bytes: zip.length, sha256, settings: Object.fromEntries(defaults), warnings });
  } else {
    terminal.print('Wrote ', styled('bold', output), ` (${formatNumber(zip.length)} bytes, SHA-256 ${sha256})`);
    for (const [name, value] of defaults) terminal.print(`  ${name}=${value}`);
  }
  for (const warning of warnings) terminal.warn(warning);
  return EXIT.ok;
}

const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

function refuseSecret(name: string, value: string): void {
  const isForSecret = /^PARAMETER_.*(SECRET|KEY)/.test(name);
  const kind =
    SECRETS.find(([pattern]) => pattern.test(value))?.[1] ??
    (isForSecret && /^[A-Za-z\d+=]{20,}$/.test(value) ? 'the secret itself' : undefined);
  if (!kind) return;
  throw new UsageError(
    `the value of ${name} looks like ${kind}, and anyone who can download the zip could read it`,
    'Keep secrets in SSM: the PARAMETER_* settings take the name of a parameter, such as /runners/app/key.',
  );
}

function overriddenByStock(name: string): string | undefined {
  const outcome = `and the function's environment wins over ${DEFAULTS_FILE}; use the module's input for it`;
  if (STOCK_VARIABLES.always.has(name)) return `terraform-aws-github-runner sets ${name}, ${outcome}`;
  return STOCK_VARIABLES.onRequest.has(name) ? `terraform-aws-github-runner can set ${name}, ${outcome}` : undefined;
}

/** The quotes are chosen by what reads back unchanged. */
function envLine([name, value]: [string, string]): string {
  const quotes = /^[\w.,:/%@+-]+$/.test(value) ? [''] : ["'", '`', '"'].filter((quote) => !value.includes(quote));
  const line = quotes.map((quote) => `${name}=${quote}${value}${quote}\n`).find((one) => readBack(one) === value);
  if (line) return line;
  throw new UsageError(
    `the value of ${name} cannot be written to ${DEFAULTS_FILE}`,
    'It holds a carriage return or too many kinds of quotation mark.',
  );
}

function readBack(line: string): string | undefined {
  try {
    return Object.values(parseEnvText(line, DEFAULTS_FILE))[0];
  } catch {
    return undefined;
  }
}

function findBuiltZip(): string {
  try {
    return builtZipPath();
  } catch {
    throw new UsageError('dist/runners.zip has not been built', 'Run "npm run build", or name a zip with --from.');
  }
}

function readZip(path: string): Unzipped {
  const bytes = withFile('read', path, () => readFileSync(path));
  let files: Unzipped;
  try {
    files = unzipSync(bytes);
  } catch {
    throw new UsageError(`${path} is not a zip file`);
  }
  if (!files['index.js']) throw new UsageError(`${path} has no index.js, so it is not a runners.zip`);
  return files;
}
