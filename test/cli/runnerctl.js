import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { run } from '../../src/cli/run.js';
import { Terminal } from '../../src/cli/terminal.js';

/** Runs a command line in this process. */
export async function runnerctl(argv, { environment = {}, isTTY = false } = {}) {
  const output = { stdout: '', stderr: '' };
  const stream = (name) => ({ isTTY, write: (text) => (output[name] += text) });
  const code = await run(argv, new Terminal(stream('stdout'), stream('stderr'), environment));
  return { code, ...output, json: () => JSON.parse(output.stdout) };
}

/** A path in a folder that goes with the test. */
export function scratch(name, content) {
  const folder = mkdtempSync(join(tmpdir(), 'runnerctl-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  if (content !== undefined) writeFileSync(join(folder, name), content);
  return join(folder, name);
}
