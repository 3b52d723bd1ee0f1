import { CreateTagsCommand, DescribeImagesCommand } from '@aws-sdk/client-ec2';
import { startServer } from '../../support/fake-server.js';
import { allows } from './iam.js';
import { requiredRights } from './required-rights.js';

export const awsHeaders = (entries) =>
  Object.fromEntries([...entries].filter(([name]) => /^(authorization|content-type|x-amz)/.test(name)));

/** moto fails a CreateImage that has tags for the snapshot. So those are taken out, and the image's are copied afterwards. */
async function createImage(moto, body, forward) {
  const form = new URLSearchParams(body);
  const [type] = [...form].find(([field, value]) => field.endsWith('.ResourceType') && value === 'snapshot');
  const others = [...form].filter(([field]) => !field.startsWith(type.replace('ResourceType', '')));
  const answer = await forward(new URLSearchParams(others).toString());
  const Filters = [{ Name: 'name', Values: [form.get('Name')] }];
  const [{ BlockDeviceMappings, Tags }] = (await moto.ec2.send(new DescribeImagesCommand({ Filters }))).Images;
  await moto.ec2.send(new CreateTagsCommand({ Resources: [BlockDeviceMappings[0].Ebs.SnapshotId], Tags }));
  return answer;
}

/**
 * Stands in front of moto, which checks no rights, and lets a call through only if the caller's policy allows it.
 * A caller's access key id is the name of its role. Refusals are in `violations`.
 */
export async function startIamGate(moto) {
  const allowed = [];

  const server = await startServer(async ({ url, headers }, body) => {
    const [, role, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(headers.authorization);
    const policy = await moto.rolePolicy(role, 'handler');
    const requests = await requiredRights({ service, target: headers['x-amz-target'], body }, moto.ec2);
    const missing = requests.find((request) => !allows(policy, request));
    if (missing) throw new Error(`${role} may not ${missing.action} on ${missing.resource}`);
    allowed.push(...requests.map(({ action }) => ({ role, action, body })));

    const forward = (text) =>
      fetch(moto.url + url, { method: 'POST', headers: awsHeaders(Object.entries(headers)), body: text });
    const answer = await (requests[0]?.action === 'ec2:CreateImage' ? createImage(moto, body, forward) : forward(body));
    return { status: answer.status, headers: awsHeaders(answer.headers), text: await answer.text() };
  });

  return { ...server, allowed };
}
