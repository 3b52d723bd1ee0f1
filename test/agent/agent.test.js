import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, truncateSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createFakeInstance } from './fake-instance.js';
import { isFrozen, killGroup, until } from './host.js';

const JOB = 'MessageReceived_RunnerJobRequest';
const SENT = 'SentJobToWorker_0';
const ARRIVING = 'a job is arriving';
const NOBODY = 65534;

async function booted(prepare = () => {}) {
  const instance = createFakeInstance();
  instance.install();
  prepare(instance);
  await instance.boot();
  return instance;
}

describe.runIf(process.platform === 'linux')('the agent', () => {
  describe('announcing', () => {
    test('writes its tag once, and keeps secrets out of arguments and its log', async () => {
      const instance = await booted();
      await instance.twoPolls();
      expect(instance.tag('ghr:agent')).toBe('1');
      expect(instance.read('ec2.calls')).toBe('DescribeInstanceAttribute\nCreateTags\n');
      expect(instance.read('curl.calls') + instance.agent.output).not.toContain('secret');
    });

    test.each([
      ['failed the rehearsal', (instance) => instance.rehearseWith('exit 1')],
      ['a shutdown terminates', (instance) => instance.write('shutdown-behavior', 'stop')],
      ['a shutdown terminates', (instance) => instance.write('deny-DescribeInstanceAttribute', '')],
      ['metadata has no tags', (instance) => instance.delete('metadata/tags')],
      ['the marker file', (instance) => truncateSync(instance.markers)],
    ])('stays silent, and logs "%s"', async (reason, prepare) => {
      const instance = await booted(prepare);
      await instance.twoPolls();
      expect(instance.agent.output).toContain(reason);
      expect(instance.read('ec2.calls')).not.toContain('CreateTags');
    });

    test('does not rehearse while the listener is connecting', async () => {
      const instance = createFakeInstance();
      instance.install();
      instance.rehearseWith('echo >>"$HOME/rehearsals"');
      const mark = instance.mark.bind(instance);
      instance.mark = () => {};
      await instance.boot();
      await instance.twoPolls();
      expect(instance.read('rehearsals')).toBe('');
      mark('SessionCreated');
      await until(() => instance.tag('ghr:agent') === '1');
      expect(instance.read('rehearsals')).toBe('\n');
    });

    test('does not repeat a rehearsal that it was asked for ahead of the start', async () => {
      const instance = await booted((one) => {
        one.rehearseWith('echo >>"$HOME/rehearsals"');
        execFileSync('bash', [`${one.home}/agent.sh`, 'rehearse', one.runner], { env: one.env });
        one.rehearseWith('exit 1');
      });
      expect(instance.read('rehearsals')).toBe('\n');
      expect(instance.tag('ghr:agent')).toBe('1');
    });

    test('does not hammer EC2 when it may not write tags', async () => {
      const instance = await booted(({ root }) => appendFileSync(`${root}/deny-CreateTags`, ''));
      await instance.twoPolls();
      expect(instance.read('ec2.calls').match(/CreateTags/g)).toHaveLength(1);
    });

    test.each([
      ['emptied', ({ markers }) => truncateSync(markers)],
      ['filled', ({ markers }) => appendFileSync(markers, '\n'.repeat(4 * 2 ** 20))],
    ])('withdraws and refuses when a job has %s the marker file', async (_, damage) => {
      const instance = await booted();
      damage(instance);
      await until(() => instance.tag('ghr:agent') === '0');
      expect(await instance.ask()).toContain('the marker file');
    });

    test("does not take an earlier listener's session for this one's", async () => {
      const instance = createFakeInstance();
      instance.install();
      instance.mark('SessionCreated', 5);
      instance.mark = () => {};
      await instance.boot();
      expect(instance.agent.output).toContain('Not ready: the marker file');
    });

    test.runIf(process.getuid?.() === 0)("runs the runner's programs as the runner's user", async () => {
      const instance = createFakeInstance();
      instance.install();
      instance.rehearseWith('id -u >"$HOME/rehearsed-as"');
      for (const path of ['rehearsed-as', 'listener.pid']) {
        instance.write(path, '');
        chmodSync(`${instance.root}/${path}`, 0o666);
      }
      execFileSync('chown', ['-R', `${NOBODY}`, instance.runner]);
      await instance.boot({ uid: NOBODY, gid: NOBODY });
      expect(instance.read('rehearsed-as')).toBe(`${NOBODY}\n`);
      expect(await instance.ask()).toBe('retired');
    });
  });

  describe('a request', () => {
    test.each([
      [[], [], 'retired'],
      [[JOB], [], ARRIVING],
      [['MessageReceived_PipelineAgentJobRequest'], [], ARRIVING],
      [['MessageReceived_SomethingNew'], [], ARRIVING],
      [['MessageReceived_ForceTokenRefresh', 'MessageReceived_JobCancellation'], [], 'retired'],
      [[JOB, SENT], [], 'retired'],
      [[JOB, JOB, SENT], [], ARRIVING],
      [[SENT, JOB], [], ARRIVING],
      [[JOB, 'SessionCreated'], [], ARRIVING],
      [[JOB], ['INFO Runner] Skipping message Job. Taken'], 'retired'],
      [[JOB], ['ERR  Runner] Caught exception from acquiring job message: 500'], 'retired'],
      [[JOB, JOB], ['INFO Runner] Skipping message Job. Taken'], ARRIVING],
      [[JOB], ['INFO Terminal] WRITE LINE: Running job: Skipping message Job'], ARRIVING],
    ])('after the markers %j and the log lines %j: %s', async (markers, lines, answer) => {
      const instance = await booted();
      for (const marker of markers) instance.mark(marker);
      for (const line of lines) instance.log(line);
      expect(await instance.ask()).toBe(answer);
      await until(() => (answer === 'retired' ? instance.listener.signalCode : !isFrozen(instance.listener.pid)));
    });

    test.each([
      [29, ARRIVING],
      [31, 'retired'],
    ])('%d minutes after a job message that came to nothing: %s', async (minutes, answer) => {
      const instance = await booted();
      instance.mark(JOB, minutes);
      expect(await instance.ask()).toBe(answer);
    });

    test('is refused while a worker runs, even one that has lost its listener', async () => {
      const instance = await booted();
      instance.start(`${instance.runner}/bin/Runner.Worker`, ['-c', 'read -r']);
      expect(await instance.ask()).toBe('a job is running');
      instance.listener.kill('SIGKILL');
      await instance.listener.closed;
      expect(await instance.ask()).toMatch(/not exactly one listener|a job is running/);
    });

    test('is refused while the listener has a child of any name', async () => {
      const instance = await booted((fresh) => fresh.write('actions runner/run', 'sleep 600 & echo ready; wait'));
      expect(await instance.ask()).toBe('a job is running');
    });

    test('from before the listener started, as after a stop and a start, is refused', async () => {
      const before = new Date(Date.now() - 60_000);
      const instance = await booted();
      expect(await instance.ask(before)).toBe('the request is out of date');
      expect(await instance.ask()).toBe('retired');
    });

    test('that was refused stays refused when the job has ended and the agent has restarted', async () => {
      const instance = await booted();
      instance.mark(JOB);
      await instance.ask();
      instance.mark(SENT);
      await instance.twoPolls();
      killGroup(instance.agent.pid);
      instance.startAgent();
      await instance.twoPolls();
      expect(instance.hasShutDown).toBe(false);
    });

    test.each([
      ['rm "$HOME/metadata/tags/instance/ghr:retire"', 'the request was withdrawn'],
      ['kill -CONT "$(<"$HOME/listener.pid")"', 'something resumed the listener'],
    ])('is refused if `%s` happens during the freeze', async (command, reason) => {
      const instance = await booted((fresh) => fresh.write('while-frozen', command));
      expect(await instance.ask()).toBe(reason);
      expect(isFrozen(instance.listener.pid)).toBe(false);
    });

    test.each(['now', '2026-13-45T00:00:00Z', '2026-01-01T00:00:00Z"\nurl = "x'])(
      '%j retires nothing',
      async (text) => {
        const instance = await booted();
        instance.write('metadata/tags/instance/ghr:retire', text);
        await instance.twoPolls();
        expect(instance.hasShutDown).toBe(false);
        expect(instance.listener.signalCode).toBe(null);
      },
    );
  });

  describe('killed during the freeze', () => {
    /** Holds the agent in its freeze, and finds the process group of its check, which is apart from the loop's. */
    async function frozen() {
      const hold = 'cut -d" " -f5 /proc/$$/stat >"$HOME/held"; while [[ -e $HOME/held ]]; do sleep 0.05; done';
      const instance = await booted((fresh) => fresh.write('while-frozen', hold));
      instance.request();
      await until(() => instance.read('held'));
      expect(isFrozen(instance.listener.pid)).toBe(true);
      return { instance, check: Number(instance.read('held')) };
    }

    test('the loop resumes the listener if the check dies', async () => {
      const { instance, check } = await frozen();
      killGroup(check);
      await until(() => instance.tag('ghr:retire_refused'));
      expect(isFrozen(instance.listener.pid)).toBe(false);
    });

    test('the check resumes the listener if the loop dies', async () => {
      const { instance } = await frozen();
      killGroup(instance.agent.pid);
      instance.delete('metadata/tags/instance/ghr:retire');
      instance.delete('held');
      await until(() => !isFrozen(instance.listener.pid));
      expect(instance.listener.signalCode).toBe(null);
    });

    test("the service's last command resumes the listener if both die", async () => {
      const { instance, check } = await frozen();
      killGroup(instance.agent.pid);
      killGroup(check);
      await instance.agent.closed;
      expect(isFrozen(instance.listener.pid)).toBe(true);

      const [, command] = /^ExecStopPost=(.*)/m.exec(instance.read('agent/runner-agent.service'));
      await instance.start('bash', ['-c', command]).closed;
      expect(isFrozen(instance.listener.pid)).toBe(false);
    });

    test('the next agent shuts down if the check went on to kill the listener', async () => {
      const { instance } = await frozen();
      killGroup(instance.agent.pid);
      instance.delete('held');
      await instance.listener.closed;
      expect(instance.hasShutDown).toBe(false);
      instance.startAgent();
      await until(() => instance.hasShutDown);
    });
  });

  describe('installing', () => {
    test('adds one line to .env however often it runs, and starts the service', () => {
      const instance = createFakeInstance();
      instance.write('actions runner/.env', 'LANG=C');
      instance.install();
      instance.install();
      expect(instance.read('actions runner/.env')).toBe(`LANG=C\nRUNNER_PERFLOG=${instance.home}/markers\n`);
      expect(instance.read('systemctl.calls')).toContain('start --no-block runner-agent.service');
    });

    test('names a directory that holds no runner', () => {
      const instance = createFakeInstance();
      instance.delete('actions runner/bin');
      expect(() => instance.install()).toThrow(`There is no runner in ${instance.runner}`);
    });
  });
});
