import { describe, expect, it, onTestFinished } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/runtime/clock.js';
import { deploy } from '../control-plane/deploy.js';
import { checksumOf, startFakeReleases } from '../support/fake-releases.js';

const PARAMETER = '/ci/runner-release';

async function setUp(settings, value = '{}') {
  const releases = await startFakeReleases();
  onTestFinished(() => releases.close());
  releases.publish('2.335.0');
  releases.publish('2.336.0');

  const published = [];
  const world = await deploy(
    {
      PARAMETER_RUNNER_RELEASE_NAME: PARAMETER,
      RUNNER_RELEASES_URL: releases.url,
      ENABLE_METRICS: 'true',
      ...settings,
    },
    { metrics: { publish: (values) => published.push(values) } },
  );
  if (value) world.aws.addParameter(PARAMETER, value);
  const text = () => world.aws.parameters.get(PARAMETER).value;
  return {
    ...world,
    releases,
    text,
    stored: () => JSON.parse(text()),
    metrics: () => published.findLast((values) => 'RunnerReleaseConfirmed' in values),
    run: () => world.invoke('runnerReleaseHandler'),
  };
}

it.each(['{}', 'not JSON', null])('stores the latest release in a parameter that holds %s', async (value) => {
  const { run, stored, releases, metrics } = await setUp({}, value);
  expect(await run()).toMatchObject({ reason: 'stored', version: '2.336.0' });
  const archive = (platform, extension) => ({
    url: `${releases.url}/download/actions-runner-${platform}-2.336.0.${extension}`,
    sha256: checksumOf(platform, '2.336.0'),
  });
  expect(stored()).toEqual({
    format: 1,
    version: '2.336.0',
    pinned: false,
    latest: '2.336.0',
    checkedAt: expect.any(String),
    archives: {
      'linux-x64': archive('linux-x64', 'tar.gz'),
      'linux-arm64': archive('linux-arm64', 'tar.gz'),
      'win-x64': archive('win-x64', 'zip'),
    },
  });
  expect(metrics()).toEqual({ RunnerReleaseConfirmed: 1, RunnerReleaseSuperseded: 0 });
});

it('asks GitHub once an hour, and follows a new release', async () => {
  const { run, clock, releases, stored } = await setUp();
  await run();
  clock.advance(HOUR_MS);
  expect((await run()).reason).toBe('unchanged');
  releases.publish('2.337.0');
  clock.advance(58 * MINUTE_MS);
  expect((await run()).reason).toBe('checked-recently');
  clock.advance(2 * MINUTE_MS);
  expect((await run()).reason).toBe('stored');
  expect(stored().version).toBe('2.337.0');
  expect(releases.requests).toHaveLength(3);
});

it.each([
  ['the digests', (release) => (release.body = null)],
  ['the release notes', (release) => release.assets.forEach((asset) => (asset.digest = null))],
])('takes the checksums from %s alone', async (_, change) => {
  const { run, releases, stored } = await setUp();
  change(releases.publish('2.337.0'));
  await run();
  expect(stored().archives['linux-arm64'].sha256).toBe(checksumOf('linux-arm64', '2.337.0'));
});

const FLAWS = [
  ['an archive is not uploaded yet', (release) => release.assets.pop(), 'has no actions-runner-win-x64-2.337.0.zip'],
  ['an archive was replaced', ({ assets }) => (assets[2].digest = `sha256:${'0'.repeat(64)}`), 'does not match'],
  ['a checksum is missing', (release) => ((release.body = ''), delete release.assets[2].digest), 'has no checksum'],
  ['a URL is no URL', ({ assets }) => (assets[2].browser_download_url = '--output x'), 'browser_download_url'],
  ['a proxy answers', (_, releases) => releases.fault('/latest', { status: 200, text: '<html>' }), 'unexpected'],
  ['GitHub fails', (_, releases) => releases.fault('/latest', { status: 500 }), '500'],
];

it.each(FLAWS)('keeps the last release, and fails, when %s', async (_, spoil, cause) => {
  const { run, releases, clock, text } = await setUp();
  await run();
  const before = text();
  spoil(releases.publish('2.337.0'), releases);
  clock.advance(HOUR_MS);
  await expect(run()).rejects.toThrow(cause);
  expect(text()).toBe(before);
});

it('stays confirmed through a day of failures, and no longer', async () => {
  const { run, releases, clock, metrics } = await setUp();
  await run();
  const lift = releases.fault('/latest', { status: 403, headers: { 'x-ratelimit-remaining': '0' } });
  for (const [ms, confirmed] of [
    [DAY_MS - HOUR_MS, 1],
    [HOUR_MS, 0],
  ]) {
    clock.advance(ms);
    await expect(run()).rejects.toThrow("could not store the runner's release");
    expect(metrics().RunnerReleaseConfirmed).toBe(confirmed);
  }
  lift();
  clock.advance(2 * MINUTE_MS);
  await run();
  expect(metrics().RunnerReleaseConfirmed).toBe(1);
});

it('writes nothing in a dry run', async () => {
  const { run, text } = await setUp({ DRY_RUN: 'true' });
  expect((await run()).reason).toBe('would-store');
  expect(text()).toBe('{}');
});

describe('a pin', () => {
  it.each([
    ['2.335.0', '2.335.0', 1],
    ['v2.336.0', '2.336.0', 0],
  ])('of %s replaces a release that was just stored', async (pin, version, superseded) => {
    const before = await setUp();
    await before.run();
    const { run, stored, metrics } = await setUp({ RUNNER_RELEASE_VERSION: pin }, before.text());
    await run();
    expect(stored()).toMatchObject({ version, pinned: true, latest: '2.336.0' });
    expect((await run()).reason).toBe('checked-recently');
    expect(metrics()).toEqual({ RunnerReleaseConfirmed: 1, RunnerReleaseSuperseded: superseded });
  });

  it.each(FLAWS)('is stored when, in the latest release, %s', async (_, spoil, cause) => {
    const { run, releases, stored, lines } = await setUp({ RUNNER_RELEASE_VERSION: '2.335.0' });
    spoil(releases.publish('2.337.0'), releases);
    expect((await run()).reason).toBe('stored');
    expect(stored()).toMatchObject({ version: '2.335.0', pinned: true });
    expect(JSON.stringify(lines)).toContain(cause);
  });

  it('that is lifted gives way at once', async () => {
    const before = await setUp({ RUNNER_RELEASE_VERSION: '2.335.0' });
    await before.run();
    expect(await (await setUp({}, before.text())).run()).toMatchObject({ reason: 'stored', version: '2.336.0' });
  });

  it('of a version that does not exist keeps the last release, unconfirmed', async () => {
    const before = await setUp();
    await before.run();
    const { run, text, metrics } = await setUp({ RUNNER_RELEASE_VERSION: '2.999.0' }, before.text());
    await expect(run()).rejects.toThrow('tags/v2.999.0: 404');
    expect(text()).toBe(before.text());
    expect(metrics().RunnerReleaseConfirmed).toBe(0);
  });
});
