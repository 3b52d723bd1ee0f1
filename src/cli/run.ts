import { CommanderError } from 'commander';
import { failed, type FailureKind } from '../runtime/failure.js';
import { SettingsError } from '../settings/parse.js';
import { EXIT, UsageError, type ExitCode } from './exit.js';
import { createProgram } from './program.js';
import { styled, type Terminal } from './terminal.js';

const ADVICE: Partial<Record<FailureKind, string[]>> = {
  unavailable: ['The service did not answer. Check your network, proxy and region, and try again.'],
  'rate-limited': ['The service is throttling these calls. Try again in a minute.'],
  denied: ['Check your credentials. docs/runnerctl.md lists the rights that each command needs.'],
};

/** Runs one command line. Never rejects. */
export async function run(argv: string[], terminal: Terminal): Promise<ExitCode> {
  let exitCode: ExitCode = EXIT.ok;
  try {
    await createProgram(terminal, (code) => (exitCode = code)).parseAsync(argv, { from: 'user' });
    return exitCode;
  } catch (error) {
    return reportError(error, terminal);
  } finally {
    terminal.progress('');
  }
}

function reportError(error: unknown, terminal: Terminal): ExitCode {
  const report = (code: ExitCode, message: string, details: string[] = []) => {
    terminal.printError(styled('red', 'error: '), message);
    for (const detail of details) terminal.printError(`  ${detail}`);
    return code;
  };
  // Commander has already printed the help, the version or its complaint.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof UsageError) return report(EXIT.usage, error.message, error.advice);
  if (error instanceof SettingsError) {
    const problems = error.problems.map(({ variable, problem }) => `${variable}: ${problem}`);
    return report(EXIT.usage, 'invalid settings', problems);
  }
  if (failed(error)) return report(EXIT.unreachable, error.message, ADVICE[error.kind]);
  const stack = (error instanceof Error && error.stack) || String(error);
  return report(EXIT.bug, 'this is a bug in runnerctl; please report it with the lines below', stack.split('\n'));
}
