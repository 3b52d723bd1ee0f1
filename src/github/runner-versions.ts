// Which releases of the runner are in use, and which one GitHub offers. Only `runnerctl doctor` asks.
import * as v from 'valibot';
import type { Owner } from '../fleet/owner.js';
import { PAGE_SIZE } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { pathOf, type GitHubApi } from './endpoint.js';
import { page } from './responses.js';

const MAX_PAGES = 5;
const runnerPage = page('runners', v.object({ name: v.string(), version: v.nullish(v.string()) }));

/** Reads the owner's first 500 runners. One that has never connected has no version. */
export async function listRunnerVersions(github: GitHubApi, owner: Owner, deadline: Deadline) {
  const { path, parameters } = pathOf(owner);
  const runners = [];
  for (let number = 1; number <= MAX_PAGES; number++) {
    const paging = { page: number, per_page: PAGE_SIZE };
    const endpoint = {
      route: `GET ${path}/actions/runners`,
      parameters: { ...parameters, ...paging },
      schema: runnerPage,
    };
    const { items } = await github.request(owner, endpoint, deadline);
    runners.push(...items);
    if (items.length < PAGE_SIZE) break;
  }
  return runners;
}

/** The release that this GitHub gives to new runners. On an Enterprise Server, it can be older than the public one. */
export async function offeredVersion(github: GitHubApi, owner: Owner, deadline: Deadline): Promise<string | undefined> {
  const { path, parameters } = pathOf(owner);
  const schema = v.array(v.object({ filename: v.string() }));
  const endpoint = { route: `GET ${path}/actions/runners/downloads`, parameters, schema };
  const [download] = await github.request(owner, endpoint, deadline);
  return /\d+\.\d+\.\d+/.exec(download?.filename ?? '')?.[0];
}
