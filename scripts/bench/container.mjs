// One Lambda container: loads the bundle that its argument names, and runs each invocation that the parent sends.
import { existsSync, readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const TIMEOUT_MS = 60_000;

/** On Linux, `maxRSS` includes what the parent held when it forked. */
function peakKb() {
  if (!existsSync('/proc/self/status')) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}

const loadingAt = performance.now();
const handlers = await import(pathToFileURL(process.argv[2]).href);
process.send({ loadMs: performance.now() - loadingAt });

async function invoke({ handler, event }) {
  const startedAt = performance.now();
  const cpuBefore = process.cpuUsage();
  const context = { getRemainingTimeInMillis: () => startedAt + TIMEOUT_MS - performance.now() };
  const result = await handlers[handler](event, context);
  const { user, system } = process.cpuUsage(cpuBefore);
  process.send({ result, ms: performance.now() - startedAt, cpuMs: (user + system) / 1000, peakMb: peakKb() / 1024 });
}

process.on('message', (invocation) => void invoke(invocation));
// Exiting by itself lets it write its CPU profile.
process.on('disconnect', () => process.exit());
