// Streams and searches the handlers' logs. Only the command line uses this.
import { CloudWatchLogsClient, FilterLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { callAws, clientFor, type AwsSession } from './session.js';

/** CloudWatch searches only a part of a large log for each page, so a search could otherwise go on for hours. */
const MAX_PAGES_PER_SEARCH = 50;

interface LogLine {
  at: number;
  text: string;
}

interface Period {
  from: number;
  to?: number;
}

async function* logPages(session: AwsSession, logGroupName: string, term: string, { from, to }: Period) {
  const client = clientFor(session, CloudWatchLogsClient);
  const input = { logGroupName, filterPattern: `"${term}"`, startTime: from, endTime: to };
  let nextToken: string | undefined;
  do {
    const command = new FilterLogEventsCommand({ ...input, nextToken });
    const page = await callAws('FilterLogEvents', (options) => client.send(command, options));
    nextToken = page.nextToken;
    const lines = (page.events ?? []).map(({ timestamp = 0, message = '' }) => ({ at: timestamp, text: message }));
    yield { lines, isLast: !nextToken };
  } while (nextToken);
}

/** The lines of a period that contain `term`, which must have no quote mark or backslash. */
export async function* logLines(
  session: AwsSession,
  logGroupName: string,
  term: string,
  period: Period,
): AsyncGenerator<LogLine> {
  for await (const { lines } of logPages(session, logGroupName, term, period)) yield* lines;
}

/** The same lines, for someone who is waiting for the answer. The search may stop before the end of the period. */
export async function searchLog(
  session: AwsSession,
  logGroupName: string,
  term: string,
  period: Period,
): Promise<{ lines: LogLine[]; isComplete: boolean }> {
  const pages: LogLine[][] = [];
  for await (const { lines, isLast } of logPages(session, logGroupName, term, period)) {
    pages.push(lines);
    if (!isLast && pages.length === MAX_PAGES_PER_SEARCH) return { lines: pages.flat(), isComplete: false };
  }
  return { lines: pages.flat(), isComplete: true };
}
