import { configArgument } from '../fleet/config-argument.js';
import type { Owner } from '../fleet/owner.js';
import type { LaunchSettings } from '../settings/handlers.js';

/** With no `runnerGroup`, the runner joins its owner's default group. */
export function configArguments(
  settings: Omit<LaunchSettings, 'runnerGroup'> & { runnerGroup: string | undefined; noDefaultLabels?: boolean },
  owner: Owner,
  token: string,
  labels: string[],
): string {
  const argument = (text: string): string => {
    const written = configArgument(text, settings.runnerLabels);
    // Such text is refused when the settings and the job's labels are read, so to meet it here is a bug.
    if (typeof written !== 'string') throw new Error(written.problem);
    return written;
  };
  return [
    `--url ${settings.ghesUrl ?? 'https://github.com'}/${owner.name}`,
    `--token ${token}`,
    labels.length > 0 && `--labels ${argument(labels.join(','))}`,
    settings.noDefaultLabels && '--no-default-labels',
    settings.disableAutoUpdate && '--disableupdate',
    settings.runnerGroup !== undefined && `--runnergroup ${argument(settings.runnerGroup)}`,
    settings.ephemeral && '--ephemeral',
  ]
    .filter(Boolean)
    .join(' ');
}
