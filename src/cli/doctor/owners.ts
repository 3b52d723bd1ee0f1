// Compares the accounts that have installed the App with those that the allow list names.
import { allowsAccount, allowsEveryone } from '../../routing/route.js';
import { attempt, failed } from '../../runtime/failure.js';
import { inAMinute } from './examination.js';
import { findingsOf, type Finding } from './finding.js';
import type { WorkingApp } from './github.js';

const { ok, warn } = findingsOf('github');

export async function checkOwners({ services }: WorkingApp, allowList: string[]): Promise<Finding[]> {
  const accounts = await attempt(services.app.listAccounts(inAMinute()));
  if (failed(accounts)) return [];
  const logins = accounts.map(({ login }) => login);
  if (allowsEveryone(allowList)) {
    if (logins.length < 2) return [];
    return [
      warn(
        `the App is installed on ${logins.join(', ')}, and no allow list names them: if it is public, anyone who installs it can launch instances`,
        'Name each of your own in repository_allow_list, as "acme/*".',
      ),
    ];
  }
  const unnamed = logins.filter((login) => !allowsAccount(allowList, login));
  return unnamed.length > 0 ? [ok(`the allow list keeps out ${unnamed.join(', ')}, where the App is installed`)] : [];
}
