// Runs one command line for bench-report.mjs, and sends back what the whole process has used.
import { readFileSync } from 'node:fs';
import { run } from '../dist/lib/cli/run.js';
import { Terminal } from '../dist/lib/cli/terminal.js';

let output = '';
const stdout = { write: (text) => (output += text) };
const code = await run(process.argv.slice(2), new Terminal(stdout, process.stderr, process.env));
const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
// On Linux, maxRSS starts at the size of the parent, which holds the whole fake ledger.
const peakKibibytes =
  process.platform === 'linux' ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) : maxRSS;
const figures = { cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakMegabytes: (peakKibibytes * 1024) / 1e6 };
process.send({ code, total: JSON.parse(output).total, ...figures }, () => process.disconnect());
