// One cold Lambda container for bench.mjs: loads the bundle, sweeps once, and reports what that cost.
import { existsSync, readFileSync } from 'node:fs';

const TIMEOUT_MS = 60_000;

/** On Linux, `maxRSS` includes what the parent held when it forked. */
function peakKb() {
  if (!existsSync('/proc/self/status')) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}

const startedAt = performance.now();
const { scaleDownHandler } = await import('../dist/lambda/index.js');
const loadedAt = performance.now();
const cpuBefore = process.cpuUsage();
const census = await scaleDownHandler(
  {},
  { getRemainingTimeInMillis: () => loadedAt + TIMEOUT_MS - performance.now() },
);
const { user, system } = process.cpuUsage(cpuBefore);

const figures = { loadMs: loadedAt - startedAt, sweepMs: performance.now() - loadedAt, cpuMs: (user + system) / 1000 };
process.send({ ...figures, peakMb: peakKb() / 1024, census }, () => process.exit());
