// Streams the handlers' logs. Only the command line uses this.
import { CloudWatchLogsClient, FilterLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { callAws, clientFor, type AwsSession } from './session.js';

/** The lines of a period that contain `term`, which must have no quote mark or backslash. */
export async function* logLines(
  session: AwsSession,
  logGroupName: string,
  term: string,
  { from: startTime, to: endTime }: { from: number; to: number },
): AsyncGenerator<{ at: number; text: string }> {
  const client = clientFor(session, CloudWatchLogsClient);
  const input = { logGroupName, filterPattern: `"${term}"`, startTime, endTime };
  let nextToken: string | undefined;
  do {
    const command = new FilterLogEventsCommand({ ...input, nextToken });
    const page = await callAws('FilterLogEvents', (options) => client.send(command, options));
    for (const { timestamp = 0, message = '' } of page.events ?? []) yield { at: timestamp, text: message };
    nextToken = page.nextToken;
  } while (nextToken);
}
