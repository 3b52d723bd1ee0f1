import { configArgument } from '../fleet/config-argument.js';
import type { Owner } from '../fleet/owner.js';
import { TAG, type Tags } from '../fleet/tags.js';
import type { LaunchSettings } from '../settings/handlers.js';

const TAG_VALUE_LENGTH = 256;
/** A runner's labels are joined, and cut into pieces for these tags. */
const LABEL_TAGS = [TAG.runnerLabels, ...[2, 3, 4, 5].map((piece) => `${TAG.runnerLabels}:${piece}`)];

export function configArguments(settings: LaunchSettings, owner: Owner, token: string, labels: string[]): string {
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
    settings.disableAutoUpdate && '--disableupdate',
    owner.type === 'Org' && `--runnergroup ${argument(settings.runnerGroup)}`,
    settings.ephemeral && '--ephemeral',
  ]
    .filter(Boolean)
    .join(' ');
}

export function jitRunnerTags(runnerId: number, labels: string[]): Tags {
  const tags: Tags = { [TAG.runnerId]: String(runnerId) };
  const joined = labels.join(',');
  for (const [index, key] of LABEL_TAGS.entries()) {
    const piece = joined.slice(index * TAG_VALUE_LENGTH, (index + 1) * TAG_VALUE_LENGTH);
    if (piece) tags[key] = piece;
  }
  return tags;
}

/** The labels of an instance's runner. Undefined if they were not recorded, or may not all have fitted. */
export function recordedLabels(tags: Tags): string[] | undefined {
  const joined = LABEL_TAGS.map((key) => tags[key] ?? '').join('');
  return joined && joined.length < LABEL_TAGS.length * TAG_VALUE_LENGTH ? joined.split(',') : undefined;
}
