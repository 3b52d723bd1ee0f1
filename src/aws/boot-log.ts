// Reads what an instance logged while it booted. Only the instances that our module boots send such a log.
import { CloudWatchLogsClient, GetLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { tolerate } from '../runtime/failure.js';
import { callAws, clientFor, type AwsSession } from './session.js';

const LAST_LINES = 8;
/** CloudWatch may answer with an empty page before it reaches a stream's lines. */
const MAX_PAGES = 10;

export const bootLogOf = (environment: string, instanceId: string) => ({
  logGroupName: `/${environment}/instances`,
  logStreamName: `${instanceId}/boot.log`,
});

/** The last lines, oldest first, or none if the instance has sent no log. A job can write them, so they are untrusted. */
export async function readBootLog(
  session: AwsSession,
  environment: string,
  instanceId: string,
  count = LAST_LINES,
): Promise<string[]> {
  const lines: string[] = [];
  let nextToken: string | undefined;
  for (let pages = 0; pages < MAX_PAGES && lines.length < count; pages++) {
    const input = { ...bootLogOf(environment, instanceId), startFromHead: false, limit: count, nextToken };
    const page = await callAws('GetLogEvents', (options) =>
      clientFor(session, CloudWatchLogsClient).send(new GetLogEventsCommand(input), options),
    ).catch(tolerate('not-found'));
    lines.unshift(...(page?.events ?? []).map(({ message = '' }) => message.trimEnd()));
    // At the start of the stream, CloudWatch gives back the token that it was sent.
    if (!page?.nextBackwardToken || page.nextBackwardToken === nextToken) break;
    nextToken = page.nextBackwardToken;
  }
  return lines.slice(-count);
}
