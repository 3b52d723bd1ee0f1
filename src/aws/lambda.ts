// What the command line asks of Lambda.
import {
  GetFunctionCommand,
  GetFunctionConfigurationCommand,
  GetFunctionUrlConfigCommand,
  InvokeCommand,
  LambdaClient,
  ListEventSourceMappingsCommand,
  ListFunctionsCommand,
  UpdateEventSourceMappingCommand,
  type FunctionConfiguration,
} from '@aws-sdk/client-lambda';
import { MINUTE_MS, systemClock } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { Failure, messageOf, tolerate } from '../runtime/failure.js';
import { retry, withTimeout, type RetryPolicy } from '../runtime/retry.js';
import { classify } from './call.js';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

export interface DeployedFunction {
  name: string;
  arn: string;
  /** The exported name, without its file. */
  handler: string;
  role: string | undefined;
  environment: Record<string, string>;
  /** Why `environment` is empty, if the caller may not decrypt it. */
  environmentError: string | undefined;
  /** Functions that run the same zip have the same hash. */
  codeHash: string | undefined;
  logGroup: string;
}

/** An event source mapping, which feeds a queue's messages to a function. */
export interface QueueMapping {
  id: string;
  queueArn: string;
  enabled: boolean;
  reportsItemFailures: boolean;
}

function toFunction(configuration: FunctionConfiguration): DeployedFunction {
  const { FunctionName: name = '', FunctionArn, Handler, Role, Environment, CodeSha256, LoggingConfig } = configuration;
  return {
    name,
    arn: FunctionArn ?? '',
    handler: Handler?.split('.').at(-1) ?? '',
    role: Role,
    environment: Environment?.Variables ?? {},
    environmentError: Environment?.Error && `cannot decrypt the environment of ${name}: ${Environment.Error.Message}`,
    codeHash: CodeSha256,
    logGroup: LoggingConfig?.LogGroup ?? `/aws/lambda/${name}`,
  };
}

/** Lists every function in the region, because Lambda cannot filter the list. */
export async function listFunctions(session: AwsSession): Promise<DeployedFunction[]> {
  const client = clientFor(session, LambdaClient);
  const configurations = await allPages(async (Marker) => {
    const page = await callAws('ListFunctions', (options) =>
      client.send(new ListFunctionsCommand({ Marker }), options),
    );
    return [page.Functions, page.NextMarker];
  });
  return configurations.map(toFunction);
}

export async function describeFunction(session: AwsSession, FunctionName: string): Promise<DeployedFunction> {
  const client = clientFor(session, LambdaClient);
  // A role may have either right. Read-only roles often leave out GetFunction, because it gives away the code.
  const whole = await getFunction(session, FunctionName).catch(tolerate('denied'));
  return toFunction(
    whole?.Configuration ??
      (await callAws('GetFunctionConfiguration', (options) =>
        client.send(new GetFunctionConfigurationCommand({ FunctionName }), options),
      )),
  );
}

const getFunction = (session: AwsSession, FunctionName: string) =>
  callAws('GetFunction', (options) =>
    clientFor(session, LambdaClient).send(new GetFunctionCommand({ FunctionName }), options),
  );

/** The link to the zip is signed, so no message may hold it. */
export async function downloadCode(session: AwsSession, functionName: string): Promise<Uint8Array> {
  const link = (await getFunction(session, functionName)).Code?.Location;
  if (!link) throw new Failure('denied', 'Lambda gave no link to the code');
  try {
    const response = await fetch(link, { signal: AbortSignal.timeout(MINUTE_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw new Failure('unavailable', `the download failed: ${messageOf(error)}`);
  }
}

/** Lambda ends every invocation within 15 minutes. */
const LONGEST_INVOCATION_MS = 16 * MINUTE_MS;
/** After any other failure the function may have run. */
const WHILE_THROTTLED: RetryPolicy = { attempts: 15, when: ({ kind }) => kind === 'rate-limited' };

/** Runs the function once, and gives what it returned, or else the message of what it threw. */
export function invokeFunction(
  session: AwsSession,
  FunctionName: string,
  event: unknown,
): Promise<{ result?: unknown; crash?: string }> {
  const deadline = new Deadline(systemClock, LONGEST_INVOCATION_MS);
  async function invoke(abortSignal: AbortSignal) {
    const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
    const { Payload, FunctionError } = await clientFor(session, LambdaClient).send(command, { abortSignal });
    const result = JSON.parse(Payload?.transformToString() || 'null') as { errorMessage?: string } | null;
    return FunctionError ? { crash: result?.errorMessage ?? FunctionError } : { result };
  }
  return retry(systemClock, deadline, WHILE_THROTTLED, () =>
    withTimeout('Invoke', deadline, invoke, Infinity).catch((error: unknown) => {
      throw classify('Invoke', error);
    }),
  );
}

export async function listQueueMappings(session: AwsSession, FunctionName: string): Promise<QueueMapping[]> {
  const client = clientFor(session, LambdaClient);
  const mappings = await allPages(async (Marker) => {
    const command = new ListEventSourceMappingsCommand({ FunctionName, Marker });
    const page = await callAws('ListEventSourceMappings', (options) => client.send(command, options));
    return [page.EventSourceMappings, page.NextMarker];
  });
  return mappings
    .filter(({ EventSourceArn }) => EventSourceArn?.split(':')[2] === 'sqs')
    .map(({ UUID, EventSourceArn, State, FunctionResponseTypes }) => ({
      id: UUID!,
      queueArn: EventSourceArn!,
      enabled: !['Disabled', 'Disabling', 'Deleting'].includes(State ?? ''),
      reportsItemFailures: FunctionResponseTypes?.includes('ReportBatchItemFailures') ?? false,
    }));
}

export async function functionUrl(session: AwsSession, FunctionName: string): Promise<string | undefined> {
  const config = await callAws('GetFunctionUrlConfig', (options) =>
    clientFor(session, LambdaClient).send(new GetFunctionUrlConfigCommand({ FunctionName }), options),
  ).catch(tolerate('not-found'));
  return config?.FunctionUrl;
}

/** Lambda takes up to a minute or so to start or stop polling. */
export async function setMappingEnabled(session: AwsSession, { id }: QueueMapping, Enabled: boolean): Promise<void> {
  await callAws('UpdateEventSourceMapping', (options) =>
    clientFor(session, LambdaClient).send(new UpdateEventSourceMappingCommand({ UUID: id, Enabled }), options),
  );
}
