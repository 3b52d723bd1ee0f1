// Who gets runners. Anyone can install a public App, so the allow list must name the owners before the App is made public.
import type { App } from '../../github/app-setup.js';
import { allowsAccount, allowsEveryone, EVERYONE } from '../../routing/route.js';
import { allowListLoader } from '../../settings/load-pools.js';
import { connectAws } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { settingsOf, SILENT_RUNTIME, type Deployment } from '../deployment/deployment.js';
import { inAMinute } from '../doctor/examination.js';
import { UsageError } from '../exit.js';

export interface AllowList {
  entries: string[];
  /** Makes `org` the only owner that is served. It is absent unless the list is our module's, and still allows everyone. */
  narrowTo?(org: string): Promise<void>;
}

/** Undefined if none of our handlers routes the deployment's jobs, as under the incumbent. */
export async function readAllowList(deployment: Deployment): Promise<AllowList | undefined> {
  const { shared } = deployment;
  const settings = settingsOf(shared, 'webhookHandler') ?? settingsOf(shared, 'reconcileHandler');
  if (!settings) return undefined;
  const aws = connectAws(defaultClients(await deployment.session()), SILENT_RUNTIME, settings);
  const entries = await allowListLoader(aws, settings)(inAMinute());
  const [parameter] = settings.allowListParameters;
  if (!parameter || entries.join() !== EVERYONE) return { entries };
  return { entries, narrowTo: (org) => aws.parameters.write(parameter, JSON.stringify([`${org}/*`]), inAMinute()) };
}

const howToName = (entries: string[]) =>
  `Set repository_allow_list = ${JSON.stringify(entries)} in the module, apply it, and run this again.`;

export function insistOnNamed(allowList: AllowList | undefined, org: string): void {
  if (!allowList || allowsAccount(allowList.entries, org)) return;
  const { entries } = allowList;
  throw new UsageError(
    `the allow list does not name ${org}, so its jobs would get no runners`,
    entries.length === 1
      ? howToName([...entries, `${org}/*`])
      : `Add "${org}/*" to repository_allow_list in the module, apply it, and run this again.`,
  );
}

/** The organisation or user that has to make the App public before `org` can install it. An enterprise's App need not be. */
export const otherOwnerOf = ({ owner }: App, org: string): string | undefined =>
  owner?.login?.toLowerCase() === org.toLowerCase() ? undefined : owner?.login;

export function insistOnNoStrangers(allowList: AllowList | undefined, appOwner: string, org: string): void {
  if (!allowList || !allowsEveryone(allowList.entries)) return;
  throw new UsageError(
    `the App belongs to ${appOwner}, so ${org} can install it only if it is public, and then anyone could launch instances`,
    howToName([`${appOwner}/*`, `${org}/*`]),
  );
}
