#!/usr/bin/env node
import { processEnvironment } from '../settings/environment.js';
import { run } from './run.js';
import { Terminal } from './terminal.js';

// A reader that has seen enough, such as `head`, is no error; the command's own exit code stands.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

process.exitCode = await run(process.argv.slice(2), new Terminal(process.stdout, process.stderr, processEnvironment()));
