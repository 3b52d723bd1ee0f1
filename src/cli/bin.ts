import { processEnvironment } from '../settings/environment.js';
import { run } from './run.js';
import { Terminal } from './terminal.js';

// A reader that has seen enough, such as `head`, is no error; the command's own exit code stands.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

// The AWS SDK has eight lines to say about its plans for Node 20, which would bury each answer.
const warningPrinters = process.listeners('warning');
process.removeAllListeners('warning').on('warning', (warning) => {
  if (!warning.message.startsWith('NodeVersionSupportWarning')) for (const print of warningPrinters) print(warning);
});

process.exitCode = await run(process.argv.slice(2), new Terminal(process.stdout, process.stderr, processEnvironment()));
