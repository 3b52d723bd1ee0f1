import { describeLaunchTemplate, imageState } from '../../aws/launch-template.js';
import { attempt, failed } from '../../runtime/failure.js';
import { checkEach, inAMinute, only, type Examination } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, fail, skip, unasked } = findingsOf('launch');

/** Checks that each pool's launch template and image exist. */
export function checkLaunchTemplates({ aws, handlers, session }: Examination): Promise<Finding[]> {
  return checkEach(only(handlers, 'scaleUpHandler', 'adjustPool'), async ({ settings }) => {
    const { launchTemplate: name, amiParameter } = settings;
    const template = await attempt(describeLaunchTemplate(session, name));
    if (failed(template)) {
      return template.kind === 'not-found'
        ? [
            fail(
              `there is no launch template ${name}`,
              'Apply the Terraform module again, or correct LAUNCH_TEMPLATE_NAME.',
            ),
          ]
        : [unasked(`the launch template ${name}`, template, 'ec2:DescribeLaunchTemplateVersions')];
    }

    const stored = amiParameter ? await attempt(aws.parameters.read([amiParameter], inAMinute())) : undefined;
    if (failed(stored)) return [skip(`the image of ${name} is not known`, `Make ${amiParameter} readable.`)];
    const imageId = stored?.[0]?.trim() ?? template.imageId;
    const place = amiParameter ?? `the launch template ${name}`;
    if (!imageId) return [fail(`${place} names no image`, 'Put an AMI there, or set AMI_ID_SSM_PARAMETER_NAME.')];
    const fix = `Put an AMI that this account may launch in ${place}.`;
    // The value is not shown, because a mistaken parameter could hold a secret.
    if (!/^ami-[\da-f]+$/.test(imageId)) return [fail(`${place} does not hold an AMI id`, fix)];

    const state = await attempt(imageState(session, imageId));
    if (failed(state)) return [unasked(`the image ${imageId}`, state, 'ec2:DescribeImages')];
    return state === 'available'
      ? [ok(`the launch template ${name} and its image ${imageId} exist`)]
      : [fail(`the image ${imageId} in ${place} is ${state ?? 'missing'}`, fix)];
  });
}
