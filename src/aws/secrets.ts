// Stores the GitHub App's secrets for `runnerctl setup`. The handlers can only read them.
import { DescribeParametersCommand, GetParametersCommand, PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { failed, Failure } from '../runtime/failure.js';
import { allPages, callAws, clientFor, type AwsSession } from './session.js';

export interface SecretStore {
  read(name: string): Promise<string | undefined>;
  readDescription(name: string): Promise<string | undefined>;
  /** Unless `overwrite` is set, a name that is taken is a `conflict`. */
  write(name: string, value: string, options: { description: string; overwrite: boolean }): Promise<void>;
}

/** It does not decrypt the parameter. */
export async function parameterExists(session: AwsSession, name: string): Promise<boolean> {
  const { Parameters = [] } = await callAws('GetParameters', (options) =>
    clientFor(session, SSMClient).send(new GetParametersCommand({ Names: [name], WithDecryption: false }), options),
  );
  return Parameters.length > 0;
}

export function ssmSecrets(session: AwsSession, kmsKeyId: string | undefined): SecretStore {
  const client = clientFor(session, SSMClient);

  async function read(name: string): Promise<string | undefined> {
    const command = new GetParametersCommand({ Names: [name], WithDecryption: true });
    const { Parameters } = await callAws('GetParameters', (options) => client.send(command, options));
    return Parameters?.[0]?.Value;
  }

  return {
    read,

    async readDescription(name) {
      const ParameterFilters = [{ Key: 'Name', Option: 'Equals', Values: [name] }];
      const [parameter] = await allPages(async (NextToken) => {
        const command = new DescribeParametersCommand({ ParameterFilters, NextToken });
        const page = await callAws('DescribeParameters', (options) => client.send(command, options));
        return [page.Parameters, page.NextToken];
      });
      return parameter?.Description;
    },

    async write(Name, Value, { description: Description, overwrite: Overwrite }) {
      const command = new PutParameterCommand({
        Name,
        Value,
        Description,
        Overwrite,
        Type: 'SecureString',
        KeyId: kmsKeyId,
      });
      try {
        await callAws('PutParameter', (options) => client.send(command, options));
      } catch (error) {
        if (!failed(error)) throw error;
        // If the answer to a write was lost, its retry finds the name taken by that very write.
        if (error.kind === 'conflict' && (await read(Name)) === Value) return;
        // A validation error can quote the value.
        const detail = error.kind === 'rejected' ? error.code : error.message;
        throw new Failure(error.kind, `could not store ${Name}: ${detail}`, error);
      }
    },
  };
}
