// The recorder of what a job used, on a made-up /proc and disk. It reaches AWS through a stand-in for aws.sh.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parseUsage } from '../../src/fleet/usage.js';
import { killGroup, until } from './host.js';

const SCRIPT = join(import.meta.dirname, '../../terraform/modules/instances/linux/usage.sh');
const AWS = `source '${join(dirname(SCRIPT), 'aws.sh')}'
signed_post() {
  printf '%s\\n' "$1&$3&$5&$7" >>"\${0%/*}/requests"
  [[ ! -e \${0%/*}/outage ]]
}`;

function startMachine() {
  const root = fs.mkdtempSync(join(tmpdir(), 'runner-usage-'));
  const at = (path) => join(root, path);
  function write(path, text) {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at('next'), text, { mode: 0o755 });
    fs.renameSync(at('next'), at(path));
  }
  const linesOf = (path) => (fs.existsSync(at(path)) ? fs.readFileSync(at(path), 'utf8').split('\n').slice(0, -1) : []);

  /** The CPU's counters are in ticks, and the rest in MB. The work folder's disk is the smaller of two. */
  function set({ busy = 0, idle = 0, memory = 1000, disk = 10, kills = 3 }) {
    write('proc/stat', `cpu  ${5000 + busy} 0 0 ${9000 + idle} 0 0 0 0 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n`);
    write(
      'proc/meminfo',
      `MemTotal:  ${8000 * 1024} kB\nMemFree: 1 kB\nMemAvailable:   ${(8000 - memory) * 1024} kB\n`,
    );
    write('proc/vmstat', `pgfault 7\noom_kill ${kills}\nnuma_hit 9\n`);
    write('disks', ` Used Avail\n 2000 38000\n${disk} ${1000 - disk}\n`);
  }
  set({});
  write('usage.sh', fs.readFileSync(SCRIPT));
  write('settings.sh', '');
  write('aws.sh', AWS);
  write('commands/df', `#!/bin/sh\necho >>${at('samples')}\nexec cat ${at('disks')}`);
  write('the runner/bin/Runner.Worker', '');
  write('proc/1/exe', '');

  const env = { PATH: `${at('commands')}:/usr/bin:/bin`, RUNNER_USAGE_PROC: at('proc'), RUNNER_USAGE_SECONDS: '0.01' };
  const recorder = spawn('bash', [at('usage.sh'), 'i-0123456789abcdef0', at('the runner')], { env, detached: true });
  const exit = once(recorder, 'exit');
  onTestFinished(async () => {
    killGroup(recorder.pid);
    await exit;
    fs.rmSync(root, { recursive: true, maxRetries: 3 });
  });

  function sampled() {
    const before = linesOf('samples').length;
    return until(() => linesOf('samples').length > before + 6);
  }
  return {
    write,
    set,
    startJob() {
      fs.mkdirSync(at('proc/77'));
      fs.symlinkSync(at('the runner/bin/Runner.Worker'), at('proc/77/exe'));
      return sampled();
    },
    use(figures) {
      set(figures);
      return sampled();
    },
    endJob: () => fs.rmSync(at('proc/77'), { recursive: true }),
    /** What each request would have put in the tag. */
    async tags(count) {
      await until(() => linesOf('requests').length >= count);
      return linesOf('requests').map((line) => {
        const [request, value] = line.split('&Tag.1.Value=');
        expect(request).toBe(
          'ec2&Action=CreateTags&Version=2016-11-15&ResourceId.1=i-0123456789abcdef0&Tag.1.Key=ghr:usage',
        );
        expect(value.length).toBeLessThanOrEqual(256);
        return parseUsage(value);
      });
    },
    stop: () => recorder.kill() && exit,
  };
}

describe.runIf(process.platform === 'linux')('usage.sh', () => {
  it("records each of a persistent runner's jobs by itself", async () => {
    const machine = startMachine();
    await machine.startJob();
    await machine.use({ busy: 900, idle: 100, memory: 6000, disk: 700 });
    await machine.use({ busy: 1000, idle: 1000 });
    machine.endJob();
    await machine.tags(1);
    await machine.startJob();
    await machine.use({ busy: 1100, idle: 1900 });
    machine.endJob();

    const [, [second, first]] = await machine.tags(2);
    const same = { memoryMb: 8000, oomKills: 0 };
    expect(first).toMatchObject({ ...same, cpuMean: 50, cpuPeak: 90, memoryPeakMb: 6000, diskPeakMb: 700 });
    expect(second).toMatchObject({ ...same, cpuMean: 10, memoryPeakMb: 1000, diskMb: 40000, diskPeakMb: 2000 });
  });

  it('drops the oldest jobs when the tag is full', async () => {
    const machine = startMachine();
    for (let job = 1; job <= 8; job++) {
      machine.set({ memory: 1000 + job });
      await machine.startJob();
      machine.endJob();
      await machine.tags(job);
    }
    const last = (await machine.tags(8)).at(-1);
    expect(last.length).toBeLessThan(8);
    expect(last.slice(0, 4).map(({ memoryPeakMb }) => memoryPeakMb)).toEqual([1008, 1007, 1006, 1005]);
  });

  it.each([
    [{ kills: 5 }, { oomKills: 2 }],
    [{ memory: 7900 }, { memoryPeakMb: 7900 }],
    [{ disk: 1000 }, { diskPeakMb: 1000 }],
  ])('tells of %j at once, and again when the boot ends under the job', async (trouble, expected) => {
    const machine = startMachine();
    await machine.startJob();
    await machine.use(trouble);
    expect(await machine.tags(1)).toMatchObject([[expected]]);
    expect(await machine.stop()).toEqual([0, null]);
    expect(await machine.tags(0)).toMatchObject([[expected], [expected]]);
  });

  it("sends a job's figures with the next job's, if EC2 could not be reached", async () => {
    const machine = startMachine();
    machine.write('outage', '');
    await machine.startJob();
    machine.endJob();
    await machine.tags(2);
    await machine.startJob();
    await machine.stop();
    expect((await machine.tags(0)).map((jobs) => jobs.length)).toEqual([1, 1, 2, 2]);
  });
});
