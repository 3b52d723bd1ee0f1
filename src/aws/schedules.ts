// Finds the schedules that invoke a function, and turns them on and off. Only the command line uses this.
import {
  DescribeRuleCommand,
  DisableRuleCommand,
  EnableRuleCommand,
  EventBridgeClient,
  ListRuleNamesByTargetCommand,
  ListTargetsByRuleCommand,
} from '@aws-sdk/client-eventbridge';
import {
  GetScheduleCommand,
  ListSchedulesCommand,
  SchedulerClient,
  UpdateScheduleCommand,
  type UpdateScheduleInput,
} from '@aws-sdk/client-scheduler';
import { mapConcurrently } from '../runtime/collections.js';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

export interface Schedule {
  service: 'events' | 'scheduler';
  name: string;
  /** Only the Scheduler has groups. */
  group?: string;
  /** Such as `rate(1 minute)` or `cron(0 8 * * ? *)`. */
  expression: string;
  enabled: boolean;
  /** The JSON that the function receives, such as the size of a warm pool. */
  input: string | undefined;
}

/** Schedules are EventBridge rules, except that the incumbent's warm pool, and ours with a time zone, use the Scheduler. */
export async function listSchedules(session: AwsSession, functionArn: string): Promise<Schedule[]> {
  const rules = await scheduledRules(session, functionArn);
  return rules.length > 0 ? rules : schedulerSchedules(session, functionArn);
}

async function scheduledRules(session: AwsSession, TargetArn: string): Promise<Schedule[]> {
  const client = clientFor(session, EventBridgeClient);
  const names = await allPages(async (NextToken) => {
    const command = new ListRuleNamesByTargetCommand({ TargetArn, NextToken });
    const page = await callAws('ListRuleNamesByTarget', (options) => client.send(command, options));
    return [page.RuleNames, page.NextToken];
  });
  const schedules = await mapConcurrently(names, async (name): Promise<Schedule[]> => {
    const rule = await callAws('DescribeRule', (options) =>
      client.send(new DescribeRuleCommand({ Name: name }), options),
    );
    if (!rule.ScheduleExpression) return [];
    const { Targets = [] } = await callAws('ListTargetsByRule', (options) =>
      client.send(new ListTargetsByRuleCommand({ Rule: name }), options),
    );
    const input = Targets.find(({ Arn }) => Arn === TargetArn)?.Input;
    return [
      { service: 'events', name, expression: rule.ScheduleExpression, enabled: rule.State !== 'DISABLED', input },
    ];
  });
  return schedules.flat();
}

async function schedulerSchedules(session: AwsSession, functionArn: string): Promise<Schedule[]> {
  const client = clientFor(session, SchedulerClient);
  const all = await allPages(async (NextToken) => {
    const command = new ListSchedulesCommand({ NextToken });
    const page = await callAws('ListSchedules', (options) => client.send(command, options));
    return [page.Schedules, page.NextToken];
  });
  const ours = all.filter(({ Target }) => Target?.Arn === functionArn);
  return mapConcurrently(ours, async ({ Name, GroupName }) => {
    const { ScheduleExpression, State, Target } = await callAws('GetSchedule', (options) =>
      client.send(new GetScheduleCommand({ Name, GroupName }), options),
    );
    const enabled = State !== 'DISABLED';
    return {
      service: 'scheduler',
      name: Name!,
      group: GroupName,
      expression: ScheduleExpression!,
      enabled,
      input: Target?.Input,
    };
  });
}

export async function setScheduleEnabled(session: AwsSession, schedule: Schedule, enabled: boolean): Promise<void> {
  const { service, name: Name, group: GroupName } = schedule;
  if (service === 'events') {
    const client = clientFor(session, EventBridgeClient);
    await (enabled
      ? callAws('EnableRule', (options) => client.send(new EnableRuleCommand({ Name }), options))
      : callAws('DisableRule', (options) => client.send(new DisableRuleCommand({ Name }), options)));
    return;
  }
  // An update resets every field that it leaves out, so the whole schedule is sent back.
  const client = clientFor(session, SchedulerClient);
  const current = await callAws('GetSchedule', (options) =>
    client.send(new GetScheduleCommand({ Name, GroupName }), options),
  );
  const input = { ...current, Name, GroupName, State: enabled ? 'ENABLED' : 'DISABLED' } as UpdateScheduleInput;
  await callAws('UpdateSchedule', (options) => client.send(new UpdateScheduleCommand(input), options));
}
