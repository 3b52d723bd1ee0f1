// Reads CloudWatch's alarms, and who is told of them. Only the command line uses this.
import { CloudWatchClient, DescribeAlarmsCommand, type MetricAlarm } from '@aws-sdk/client-cloudwatch';
import { ListSubscriptionsByTopicCommand, SNSClient } from '@aws-sdk/client-sns';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

export interface Alarm {
  name: string;
  description: string | undefined;
  isFiring: boolean;
  /** When it came into its present state, and CloudWatch's account of why. */
  since: number | undefined;
  stateReason: string | undefined;
  /** The values of its metrics' dimensions, such as the name of a function or a queue. */
  watches: string[];
  /** The ARNs that it notifies when it fires. */
  actions: string[];
}

function toAlarm(alarm: MetricAlarm): Alarm {
  const metrics = [alarm, ...(alarm.Metrics ?? []).map(({ MetricStat }) => MetricStat?.Metric)];
  return {
    name: alarm.AlarmName!,
    description: alarm.AlarmDescription,
    isFiring: alarm.StateValue === 'ALARM',
    since: (alarm.StateTransitionedTimestamp ?? alarm.StateUpdatedTimestamp)?.getTime(),
    stateReason: alarm.StateReason,
    watches: metrics.flatMap((metric) => metric?.Dimensions ?? []).flatMap(({ Value }) => Value ?? []),
    actions: alarm.ActionsEnabled === false ? [] : (alarm.AlarmActions ?? []),
  };
}

export function listAlarms(session: AwsSession, AlarmNamePrefix: string): Promise<Alarm[]> {
  return allPages(async (NextToken) => {
    const command = new DescribeAlarmsCommand({ AlarmNamePrefix, NextToken, MaxRecords: 100 });
    const page = await callAws('DescribeAlarms', (options) =>
      clientFor(session, CloudWatchClient).send(command, options),
    );
    return [page.MetricAlarms?.map(toAlarm), page.NextToken];
  });
}

export const isTopic = (arn: string): boolean => arn.split(':')[2] === 'sns';

export async function countSubscribers(
  session: AwsSession,
  TopicArn: string,
): Promise<{ confirmed: number; pending: number }> {
  const arns = await allPages(async (NextToken) => {
    const command = new ListSubscriptionsByTopicCommand({ TopicArn, NextToken });
    const page = await callAws('ListSubscriptionsByTopic', (options) =>
      clientFor(session, SNSClient).send(command, options),
    );
    return [page.Subscriptions?.map(({ SubscriptionArn = '' }) => SubscriptionArn), page.NextToken];
  });
  // A subscription that is pending or deleted has a word in place of its ARN.
  return {
    confirmed: arns.filter((arn) => arn.startsWith('arn:')).length,
    pending: arns.filter((arn) => arn === 'PendingConfirmation').length,
  };
}
