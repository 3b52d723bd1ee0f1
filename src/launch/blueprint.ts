import { createHash } from 'node:crypto';
import type { Services } from '../fleet/ports.js';
import { decodeCheck } from '../runner-release/stored-release.js';
import type { Deadline } from '../runtime/deadline.js';
import type { LaunchSettings } from '../settings/handlers.js';

/** What an instance would be launched from now. */
export interface Blueprint {
  /** It differs whenever an instance would: in its image, template version, release, types or subnets. */
  stamp: string;
  diskGb?: number;
}

export async function readBlueprint(
  { instances, parameters }: Services<'instances' | 'parameters'>,
  settings: LaunchSettings,
  deadline: Deadline,
): Promise<Blueprint> {
  const read = async (name: string | undefined) => (name ? (await parameters.read([name], deadline))[0] : undefined);
  const [template, imageId, release] = await Promise.all([
    instances.describeTemplate(settings.launchTemplate, deadline),
    read(settings.amiParameter),
    read(settings.releaseParameter),
  ]);
  const placement = JSON.stringify([settings.instanceTypes.toSorted(), settings.subnetIds.toSorted()]);
  const parts = [
    imageId ?? template.imageId,
    template.version,
    // Only the version, because the rest of the parameter is rewritten every hour.
    decodeCheck(release)?.version,
    createHash('sha1').update(placement).digest('hex').slice(0, 8),
  ];
  return { stamp: parts.map((part) => part ?? 'none').join('/'), diskGb: template.diskGb };
}
