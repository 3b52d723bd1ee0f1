import { verify } from '@octokit/webhooks-methods';
import type { RecordReason } from '../job-events/record.js';
import type { Refusal } from '../routing/route.js';

/** Fifty times a large `workflow_job` payload. */
const MAX_BODY_BYTES = 1024 * 1024;

/** What Lambda function URLs and both kinds of API Gateway have in common. */
export interface HttpRequest {
  headers?: Record<string, string | undefined> | null;
  body?: string | null;
  isBase64Encoded?: boolean;
}

export interface HttpResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
}

type RequestReason =
  | 'body-too-large'
  | 'bad-signature'
  | 'malformed'
  | 'ping'
  | 'other-event'
  | 'dispatched'
  | 'would-dispatch'
  | 'failed';

export interface Reply {
  statusCode: number;
  reason: RequestReason | Refusal['reason'] | RecordReason;
  message: string;
  job?: string;
}

export const reply = (statusCode: number, reason: Reply['reason'], message: string): Reply => ({
  statusCode,
  reason,
  message,
});

export function headerOf({ headers }: HttpRequest, name: string): string | undefined {
  for (const key in headers) if (key.toLowerCase() === name) return headers[key];
  return undefined;
}

/** Returns the payload only if GitHub signed it. Nothing is parsed before that. */
export async function openRequest(
  request: HttpRequest,
  readSecret: () => Promise<string>,
): Promise<{ payload: unknown } | Reply> {
  const encoding = request.isBase64Encoded ? 'base64' : 'utf8';
  const bytes = Buffer.byteLength(request.body ?? '', encoding);
  if (bytes > MAX_BODY_BYTES)
    return reply(413, 'body-too-large', `the body has ${bytes} bytes; the limit is ${MAX_BODY_BYTES}`);

  const signature = headerOf(request, 'x-hub-signature-256');
  if (!signature?.startsWith('sha256=')) return reply(401, 'bad-signature', 'there is no X-Hub-Signature-256 header');
  if (bytes === 0) return reply(400, 'malformed', 'the body is empty');
  const body = Buffer.from(request.body!, encoding).toString();
  if (!(await verify(await readSecret(), body, signature)))
    return reply(401, 'bad-signature', 'the signature does not match');

  try {
    return { payload: JSON.parse(body) };
  } catch {
    return reply(400, 'malformed', 'the body is not JSON; the content type of the webhook must be application/json');
  }
}
