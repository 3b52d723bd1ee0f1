import { Octokit } from '@octokit/rest';
import * as v from 'valibot';
import type { ReleasePort } from '../fleet/ports.js';
import { PLATFORMS, type RunnerRelease } from '../fleet/runner-release.js';
import type { Clock } from '../runtime/clock.js';
import { Failure } from '../runtime/failure.js';
import { SILENT_LOGGER } from '../runtime/runtime.js';
import { parseResponse } from './endpoint.js';
import { RateLimiter } from './rate-limiter.js';

const POINTS_PER_MINUTE = 60;

const publishedRelease = v.object({
  tag_name: v.pipe(v.string(), v.regex(/^v\d+\.\d+\.\d+$/)),
  body: v.nullish(v.string(), ''),
  assets: v.array(
    v.object({
      name: v.string(),
      browser_download_url: v.pipe(v.string(), v.regex(/^https?:\/\/\S+$/)),
      digest: v.nullish(v.string(), ''),
    }),
  ),
});

/** GitHub gives a digest for newer uploads, and the runner's release notes list the checksums of all. */
function toRelease({ tag_name, body, assets }: v.InferOutput<typeof publishedRelease>): RunnerRelease {
  const version = tag_name.slice(1);
  const archives = PLATFORMS.map((platform) => {
    const name = `actions-runner-${platform}-${version}.${platform.startsWith('win') ? 'zip' : 'tar.gz'}`;
    const asset = assets.find((one) => one.name === name);
    if (!asset) throw new Failure('unavailable', `release ${version} has no ${name}`);

    const digest = /^sha256:([\da-f]{64})$/i.exec(asset.digest)?.[1]?.toLowerCase();
    const noted = new RegExp(`<!-- BEGIN SHA ${platform} -->([\\da-f]{64})<`, 'i').exec(body)?.[1]?.toLowerCase();
    const sha256 = digest ?? noted;
    if (!sha256) throw new Failure('unavailable', `release ${version} has no checksum for ${name}`);
    if (noted && noted !== sha256) throw new Failure('rejected', `${name} does not match its release notes' checksum`);
    return [platform, { url: asset.browser_download_url, sha256 }];
  });
  return { version, archives: Object.fromEntries(archives) as RunnerRelease['archives'] };
}

/**
 * The releases are public, so they are read anonymously. The caller's Octokit is not used, because it may hold
 * credentials for an Enterprise Server, which must not go to github.com.
 */
export function runnerReleases(clock: Clock): ReleasePort {
  const limiter = new RateLimiter(clock, POINTS_PER_MINUTE);
  return {
    async read(releasesUrl, version, deadline) {
      const route = `GET ${releasesUrl}/${version === undefined ? 'latest' : `tags/v${version}`}`;
      const response = await limiter.send(route, deadline, (signal) =>
        new Octokit({ log: SILENT_LOGGER }).request(route, { request: { signal } }),
      );
      return toRelease(parseResponse({ route, schema: publishedRelease }, response));
    },
  };
}
