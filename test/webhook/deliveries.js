import { createHmac } from 'node:crypto';
import { WEBHOOK_SECRET } from '../control-plane/deploy.js';

export const payloadOf = (action, job = {}, repository = 'acme/api') => ({
  action,
  workflow_job: { id: 7, labels: ['self-hosted', 'x64'], ...job },
  repository: { full_name: repository, owner: { type: 'Organization' } },
  installation: { id: 42 },
});

/** As a function URL passes it on. */
export function deliveryOf(payload, { event = 'workflow_job', secret = WEBHOOK_SECRET } = {}) {
  const body = typeof payload === 'string' ? payload : JSON.stringify(payload);
  const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  const headers = { 'x-github-event': event, 'x-github-delivery': 'guid-1', 'x-hub-signature-256': signature };
  return { version: '2.0', rawPath: '/', headers, body, isBase64Encoded: false };
}

export const busEventOf = (detail) => ({ source: 'github', 'detail-type': 'workflow_job', detail });
