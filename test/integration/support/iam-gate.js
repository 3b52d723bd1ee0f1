import { startServer } from '../../support/fake-server.js';
import { allows } from './iam.js';
import { requiredRights } from './required-rights.js';

export const awsHeaders = (entries) =>
  Object.fromEntries([...entries].filter(([name]) => /^(authorization|content-type|x-amz)/.test(name)));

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

    const answer = await fetch(moto.url + url, { method: 'POST', headers: awsHeaders(Object.entries(headers)), body });
    return { status: answer.status, headers: awsHeaders(answer.headers), text: await answer.text() };
  });

  return { ...server, allowed };
}
