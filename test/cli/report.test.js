import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { onDemandProduct, startFakeCostSources } from '../support/fake-cost-sources.js';
import { startDeployment } from './deployment.js';
import { applyIncumbent, applyOurModule } from './modules.js';
import { runnerctl, scratch } from './runnerctl.js';

const NOW = Date.now();
const hoursAgo = (hours) => NOW - hours * 3_600_000;
const near = (value) => expect.closeTo(value, 1);
const report = (...flags) => runnerctl(['report', '--prefix', 'ci', '--since', '1d', ...flags]);
const imageOf = (name, operation) => ({
  xml: `<imagesSet><item><platformDetails>${name}</platformDetails><usageOperation>${operation}</usageOperation></item></imagesSet>`,
});

async function start({ incumbent = false, image = imageOf('Linux/UNIX', 'RunInstances') } = {}) {
  const world = await startDeployment();
  const sources = await startFakeCostSources();
  onTestFinished(() => sources.close());
  for (const [name, value] of Object.entries(sources.environment)) vi.stubEnv(name, value);
  if (incumbent) applyIncumbent(world, 'ci');
  else applyOurModule(world, 'ci', { linux: {}, large: {} });
  world.aws.fault('DescribeImages', image);
  sources.products.push(onDemandProduct('m5.large', '0.1000000000'));

  /** It boots for an hour, works for two and idles for one. Its job waited a minute. */
  function addRun(instanceFields, jobFields) {
    const number = sources.ledger.instance.length + 1;
    const id = `i-${String(number).padStart(17, 'a')}`;
    const started = { repository: 'acme/api', id: number, startedAt: hoursAgo(9) };
    sources.ledger.instance.push({
      id,
      environment: 'ci-linux',
      launchedAt: hoursAgo(10),
      type: 'm5.large',
      market: 'on-demand',
      zone: 'eu-west-1a',
      jobs: [started],
      end: { at: hoursAgo(6), by: 'itself' },
      ...instanceFields,
    });
    if (jobFields === null) return;
    sources.ledger.job.push({
      ...started,
      status: 'completed',
      announced: true,
      environment: 'ci-linux',
      workflow: 'CI',
      runnerName: `ci_${id}`,
      createdAt: hoursAgo(9) - 60_000,
      completedAt: hoursAgo(7),
      launches: [],
      ...jobFields,
    });
  }
  return { ...world, sources, addRun };
}

it('gives dollars, hours and waits by pool, repository and workflow', async () => {
  const { aws, sources, addRun } = await start();
  const spot = { type: 'm5.large', product: 'Linux/UNIX', zone: 'eu-west-1a' };
  aws.spotPrices.push(
    { ...spot, at: hoursAgo(8), price: '0.04' },
    { ...spot, at: hoursAgo(30), price: '0.02' },
    { ...spot, at: hoursAgo(9), price: '9', zone: 'eu-west-1b' },
    { ...spot, at: hoursAgo(9), price: '9', product: 'Windows' },
  );
  addRun();
  addRun({}, { workflow: 'Release', createdAt: hoursAgo(10) });
  addRun({ environment: 'ci-large', market: 'spot' }, { repository: 'acme/web' });
  addRun(
    { launchedAt: hoursAgo(40), end: { at: hoursAgo(30) } },
    { startedAt: hoursAgo(39), completedAt: hoursAgo(31) },
  );

  const { code, json } = await report('--json');
  expect(json()).toMatchObject({
    ledger: 'read',
    instances: 3,
    total: { jobs: 3, dollars: 0.92, unpricedHours: 0, hours: { booting: 3, working: 6, idle: 3, unknown: 0 } },
    pools: [
      { pool: 'linux', dollars: 0.8, waitSeconds: { p50: 60, p90: 3600 } },
      { pool: 'large', dollars: 0.12 },
    ],
    repositories: [{ repository: 'acme/api', jobs: 2 }, { repository: 'acme/web' }],
    workflows: [{ workflow: 'CI', dollars: 0.4 }, { workflow: 'Release' }, { repository: 'acme/web', workflow: 'CI' }],
    notes: [],
  });
  expect(code).toBe(0);
  expect(sources.calls.filter((action) => action === 'GetProducts')).toHaveLength(1);
  expect((await report()).stdout).toMatch(/^Total +\$0\.92 +3 +3\.0 +6\.0 +3\.0 +1m +1h +1h$/m);

  const onePool = await runnerctl(['report', '--function', 'ci-large-scale-up', '--json']);
  expect(onePool.json()).toMatchObject({ pools: [{ pool: 'ci-large', jobs: 1 }], total: { dollars: 0.12 } });
});

it("prices by the pool's operating system, and never shows a missing price as zero", async () => {
  const { sources, addRun } = await start({ image: imageOf('Windows', 'RunInstances:0002') });
  const windows = { operation: 'RunInstances:0002' };
  sources.products.push(onDemandProduct('m5.large', '0.25', windows), onDemandProduct('c5.large', '0.00', windows));
  addRun();
  for (const fields of [{ type: 'c5.large' }, { market: 'spot' }, { type: undefined }]) {
    addRun({ environment: 'ci-large', ...fields });
  }

  const { total, pools, missingPrices } = (await report('--json')).json();
  expect(total).toMatchObject({ dollars: 1, unpricedHours: 12 });
  expect(pools[0]).toMatchObject({ pool: 'large', dollars: null });
  expect(missingPrices.map(({ reason }) => reason)).toEqual([
    'AWS gave no on-demand price for c5.large (Windows)',
    'AWS gave no spot price for m5.large (Windows) in eu-west-1a',
    'the instance type was not recorded',
  ]);
  expect((await report()).stdout).toMatch(/^Total +\$1\.00 \+ missing +12\.0 .*^large +missing /ms);
  expect((await report('--csv')).stdout).toContain('\npool,large,,,3,,12,');

  sources.fault('GetProducts', refusal('AccessDeniedException'));
  const refused = await report('--json');
  expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining('On-demand prices could not be read') });
  expect(refused.json().total.dollars).toBeNull();

  const given = await report(
    '--json',
    ...['1', 'large=$10', 'c5.large=100'].flatMap((rate) => ['--hourly-rate', rate]),
  );
  expect([given.code, given.json().total.dollars]).toEqual([0, 4 + 80 + 400]);
});

it('counts each kind of gap', async () => {
  const { sources, addRun } = await start();
  addRun({ end: undefined });
  addRun({}, { status: 'in_progress', completedAt: undefined });
  addRun({}, null);
  addRun({ jobs: [] }, null);
  addRun({ jobs: [], standby: { stoppedAt: hoursAgo(10) }, end: { at: hoursAgo(6), by: 'scale-down' } }, null);
  const [known] = sources.ledger.job;
  sources.ledger.job.push(
    { ...known, id: 101, runnerName: 'i-0123456789abcdef0' },
    { ...known, id: 102, runnerName: 'build-mac' },
    { ...known, id: 103, runnerName: undefined, startedAt: undefined },
    { ...known, id: 104, runnerName: undefined, startedAt: undefined, conclusion: 'cancelled' },
  );
  sources.ledger['waiting-job'].push({ id: 101, status: 'queued' }, { id: 105, status: 'queued' });

  const { gaps, total, notes } = (await report('--json')).json();
  expect(gaps).toEqual({
    instancesWithoutEnd: 2,
    instancesWithoutRecord: 1,
    instancesWithUnknownJobs: 1,
    standbysWithoutDiskSize: 1,
    jobsWithoutEnd: 2,
    jobsWithoutStart: 1,
    jobsWithoutWait: 1,
    jobsOnOtherRunners: 1,
    jobsStillQueued: 1,
  });
  expect(total).toMatchObject({ jobs: 4, unpricedHours: 2, hours: { booting: 3, working: 4, idle: 0, unknown: 10 } });
  expect(notes[0]).toContain("The ledger's first launch was at");
});

it('does not call time idle when no job events arrive', async () => {
  const { addRun } = await start();
  addRun({ jobs: [], onlineAt: hoursAgo(9), end: { at: hoursAgo(6), by: 'scale-down' } }, null);
  expect((await report('--json')).json().total.hours).toEqual({ booting: 0, working: 0, idle: 0, unknown: 4 });
});

it('answers from EC2, tags and logs without a ledger', async () => {
  const { sources, addInstance } = await start({ incumbent: true });
  const line = (hours, fields) => ({ timestamp: hoursAgo(hours), message: `${JSON.stringify(fields)}\n` });
  const evidence = { reading: 'idle', launchedAt: new Date(hoursAgo(10)).toISOString() };
  addInstance({ launchedAt: hoursAgo(2), tags: { 'ghr:launched_for': 'acme/web#7' } });
  addInstance({ tags: { 'ghr:environment': 'other' } });
  sources.logs['/aws/lambda/ci-scale-up'] = [
    line(10, { reason: 'unchecked', instanceId: 'i-a', launchedFor: 'acme/api#1' }),
    { timestamp: hoursAgo(9), message: 'TypeError: instanceId is undefined' },
  ];
  sources.logs['/aws/lambda/ci-scale-down'] = [
    line(9, { reason: 'busy', instanceId: 'i-b', evidence }),
    line(6, { reason: 'idle', instanceId: 'i-a', evidence }),
    line(1, { reason: 'stopped', instanceId: 'i-b', evidence }),
  ];

  const { code, json } = await report('--json', '--hourly-rate', '1');
  expect(json()).toMatchObject({
    ledger: 'none',
    total: { jobs: null, waitSeconds: null, dollars: near(7), hours: { idle: 0, unknown: near(7) } },
    repositories: [{ repository: 'acme/api', dollars: 4 }, { repository: 'acme/web' }, { repository: null }],
    notes: [expect.stringContaining('With no ledger'), expect.stringContaining('1 instance with no recorded end')],
  });
  expect(code).toBe(0);
});

it('says so when the ledger cannot be read, and still prices what EC2 lists', async () => {
  const { aws, sources, addInstance } = await start();
  addInstance({ launchedAt: hoursAgo(2), tags: { 'ghr:environment': 'ci-linux' } });
  aws.spotPrices.push({ type: 'm7g.large', product: 'Linux/UNIX', zone: 'eu-west-1a', at: hoursAgo(30), price: '0.5' });
  sources.fault('Query', refusal('AccessDeniedException'));

  const { code, stderr, json } = await report('--json');
  expect(stderr).toContain('The ledger ci-ledger could not be read: Query: AccessDeniedException');
  expect([code, json()]).toMatchObject([3, { ledger: 'unreadable', total: { jobs: null, dollars: near(1) } }]);
});

it('keeps the names of workflows as text in every format', async () => {
  const { addRun } = await start();
  const names = ['=1+1', ' @SUM(A1)', 'a;=2', '"x",\n-3', '\x1b[2J\u202e', '</th><script>alert(1)</script>'];
  for (const workflow of names) addRun({}, { workflow });
  const page = scratch('report.html');

  const { stdout } = await report('--html', page);
  expect(stdout).toContain('acme/api: \\u001b[2J\\u202e');
  expect(readFileSync(page, 'utf8')).toContain('&#60;/th&#62;&#60;script&#62;');
  expect(readFileSync(page, 'utf8')).not.toMatch(/<script|\u202e/);
  const lines = (await report('--csv')).stdout.split('\n');
  expect(lines.flatMap((line) => /^workflow,,acme\/api,(.*),1,0\.4,/.exec(line)?.[1] ?? [])).toEqual([
    `"'=1+1"`,
    `"'@SUM(A1)"`,
    '"a;=2"',
    '"""x"",\\u000a-3"',
    '"\\u001b[2J\\u202e"',
    '"</th><script>alert(1)</script>"',
  ]);
  expect((await report('--json')).json().workflows.map(({ workflow }) => workflow)).toEqual(names);
});

it('refuses mistakes before it reads the ledger', async () => {
  const { sources } = await start();
  for (const [flags, message] of [
    ['--since 126d', 'more than 125 days ago'],
    ['--hourly-rate 0,08', 'such as 0.08, not "0,08"'],
    ['--hourly-rate linx=1', 'The pools are: large, linux.'],
    ['--hourly-rate linux=1 --hourly-rate ci-linux=2', 'given twice'],
    ['--csv --json', 'cannot be used with'],
    ['--html /no/such/folder/report.html', 'cannot write'],
  ]) {
    expect(await report(...flags.split(' '))).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  }
  expect(await runnerctl(['report'])).toMatchObject({ code: 2, stderr: expect.stringContaining('Pass --prefix') });
  expect(sources.calls).toEqual([]);
});

it("bills a stopped standby for its disk alone, at AWS's price or else an assumed one", async () => {
  const { aws, sources, addRun } = await start();
  // Each disk of 730 GB costs in an hour what a GB costs in a month.
  addRun({ launchedAt: hoursAgo(20), standby: { stoppedAt: hoursAgo(19.5), startedAt: hoursAgo(9.5), diskGb: 730 } });
  const tags = { 'ghr:Application': 'github-action-runner', 'ghr:environment': 'ci-large', 'ghr:standby': 'stamp' };
  const { id } = aws.addInstance({ state: 'stopped', launchedAt: hoursAgo(30), tags });
  const standby = { stoppedAt: hoursAgo(29), diskGb: 730 };
  addRun({ id, environment: 'ci-large', launchedAt: hoursAgo(30), standby, jobs: [], end: undefined }, null);

  const assumed = await report();
  expect(assumed.stdout).toMatch(/^Total +\$3\.12 +1 +1\.0 +2\.0 +1\.0 +34\.0 +\$2\.72 /m);
  expect(assumed.stdout).toContain('$0.08 for a GB-month is assumed');

  sources.products.push({
    regionCode: 'eu-west-1',
    productFamily: 'Storage',
    volumeApiName: 'gp3',
    unit: 'GB-Mo',
    USD: '0.1',
  });
  expect((await report('--json')).json()).toMatchObject({
    pools: [
      { pool: 'large', dollars: near(2.4), standbyHours: near(24), standbyDollars: near(2.4), hours: { booting: 0 } },
      { pool: 'linux', dollars: 1.4, standbyHours: 10, standbyDollars: 1, hours: { booting: 1, working: 2, idle: 1 } },
    ],
    notes: [],
  });
});

it('totals by organisation, and gives an instance that ran no job to its owner', async () => {
  const { addRun } = await start();
  addRun();
  addRun({}, { repository: 'beta/web' });
  addRun({ owner: 'Beta', jobs: [], end: { at: hoursAgo(6), by: 'scale-down' } }, null);
  expect((await report('--json')).json().organisations).toMatchObject([
    { organisation: 'beta', jobs: 1, dollars: 0.8 },
    { organisation: 'acme', jobs: 1, dollars: 0.4 },
  ]);
  expect((await report()).stdout).toMatch(/^Organisation .*\nbeta +\$0\.80 /m);
});

it('shows what jobs used, and which would suit another machine', async () => {
  const { addRun } = await start();
  const quiet = { cpus: 4, cpuMean: 10, cpuPeak: 50, memoryMb: 16384, memoryPeakMb: 4096, diskMb: 100, diskPeakMb: 20 };
  const add = (name, runs, used) => {
    const usage = [{ from: hoursAgo(9) + 1000, to: hoursAgo(7), oomKills: 0, ...quiet, ...used }];
    for (let run = 0; run < runs; run++) addRun({ usage }, { name });
  };
  add('lint', 3);
  add('=<b>', 2);
  add('small', 3, { cpus: 2 });
  add('spiky', 3);
  add('spiky', 1, { memoryPeakMb: 8192 });
  add('link', 1, { oomKills: 2 });
  add('link', 1);
  add('image', 1, { diskPeakMb: 100 });
  add('compile', 1, { cpuMean: 95, cpuPeak: 100 });
  add('of another job', 1, { from: hoursAgo(8) });

  const { usage } = (await report('--json')).json();
  expect(usage.map(({ job, jobs, advice, savingDollars }) => [job, jobs, advice, savingDollars])).toEqual([
    ['link', 2, 'more-memory', null],
    ['image', 1, 'more-disk', null],
    ['compile', 1, 'more-cpus', null],
    ['lint', 3, 'half-the-size', 0.6],
    ['spiky', 4, null, null],
    ['small', 3, null, null],
    ['=<b>', 2, null, null],
  ]);
  const page = scratch('usage.html');
  expect((await report('--html', page)).stdout).toMatch(
    /^acme\/api: CI \/ lint +linux +half the size saves \$0\.60 +3 +\$1\.20 +10% +50% +4\.0 GB, 25% +20%$/m,
  );
  expect(readFileSync(page, 'utf8')).toContain('CI / =&#60;b&#62;');
  expect((await report('--csv')).stdout).toMatch(/^job,linux,acme\/api,CI,2,.*,"'=<b>",10,50,25,4096,20,0,,$/m);
});

it('gives what baking has cost within the period, beside the total', async () => {
  const { sources, addRun } = await start();
  addRun();
  const environment = 'ci-linux';
  sources.ledger['bake-part'].push(
    { id: 'i-1', environment, type: 'm5.large', createdAt: hoursAgo(5), stoppedAt: hoursAgo(3), endedAt: hoursAgo(1) },
    { id: 'i-2', environment, type: 'm5.large', createdAt: hoursAgo(40), endedAt: hoursAgo(39) },
    { id: 'snap-1', environment, sizeGb: 730, createdAt: hoursAgo(39) },
  );
  const { baking, total, notes } = (await report('--json')).json();
  expect(baking).toEqual([
    { pool: 'linux', instances: 1, instanceHours: 2, instanceDollars: 0.2, snapshots: 1, snapshotDollars: near(1.2) },
  ]);
  expect([total.dollars, notes]).toEqual([0.4, expect.arrayContaining([expect.stringContaining('Baking for linux')])]);
});

it('leaves out what came after --until, and says when an old period was not archived', async () => {
  const { addRun } = await start();
  addRun();
  addRun({ launchedAt: hoursAgo(7), jobs: [] }, { startedAt: hoursAgo(6.5), completedAt: hoursAgo(6) });
  addRun({ jobs: [] }, { startedAt: hoursAgo(7), completedAt: hoursAgo(6) });
  const { instances, total } = (await report('--json', '--until', new Date(hoursAgo(8)).toISOString())).json();
  expect([instances, total]).toMatchObject([2, { jobs: 1, dollars: 0.4, hours: { booting: 3, working: 1 } }]);
  expect((await report('--since', '60d')).stdout).toContain('may have expired unarchived');
  expect((await report('--month', 'last')).stderr).toContain('cannot be used with');
});
