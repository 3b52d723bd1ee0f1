// Calls handlers of the bundle in the working directory, as Lambda would, and prints their results as a last line.
import { pathToFileURL } from 'node:url';

const bundle = await import(pathToFileURL('index.js').href);
const results = {};
for (const [name, event] of Object.entries(JSON.parse(process.argv[2]))) {
  results[name] = await bundle[name](event, {
    awsRequestId: `request-${name}`,
    getRemainingTimeInMillis: () => 60_000,
  });
}
console.log(JSON.stringify({ exported: Object.keys(bundle), results }));
