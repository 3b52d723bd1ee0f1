import type { Deadline } from '../runtime/deadline.js';
import type { GitHubClient } from './client.js';

/** The first App's permissions on an account or a repository, as its token states them: `read`, `write` or `admin`. */
export async function grantedPermissions(
  client: GitHubClient,
  name: string,
  deadline: Deadline,
): Promise<Record<string, string | undefined>> {
  const [app] = await client.apps(deadline);
  // A stored id can be another account's, whose token would state that account's rights.
  await app!.verifyInstallation({ name }, deadline);
  return (await app!.authenticate({ name }, deadline)).token.permissions;
}
