// One cold invocation, in a process of its own. It takes its task from standard input and answers on descriptor 3.
import { writeSync } from 'node:fs';
import { json } from 'node:stream/consumers';

const { bundleUrl, handler, event, functionName, timeoutMs, clockOffsetMs } = await json(process.stdin);

const realNow = Date.now;
Date.now = () => realNow() + clockOffsetMs;

const endsAt = Date.now() + timeoutMs;
const context = { functionName, awsRequestId: 'request-1', getRemainingTimeInMillis: () => endsAt - Date.now() };

const bundle = await import(bundleUrl);
try {
  writeSync(3, JSON.stringify({ result: await bundle[handler](event, context) }));
} catch (error) {
  // Left uncaught, it would be printed with a whole line of the minified bundle.
  console.error(error);
}
