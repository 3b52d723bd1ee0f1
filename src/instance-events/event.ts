import * as v from 'valibot';
import { parseIsoTime } from '../runtime/iso-time.js';

const WARNING = 'EC2 Spot Instance Interruption Warning';
const STATE_CHANGE = 'EC2 Instance State-change Notification';

/** An event from EventBridge's default bus. */
export interface Ec2Event {
  source?: string;
  'detail-type'?: string;
  time?: string;
  detail?: unknown;
}

export interface InstanceEvent {
  kind: 'warning' | 'ended';
  instanceId: string;
  at: number | undefined;
}

const detailSchema = v.object({
  'instance-id': v.pipe(v.string(), v.regex(/^i-[0-9a-f]{8,17}$/)),
  state: v.optional(v.string()),
});

export function parseInstanceEvent(event: Ec2Event): InstanceEvent | 'other-event' | 'malformed' {
  const type = event?.source === 'aws.ec2' ? event['detail-type'] : undefined;
  if (type !== WARNING && type !== STATE_CHANGE) return 'other-event';
  const detail = v.safeParse(detailSchema, event.detail);
  if (!detail.success) return 'malformed';

  const { 'instance-id': instanceId, state } = detail.output;
  const at = parseIsoTime(event.time);
  if (type === WARNING) return { kind: 'warning', instanceId, at };
  return state === 'shutting-down' || state === 'terminated' ? { kind: 'ended', instanceId, at } : 'other-event';
}
