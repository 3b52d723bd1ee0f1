// Describes a launch template and its image for `runnerctl doctor`.
import { DescribeImagesCommand, DescribeLaunchTemplateVersionsCommand, EC2Client } from '@aws-sdk/client-ec2';
import { failed, Failure } from '../runtime/failure.js';
import { callAws, clientFor, type AwsSession } from './session.js';

export interface LaunchTemplate {
  imageId: string | undefined;
  /** The name of its instance profile. */
  instanceProfile: string | undefined;
}

/** Describes the default version, which is the one that is launched. */
export async function describeLaunchTemplate(session: AwsSession, name: string): Promise<LaunchTemplate> {
  const command = new DescribeLaunchTemplateVersionsCommand({
    LaunchTemplateName: name,
    Versions: ['$Default'],
    // A template may name an SSM parameter in place of an image.
    ResolveAlias: true,
  });
  const { LaunchTemplateVersions } = await callAws('DescribeLaunchTemplateVersions', (options) =>
    clientFor(session, EC2Client).send(command, options),
  );
  const data = LaunchTemplateVersions?.[0]?.LaunchTemplateData;
  if (!data) throw new Failure('not-found', `the launch template ${name} has no default version`);
  const profile = data.IamInstanceProfile;
  return { imageId: data.ImageId, instanceProfile: profile?.Name ?? profile?.Arn?.split('/').at(-1) };
}

/** Such as `available`. It is undefined if the image was deregistered, is not shared with this account, or is no image id. */
export async function imageState(session: AwsSession, imageId: string): Promise<string | undefined> {
  const command = new DescribeImagesCommand({ ImageIds: [imageId], IncludeDisabled: true });
  try {
    const { Images } = await callAws('DescribeImages', (options) =>
      clientFor(session, EC2Client).send(command, options),
    );
    return Images?.[0]?.State;
  } catch (error) {
    if (failed(error) && error.code?.startsWith('InvalidAMIID')) return undefined;
    throw error;
  }
}
