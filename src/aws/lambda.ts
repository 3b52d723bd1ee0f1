import { GetFunctionCommand, GetFunctionConfigurationCommand, LambdaClient } from '@aws-sdk/client-lambda';
import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { Failure, tolerate } from '../runtime/failure.js';
import { awsCaller } from './call.js';
import type { AwsSession } from './session.js';

export interface DeployedFunction {
  /** The name of the exported function, without the file name before it. */
  handler: string;
  role: string | undefined;
  environment: Record<string, string>;
  /** This URL is signed, so it must never be printed. */
  codeUrl: string | undefined;
}

export async function describeFunction(
  session: AwsSession,
  clock: Clock,
  FunctionName: string,
  deadline: Deadline,
): Promise<DeployedFunction> {
  const client = new LambdaClient({ ...session, maxAttempts: 1 });
  const call = awsCaller(clock);
  // Read-only roles often leave out GetFunction, because it gives access to the code.
  const withCode = await call('GetFunction', deadline, (options) =>
    client.send(new GetFunctionCommand({ FunctionName }), options),
  ).catch(tolerate('denied'));
  const { Handler, Role, Environment } =
    withCode?.Configuration ??
    (await call('GetFunctionConfiguration', deadline, (options) =>
      client.send(new GetFunctionConfigurationCommand({ FunctionName }), options),
    ));
  if (Environment?.Error) {
    throw new Failure('denied', `cannot decrypt the environment of ${FunctionName}: ${Environment.Error.Message}`);
  }
  return {
    handler: Handler?.split('.').at(-1) ?? '',
    role: Role,
    environment: Environment?.Variables ?? {},
    codeUrl: withCode?.Code?.Location,
  };
}

export async function downloadCode({ codeUrl }: DeployedFunction, deadline: Deadline): Promise<Uint8Array> {
  if (!codeUrl) throw new Failure('denied', 'Lambda gave no link to the code');
  const response = await fetch(codeUrl, { signal: AbortSignal.timeout(Math.ceil(deadline.remainingMs)) });
  if (!response.ok) throw new Failure('unavailable', `the download answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}
