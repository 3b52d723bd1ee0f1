import type { Owner } from '../fleet/owner.js';
import { TAG, type Tags } from '../fleet/tags.js';
import type { LaunchSettings } from '../settings/handlers.js';

const TAG_VALUE_LENGTH = 256;
const MOST_LABEL_TAGS = 5;

/** The Windows start script evaluates the arguments as PowerShell. Linux's keeps the quotes, so only where needed. */
const quoted = (text: string) =>
  /^(?![@#])[\p{L}\p{N}_,./:+=%@#~^-]+$/u.test(text) ? text : `'${text.replace(/['‘’‚‛]/g, '$&$&')}'`;

export function configArguments(settings: LaunchSettings, owner: Owner, token: string, labels: string[]): string {
  return [
    `--url ${settings.ghesUrl ?? 'https://github.com'}/${owner.name}`,
    `--token ${token}`,
    labels.length > 0 && `--labels ${quoted(labels.join(','))}`,
    settings.disableAutoUpdate && '--disableupdate',
    owner.type === 'Org' && `--runnergroup ${quoted(settings.runnerGroup)}`,
    settings.ephemeral && '--ephemeral',
  ]
    .filter(Boolean)
    .join(' ');
}

export function jitRunnerTags(runnerId: number, labels: string[]): Tags {
  const tags: Tags = { [TAG.runnerId]: String(runnerId) };
  const joined = labels.join(',');
  for (let piece = 0; piece < MOST_LABEL_TAGS && piece * TAG_VALUE_LENGTH < joined.length; piece++) {
    const key = piece === 0 ? TAG.runnerLabels : `${TAG.runnerLabels}:${piece + 1}`;
    tags[key] = joined.slice(piece * TAG_VALUE_LENGTH, (piece + 1) * TAG_VALUE_LENGTH);
  }
  return tags;
}
