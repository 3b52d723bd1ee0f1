import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { unzipSync } from 'fflate';
import { SEALED_ENVIRONMENT } from './tools.js';

/** Runs the zip's handlers, each with its deployed environment and timeout, and its own role. */
export function createLambdaHost({ zipPath, directory, functions, awsUrl, clock }) {
  mkdirSync(directory);
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(zipPath)))) {
    writeFileSync(join(directory, name), bytes);
  }

  const logs = [];

  async function invoke(functionName, event = {}) {
    const { Handler, Role, Timeout, Environment } = functions[functionName];
    const [file, handler] = Handler.split('.');
    const timeoutMs = Timeout * 1000;
    const child = spawn(process.execPath, [join(import.meta.dirname, 'lambda-process.js')], {
      env: {
        ...SEALED_ENVIRONMENT,
        ...Environment.Variables,
        AWS_ENDPOINT_URL: awsUrl,
        AWS_ACCESS_KEY_ID: Role.split('/').at(-1),
      },
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
      timeout: timeoutMs + 5000,
    });
    const clockOffsetMs = clock.now() - Date.now();
    const bundleUrl = pathToFileURL(join(directory, `${file}.js`)).href;
    child.stdin.end(JSON.stringify({ bundleUrl, handler, event, functionName, timeoutMs, clockOffsetMs }));

    const [stdout, stderr, answer] = await Promise.all([...child.stdio.slice(1).map(text), once(child, 'exit')]);
    const log = stdout + stderr;
    logs.push(log);
    if (!answer) throw new Error(`${functionName} failed:\n${log}`);
    return { result: JSON.parse(answer).result, log };
  }

  return {
    invoke,
    /** Everything that any invocation wrote. */
    log: () => logs.join('\n'),
  };
}
