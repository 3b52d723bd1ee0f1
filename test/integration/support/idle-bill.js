// What AWS bills in a month for a deployment that gets no job: its plan's resources, and an hour of its schedules.
import { metricsIn, startPlanned } from './planned-functions.js';

const HOURS = 730;
const GB = 2 ** 30;

/** In dollars, for us-east-1 in December 2026, before any free tier. */
const PRICE = {
  dashboard: 3,
  alarmMetric: 0.1,
  /** A metric is billed for the share of the month's hours in which it has a value. */
  metric: 0.3,
  lambdaRequest: 0.2e-6,
  armGbSecond: 0.0000133334,
  logGbWritten: 0.5,
  logGbKept: 0.03,
  sqsRequest: 0.4e-6,
  tableRead: 0.125e-6,
  tableWrite: 0.625e-6,
  kmsRequest: 3e-6,
  advancedParameter: 0.05,
};

/** These cost nothing while idle, or only through the use that is counted below. A new type must be priced or added here. */
const FREE =
  /^aws_(iam_|cloudwatch_event_|cloudwatch_log_group|sns_|sqs_queue|lambda_|vpc_security|security_group|launch_template|dynamodb_table|ssm_parameter)/;
const PRICED = ['aws_cloudwatch_dashboard', 'aws_cloudwatch_metric_alarm'];
export const isAccountedFor = (type) => FREE.test(type) || PRICED.includes(type);

// What only AWS could measure is assumed.
const REPOSITORIES = 20;
const SECONDS = { run: 0.05, coldStart: 1, awsCall: 0.05, gitHubCall: 0.3 };
/** The scan reads this many repositories side by side. Every other call is taken to wait for the one before it. */
const REPOSITORIES_AT_ONCE = 10;
/** Lambda's own three lines, and what CloudWatch adds to each line. */
const LOG_BYTES = { run: 350, line: 26 };
/** A mapping with a maximum concurrency keeps five long polls of 20 s open. */
const POLLS_AN_HOUR = 5 * 180;
/** DynamoDB asks KMS for the table's key again after five minutes, for each caller. */
const TABLE_KEYS_AN_HOUR = 12;

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

function minutesOf(expression) {
  const [, count, unit] = /^rate\((\d+) (minute|hour)s?\)$/.exec(expression);
  return count * (unit === 'hour' ? 60 : 1);
}

/** Gives each scheduled function with its runs in an hour that starts cold, and the hours a month in which it runs. */
async function runForAnHour(resources) {
  const { github, clock, functions, invoke } = await startPlanned(resources);
  while (github.repositories.length < REPOSITORIES) github.addRepository(`acme/r${github.repositories.length}`);
  const scheduled = resources('aws_cloudwatch_event_rule')
    .filter((rule) => rule.schedule_expression)
    .map(({ name, schedule_expression }) => {
      const minutes = minutesOf(schedule_expression);
      return {
        ...functions.get(name.replace(/-\d+$/, '')),
        minutes,
        hours: HOURS * Math.min(1, 60 / minutes),
        runs: [],
      };
    });
  for (let minute = 0; minute < 60; minute++, clock.advance(60_000)) {
    for (const one of scheduled) if (minute % one.minutes === 0) one.runs.push(await invoke(one.function_name));
  }
  return scheduled;
}

function secondsOf({ aws, table, gitHub }) {
  const gitHubWaits = sum(gitHub, ({ route }) => (route.startsWith('GET /repos/') ? 1 / REPOSITORIES_AT_ONCE : 1));
  return SECONDS.run + (aws.length + table.length) * SECONDS.awsCall + gitHubWaits * SECONDS.gitHubCall;
}

/** An idle deployment's items are small, so each costs one unit. */
function priceOfTableCall({ action, input }) {
  if (action === 'BatchGet') return sum(Object.values(input.RequestItems), ({ Keys }) => Keys.length) * PRICE.tableRead;
  return ['Get', 'Query'].includes(action) ? PRICE.tableRead : PRICE.tableWrite;
}

/** Dollars by line of the bill. `secrets` are the names of the encrypted parameters. */
export async function idleBill(resources, secrets) {
  const scheduled = await runForAnHour(resources);
  const byHour = (priceOf) => sum(scheduled, (one) => one.hours * priceOf(one));
  const byRun = (priceOf) => byHour(({ runs }) => sum(runs, priceOf));

  const metricHours = new Map();
  for (const { runs, hours } of scheduled) {
    for (const key of metricsIn(runs.map(({ log }) => log).join('')).keys())
      metricHours.set(key, Math.max(hours, metricHours.get(key) ?? 0));
  }
  const monthsKept = Math.max(...resources('aws_cloudwatch_log_group').map((one) => one.retention_in_days)) / 30;
  const logBytes = ({ log }) => LOG_BYTES.run + Buffer.byteLength(log) + log.split('\n').length * LOG_BYTES.line;
  const decrypted = ({ aws }) => aws.flatMap(({ input }) => input.Names ?? []).filter((name) => secrets.includes(name));
  const usesTable = ({ runs }) => runs.some(({ table }) => table.length > 0);
  const metricsOf = (alarm) => alarm.metric_query?.filter(({ metric }) => metric.length > 0).length || 1;
  const large = resources('aws_ssm_parameter').filter(({ insecure_value }) => insecure_value.length > 4096);

  return {
    Dashboard: resources('aws_cloudwatch_dashboard').length * PRICE.dashboard,
    Alarms: sum(resources('aws_cloudwatch_metric_alarm'), metricsOf) * PRICE.alarmMetric,
    Metrics: sum([...metricHours.values()], (hours) => hours / HOURS) * PRICE.metric,
    'Polling the queues':
      resources('aws_lambda_event_source_mapping').length * POLLS_AN_HOUR * HOURS * PRICE.sqsRequest,
    Lambda: byHour(
      ({ runs, memory_size }) =>
        runs.length * PRICE.lambdaRequest +
        (SECONDS.coldStart + sum(runs, secondsOf)) * (memory_size / 1024) * PRICE.armGbSecond,
    ),
    Logs: (byRun(logBytes) / GB) * (PRICE.logGbWritten + monthsKept * PRICE.logGbKept),
    'The table, KMS and SSM':
      byRun((run) => sum(run.table, priceOfTableCall) + decrypted(run).length * PRICE.kmsRequest) +
      byHour((one) => (usesTable(one) ? TABLE_KEYS_AN_HOUR * PRICE.kmsRequest : 0)) +
      large.length * PRICE.advancedParameter,
  };
}
