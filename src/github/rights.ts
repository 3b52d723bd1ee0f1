import type { Owner } from '../fleet/owner.js';
import type { Deadline } from '../runtime/deadline.js';
import type { GitHubClient } from './client.js';

/** Returns the first App's permissions on an account or a repository. Each is `read`, `write` or `admin`. */
export async function grantedPermissions(
  client: GitHubClient,
  owner: Owner,
  deadline: Deadline,
): Promise<Record<string, string | undefined>> {
  const [app] = await client.apps(deadline);
  // A stored installation id might belong to another account, and then the token would list that account's permissions.
  await app!.verifyInstallation(owner, deadline);
  return (await app!.authenticate(owner, deadline)).token.permissions;
}
