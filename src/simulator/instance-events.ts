// EC2's events, as EventBridge delivers them: at least once and in any order, or, on a bad day, not at all.
import type { Ec2Event } from '../instance-events/event.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { Interval, TrueInstance } from './world/truth.js';
import type { World } from './world/world.js';

const DELIVERY_MS: Interval = [200, 2 * SECOND_MS];
const LATE_DELIVERY_MS: Interval = [0, 5 * MINUTE_MS];
const SHUTDOWN_MS = 30 * SECOND_MS;

/** The events share the rates of the webhooks' faults. */
export function sendInstanceEvents({ ec2, clock, faults, random }: World, receive: (event: Ec2Event) => void): void {
  function send(type: string, { id }: TrueInstance, detail: object): void {
    const event = {
      source: 'aws.ec2',
      'detail-type': type,
      time: toIsoTime(clock.now()),
      detail: { 'instance-id': id, ...detail },
    };
    if (faults.strikes('lostWebhook')) return;
    for (let copies = faults.strikes('duplicateWebhook') ? 2 : 1; copies > 0; copies--) {
      const delay = faults.strikes('lateWebhook') ? LATE_DELIVERY_MS : DELIVERY_MS;
      clock.after(random.between(...delay), () => receive(event));
    }
  }
  const sendState = (instance: TrueInstance, state: string) =>
    send('EC2 Instance State-change Notification', instance, { state });

  ec2.onWarning = (instance) =>
    send('EC2 Spot Instance Interruption Warning', instance, { 'instance-action': 'terminate' });
  ec2.onEnd = (instance) => {
    sendState(instance, 'shutting-down');
    clock.after(SHUTDOWN_MS, () => sendState(instance, 'terminated'));
  };
}
