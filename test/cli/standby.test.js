import { expect, it, vi } from 'vitest';
import { SILENT_RUNTIME } from '../../src/cli/deployment/deployment.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { minutesAgo } from './deployment.js';
import { startOnCall } from './on-call.js';

vi.setConfig({ testTimeout: 60_000 });

/** The pool `linux` has one standby that has stopped, and one that is still installing. */
async function start(options) {
  const world = await startOnCall(options);
  const tags = { 'ghr:standby': 'stamp', 'ghr:kept_until': new Date(minutesAgo(-60)).toISOString() };
  async function add(state, launchedAt, stoppedAt) {
    const { id } = world.addToPool('linux', { state, launchedAt, tags, runner: null });
    const record = { id, environment: 'ci-linux', launchedAt, jobs: [], standby: { stoppedAt, diskGb: 100 } };
    const deadline = new Deadline(SILENT_RUNTIME.clock, 60_000);
    if (world.table) await new Ledger(world.table, SILENT_RUNTIME).update('instance', id, () => record, deadline);
    return id;
  }
  const stopped = await add('stopped', minutesAgo(60), minutesAgo(58));
  await add('running', minutesAgo(1));
  return { ...world, stopped };
}

it("status shows standbys and their disks' cost, and counts none against the maximum", async () => {
  const { ctl } = await start();
  const { code, stdout } = await ctl('status');
  expect(stdout).toMatch(/linux .* 0 of 1 +1 standby, 1 preparing\n/);
  expect(stdout).toContain('linux has 2 standbys, with 200 GB of disk: about $0.53 a day');
  expect(code).toBe(0);
  expect((await ctl('status', '--json')).json().pools).toMatchObject([
    { pool: 'arm', standbys: { count: 0 } },
    { pool: 'linux', fleet: { live: 0 }, standbys: { count: 2, diskGb: 200, diskDollarsPerDay: 0.53 } },
  ]);
});

it('status does not take a disk of unknown size for a free one', async () => {
  const { ctl } = await start({ ledger: false });
  expect((await ctl('status')).stdout).toContain('linux has 2 standbys, with disks whose size is not known.');
});

it('explain says why a stopped standby is kept', async () => {
  const { ctl, stopped } = await start();
  const { code, stdout } = await ctl('explain', stopped);
  expect(stdout).toMatch(/would keep .*\[standby-ready\].*Could go +once the warm pool replaces it/s);
  expect(stdout).toMatch(/Standby +stopped .*, not started for any job, 100 GB of disk/);
  expect(code).toBe(0);
});

it('a pause says how to release standbys, and a drain has the next sweep remove them', async () => {
  const { ctl, invoke } = await start();
  expect((await ctl('pause', 'linux')).stdout).toContain('standbys are released within 70 minutes');
  const { instances } = (await ctl('drain', 'linux', '--wait-seconds', '0', '--json')).json();
  expect(instances).toMatchObject([{ heldBy: null }, { heldBy: null }]);
  const { detailed } = await invoke('linux-scale-down');
  expect(detailed.map(({ reason }) => reason)).toEqual(['standby-released', 'standby-released']);
});
