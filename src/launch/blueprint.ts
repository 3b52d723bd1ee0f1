import { createHash } from 'node:crypto';
import type { Services } from '../fleet/ports.js';
import { decodeCheck } from '../runner-release/stored-release.js';
import type { Deadline } from '../runtime/deadline.js';
import type { MachineSettings } from '../settings/handlers.js';

/** What an instance would be launched from now. */
export interface Blueprint {
  /** It differs whenever an instance would: in its image, template version, release, types or subnets. */
  stamp: string;
  imageId?: string;
  /** The runner's version. */
  release?: string;
  diskGb?: number;
}

export async function readBlueprint(
  { instances, parameters }: Services<'instances' | 'parameters'>,
  settings: MachineSettings,
  deadline: Deadline,
): Promise<Blueprint> {
  const read = async (name: string | undefined) => (name ? (await parameters.read([name], deadline))[0] : undefined);
  const [template, namedImage, storedRelease] = await Promise.all([
    instances.describeTemplate(settings.launchTemplate, deadline),
    read(settings.amiParameter),
    read(settings.releaseParameter),
  ]);
  const placement = JSON.stringify([settings.instanceTypes.toSorted(), settings.subnetIds.toSorted()]);
  const imageId = namedImage ?? template.imageId;
  // Only the version, because the rest of the parameter is rewritten every hour.
  const release = decodeCheck(storedRelease)?.version;
  const parts = [imageId, template.version, release, createHash('sha1').update(placement).digest('hex').slice(0, 8)];
  return { stamp: parts.map((part) => part ?? 'none').join('/'), imageId, release, diskGb: template.diskGb };
}
