import { createHash } from 'node:crypto';
import { createFaults, startServer } from './fake-server.js';

const EXTENSIONS = { 'linux-arm': 'tar.gz', 'linux-arm64': 'tar.gz', 'linux-x64': 'tar.gz', 'win-x64': 'zip' };

export const checksumOf = (platform, version) => createHash('sha256').update(`${platform} ${version}`).digest('hex');

/** The releases of actions/runner, as GitHub's API gives them. The one that was published last is the latest. */
export async function startFakeReleases() {
  const releases = [];
  const requests = [];
  const faults = createFaults();

  const server = await startServer(async ({ url, headers }) => {
    if (headers.authorization) throw new Error('Credentials must not be sent for the public releases');
    requests.push(url);
    const release = url === '/latest' ? releases.at(-1) : releases.find(({ tag_name }) => url === `/tags/${tag_name}`);
    const text = JSON.stringify(release ?? { message: 'Not Found' });
    return (
      (await faults.take(url)) ?? { status: release ? 200 : 404, headers: { 'content-type': 'application/json' }, text }
    );
  });

  /** Returns the release, for a test to spoil. */
  function publish(version) {
    const platforms = Object.keys(EXTENSIONS);
    const nameOf = (platform) => `actions-runner-${platform}-${version}.${EXTENSIONS[platform]}`;
    const noteOf = (platform) =>
      `- ${nameOf(platform)} <!-- BEGIN SHA ${platform} -->${checksumOf(platform, version)}<!-- END SHA ${platform} -->`;
    releases.push({
      tag_name: `v${version}`,
      body: platforms.map(noteOf).join('\r\n'),
      assets: platforms.map((platform) => ({
        name: nameOf(platform),
        browser_download_url: `${server.url}/download/${nameOf(platform)}`,
        digest: `sha256:${checksumOf(platform, version)}`,
      })),
    });
    return releases.at(-1);
  }

  return { ...server, requests, publish, fault: (...args) => faults.add(...args) };
}
