// A runner that is not JIT gets the arguments of its `config` command as one string. The stock start script for Linux and
// macOS splits that string on white space and keeps quote marks. The one for Windows evaluates it as PowerShell.

/** Text that PowerShell and a Unix shell both take as it is. */
const PLAIN = /^(?![@#])[\p{L}\p{N}_,./:+=%@#~^-]+$/u;

/** The stock module puts the operating system among the labels, unless default labels are disabled. */
function systemOf(runnerLabels: readonly string[]): 'unix' | 'windows' | undefined {
  const isUnix = runnerLabels.some((label) => /^(linux|osx|macos)$/i.test(label));
  const isWindows = runnerLabels.some((label) => /^windows$/i.test(label));
  if (isUnix === isWindows) return undefined;
  return isUnix ? 'unix' : 'windows';
}

/** Writes the text so that it arrives as one argument on a runner with these labels, or says why it cannot. */
export function configArgument(text: string, runnerLabels: readonly string[]): string | { problem: string } {
  const refuse = (cause: string) => ({
    problem: `${JSON.stringify(text)} cannot reach a runner that is not JIT: ${cause}`,
  });
  if (text.startsWith('--')) return refuse('it would be read as an option');
  if (PLAIN.test(text)) return text;
  const system = systemOf(runnerLabels);
  if (system === 'unix') {
    return /[\s\p{Cc}*?]/u.test(text) ? refuse('the start script splits it on spaces, and expands * and ?') : text;
  }
  if (system === 'windows') {
    // PowerShell takes the curly quote marks for straight ones.
    const quoted = `'${text.replace(/['\u2018-\u201b]/g, '$&$&')}'`;
    return /["\p{Cc}]/u.test(text) ? refuse('PowerShell does not pass on a " or a control character') : quoted;
  }
  return refuse('it needs quoting on Windows only, so RUNNER_LABELS must hold one of linux, osx and windows');
}
