// The services that only the command line calls: Lambda, EventBridge and its Scheduler, IAM, logs, alarms, and DynamoDB's tables.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { strToU8, zipSync } from 'fflate';
import { escapeXml } from './fake-aws-services.js';
import { createFaults, startServer } from './fake-server.js';

const ACCOUNT = '123456789012';
const FUNCTIONS_PER_PAGE = 4;
export const arnOf = (service, resource) => `arn:aws:${service}:eu-west-1:${ACCOUNT}:${resource}`;

const REST_ACTIONS = Object.entries({
  ListFunctions: /^\/2015-03-31\/functions\/?$/,
  GetFunction: /^\/2015-03-31\/functions\/([^/]+)$/,
  GetFunctionConfiguration: /^\/2015-03-31\/functions\/([^/]+)\/configuration$/,
  Invoke: /^\/2015-03-31\/functions\/([^/]+)\/invocations$/,
  GetFunctionUrlConfig: /^\/2021-10-31\/functions\/([^/]+)\/url$/,
  ListEventSourceMappings: /^\/2015-03-31\/event-source-mappings\/?$/,
  UpdateEventSourceMapping: /^\/2015-03-31\/event-source-mappings\/([^/]+)$/,
  ListSchedules: /^\/schedules$/,
  GetSchedule: /^\/schedules\/([^/]+)$/,
});

const NOT_FOUND = { code: 'ResourceNotFoundException', message: 'Not found', status: 404 };
const nameIn = (nameOrArn) => nameOrArn.split(':').at(-1);
const withFunction =
  (show) =>
  (account, { name }) => {
    const one = account.functions.find((candidate) => candidate.name === nameIn(name));
    return (one && show(one, account)) ?? NOT_FOUND;
  };
const withTable =
  (show) =>
  (account, { TableName }) =>
    account.tables.has(TableName) ? show(account.tables.get(TableName), TableName) : { ...NOT_FOUND, status: 400 };
const schedulesIn = (account, service) =>
  account.functions.flatMap((one) =>
    one.schedules
      .map((schedule, index) => ({ ...schedule, name: `${one.name}-${index}`, arn: one.arn }))
      .filter((schedule) => (schedule.service ?? 'events') === service),
  );
const scheduleNamed = (account, service, name) => schedulesIn(account, service).find((one) => one.name === name);
function setSchedule(account, name, fields) {
  const [, functionName, index] = /^(.*)-(\d+)$/.exec(name);
  const { schedules } = account.functionNamed(functionName);
  schedules[index] = { ...schedules[index], ...fields };
  return {};
}
const showSchedule = ({ expression, enabled = true, arn, input }) => ({
  ScheduleExpression: expression,
  State: enabled ? 'ENABLED' : 'DISABLED',
  Target: { Arn: arn, Input: input },
});

function zipOf({ files }) {
  const contents = { 'index.js': '', 'package.json': '{"name":"ec2-runner-control-plane"}', ...files };
  const entries = Object.entries(contents).map(([name, text]) => [name, strToU8(text)]);
  return zipSync(Object.fromEntries(entries), { mtime: new Date(2020, 0) });
}

const showFunction = (one) => ({
  FunctionName: one.name,
  FunctionArn: one.arn,
  Handler: `index.${one.handler}`,
  Role: one.role,
  CodeSha256: createHash('sha256').update(zipOf(one)).digest('base64'),
  Environment: one.environmentError ? { Error: { Message: one.environmentError } } : { Variables: one.variables },
});

const ACTIONS = {
  ListFunctions({ functions }, { Marker = 0 }) {
    const end = Number(Marker) + FUNCTIONS_PER_PAGE;
    const Functions = functions.slice(Number(Marker), end).map(showFunction);
    return { Functions, NextMarker: end < functions.length ? String(end) : undefined };
  },
  GetFunction: withFunction((one, { codeUrl }) => ({
    Configuration: showFunction(one),
    Code: { Location: `${codeUrl}/${one.name}?signature=secret` },
  })),
  GetFunctionConfiguration: withFunction(showFunction),
  Invoke: (account, { name, event }) =>
    account.run(name, event).catch(({ message }) => ({ errorMessage: message, functionError: 'Unhandled' })),
  GetFunctionUrlConfig: withFunction(({ url }) => url && { FunctionUrl: url }),
  ListEventSourceMappings: (account, { FunctionName }) =>
    withFunction(({ name, queues }) => ({
      EventSourceMappings: queues.map((queue) => ({
        UUID: `${name}/${queue.name}`,
        EventSourceArn: arnOf('sqs', queue.name),
        State: queue.enabled === false ? 'Disabled' : 'Enabled',
        FunctionResponseTypes: queue.reportsItemFailures === false ? [] : ['ReportBatchItemFailures'],
      })),
    }))(account, { name: FunctionName }),
  UpdateEventSourceMapping(account, { name: uuid, Enabled }) {
    const [functionName, queueName] = uuid.split('/');
    account.functionNamed(functionName).queues.find(({ name }) => name === queueName).enabled = Enabled;
    return {};
  },

  FilterLogEvents: ({ logs }, { logGroupName, filterPattern, startTime }) => ({
    events: logs.filter(
      ({ group, timestamp, message }) =>
        group === logGroupName && timestamp >= startTime && message.includes(JSON.parse(filterPattern)),
    ),
  }),

  /** It reads backwards from the end, and its token is the number of lines that are left. */
  GetLogEvents({ logs }, { logGroupName, logStreamName, limit, nextToken }) {
    const lines = logs.filter(({ group, stream }) => group === logGroupName && stream === logStreamName);
    if (lines.length === 0) return { ...NOT_FOUND, status: 400 };
    const end = Number(nextToken ?? lines.length);
    const start = Math.max(0, end - limit);
    return { events: lines.slice(start, end), nextBackwardToken: String(start) };
  },

  DescribeAlarms: ({ alarms }, { AlarmNamePrefix }) => ({
    MetricAlarms: alarms.filter(({ AlarmName }) => AlarmName.startsWith(AlarmNamePrefix)),
  }),
  ListSubscriptionsByTopic({ topics }, { TopicArn }) {
    if (!topics.has(TopicArn)) return { code: 'NotFound', message: 'Topic does not exist', status: 404 };
    const members = topics.get(TopicArn).map((arn) => `<member><SubscriptionArn>${arn}</SubscriptionArn></member>`);
    return { xml: `<Subscriptions>${members.join('')}</Subscriptions>` };
  },

  EnableRule: (account, { Name }) => setSchedule(account, Name, { enabled: true }),
  DisableRule: (account, { Name }) => setSchedule(account, Name, { enabled: false }),
  /** As in AWS, whatever an update leaves out is lost. */
  UpdateSchedule: (account, { name, State, ScheduleExpression, Target }) =>
    setSchedule(account, name, { enabled: State !== 'DISABLED', expression: ScheduleExpression, input: Target?.Input }),
  ListRuleNamesByTarget: (account, { TargetArn }) => ({
    RuleNames: schedulesIn(account, 'events').flatMap(({ arn, name }) => (arn === TargetArn ? name : [])),
  }),
  DescribeRule: (account, { Name }) => showSchedule(scheduleNamed(account, 'events', Name)),
  ListTargetsByRule: (account, { Rule }) => ({
    Targets: [showSchedule(scheduleNamed(account, 'events', Rule)).Target],
  }),
  ListSchedules: (account) => ({
    Schedules: schedulesIn(account, 'scheduler').map(({ name, arn }) => ({ Name: name, Target: { Arn: arn } })),
  }),
  GetSchedule: (account, { name }) => showSchedule(scheduleNamed(account, 'scheduler', name)),

  DescribeTable: withTable(({ keys }, name) => ({
    Table: {
      TableArn: arnOf('dynamodb', `table/${name}`),
      KeySchema: keys.map(([AttributeName], index) => ({ AttributeName, KeyType: index === 0 ? 'HASH' : 'RANGE' })),
      AttributeDefinitions: keys.map(([AttributeName, AttributeType]) => ({ AttributeName, AttributeType })),
    },
  })),
  // These tables hold nothing. A test that needs items uses dynalite.
  Query: withTable(() => ({ Items: [] })),
  BatchGetItem: (account, { RequestItems }) =>
    withTable(() => ({ Responses: {} }))(account, { TableName: Object.keys(RequestItems)[0] }),
  DescribeTimeToLive: withTable(({ ttl }) => ({
    TimeToLiveDescription: { TimeToLiveStatus: ttl ? 'ENABLED' : 'DISABLED', AttributeName: ttl },
  })),

  GetInstanceProfile(_, { InstanceProfileName: name }) {
    const role = `<Arn>arn:aws:iam::${ACCOUNT}:role/${name}</Arn>`;
    return { xml: `<InstanceProfile><Roles><member>${role}</member></Roles></InstanceProfile>` };
  },

  /** A role may do everything but the actions in its function's `lacks`. */
  SimulatePrincipalPolicy({ functions }, input) {
    const { lacks } = functions.find(({ role }) => role === input.PolicySourceArn);
    // IAM refuses only some mixtures of actions, and does not say which.
    if ('ActionNames.member.2' in input) return { code: 'InvalidInput', message: 'Invalid Input Actions', status: 400 };
    const action = input['ActionNames.member.1'];
    const decision = lacks.includes(action) ? 'implicitDeny' : 'allowed';
    const result = `<EvalActionName>${action}</EvalActionName><EvalDecision>${decision}</EvalDecision>`;
    return { xml: `<EvaluationResults><member>${result}</member></EvaluationResults>` };
  },
};

function readCall({ method, url: target, headers }, body) {
  const { pathname, searchParams } = new URL(target, 'http://fake');
  const jsonAction = headers['x-amz-target']?.split('.')[1];
  if (jsonAction) return { action: jsonAction, input: JSON.parse(body) };
  if (pathname === '/') {
    const input = Object.fromEntries(new URLSearchParams(body));
    return { action: input.Action, input, isQuery: true };
  }
  const [action, pattern] = REST_ACTIONS.find(([, candidate]) => candidate.test(pathname)) ?? [];
  const name = decodeURIComponent(pattern?.exec(pathname)[1] ?? '');
  if (action === 'Invoke') return { action, input: { name, event: JSON.parse(body) } };
  if (method === 'PUT') return { action: action?.replace(/^Get/, 'Update'), input: { ...JSON.parse(body), name } };
  return { action, input: { ...Object.fromEntries(searchParams), name } };
}

function render({ action, isQuery }, { code, message, status = 200, functionError, ...answer }) {
  if (isQuery) {
    const text = code
      ? `<ErrorResponse><Error><Code>${code}</Code><Message>${escapeXml(message)}</Message></Error></ErrorResponse>`
      : `<${action}Response><${action}Result>${answer.xml}</${action}Result></${action}Response>`;
    return { status, headers: { 'content-type': 'text/xml' }, text };
  }
  const headers = { 'content-type': 'application/json', ...(code && { 'x-amzn-errortype': code }) };
  if (functionError) headers['x-amz-function-error'] = functionError;
  return { status, headers, text: JSON.stringify(code ? { __type: code, message } : answer) };
}

/** Put `environment` beside that of `startFakeAws`, and await `close()`. A fault is a `refusal`. */
export async function startFakeAccount() {
  const faults = createFaults();
  const server = await startServer(async (request, body) => {
    const call = readCall(request, body);
    if (!ACTIONS[call.action]) throw new Error(`no such action: ${call.action}`);
    account.calls.push(call);
    return render(call, (await faults.take(call.action, call)) ?? (await ACTIONS[call.action](account, call.input)));
  });
  const downloads = createServer(({ url }, response) => {
    const name = url.split(/[/?]/)[1];
    account.calls.push({ action: 'download', input: { name } });
    if (account.refusesDownloads) response.writeHead(403).end();
    else response.end(zipOf(account.functions.find((one) => one.name === name)));
  });
  await once(downloads.listen(0, '127.0.0.1'), 'listening');

  const account = {
    codeUrl: `http://127.0.0.1:${downloads.address().port}`,
    refusesDownloads: false,
    functions: [],
    /** By name: `{ keys: [['pk', 'S'], ['sk', 'S']], ttl: 'expiresAt' }`. */
    tables: new Map(),
    /** Each is `{ group, stream, timestamp, message }`. */
    logs: [],
    /** As CloudWatch describes them. */
    alarms: [],
    /** By ARN, the ARNs of each topic's subscriptions. */
    topics: new Map(),
    /** A test that invokes a function sets this to `async (name, event) => result`. */
    run: undefined,
    calls: [],
    callsTo: (wanted) => account.calls.filter(({ action }) => action === wanted),
    fault: (...args) => faults.add(...args),

    /**
     * `fields` may hold `files` for its zip, a function `url`, `queues` (`{ name, enabled }`), `schedules`
     * (`{ expression, enabled, input, service }`), the IAM actions that its role `lacks`, and an `environmentError`.
     */
    addFunction(name, handler, variables, fields) {
      const identity = { arn: arnOf('lambda', `function:${name}`), role: `arn:aws:iam::${ACCOUNT}:role/${name}` };
      account.functions.push({
        name,
        handler,
        variables,
        ...identity,
        queues: [],
        schedules: [],
        lacks: [],
        ...fields,
      });
      return account.functions.at(-1);
    },
    functionNamed: (wanted) => account.functions.find(({ name }) => name === wanted),

    environment: Object.fromEntries(
      ['LAMBDA', 'EVENTBRIDGE', 'SCHEDULER', 'IAM', 'DYNAMODB', 'CLOUDWATCH_LOGS', 'CLOUDWATCH', 'SNS'].map((name) => [
        `AWS_ENDPOINT_URL_${name}`,
        server.url,
      ]),
    ),
    close() {
      downloads.close().closeAllConnections();
      return server.close();
    },
  };
  return account;
}
