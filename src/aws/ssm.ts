import {
  DeleteParameterCommand,
  GetParameterHistoryCommand,
  GetParametersByPathCommand,
  GetParametersCommand,
  PutParameterCommand,
  type SSMClient,
} from '@aws-sdk/client-ssm';
import type { ParameterPort } from '../fleet/ports.js';
import type { Clock } from '../runtime/clock.js';
import { chunk } from '../runtime/collections.js';
import { failed, Failure } from '../runtime/failure.js';
import { tokenBucket } from '../runtime/pacer.js';
import { awsCaller } from './call.js';
import { tagList } from './launch-request.js';

const MAX_NAMES_PER_CALL = 10;
const MAX_VERSIONS_PER_CALL = 50;
const ADVANCED_TIER_BYTES = 4000;

const expirationPolicy = (expiresAt: number) =>
  JSON.stringify([
    { Type: 'Expiration', Version: '1.0', Attributes: { Timestamp: new Date(expiresAt).toISOString() } },
  ]);

/** With `secretTtlMs`, SSM deletes each secret by itself that long after it was written. */
export function ssmParameters(
  client: SSMClient,
  clock: Clock,
  writesPerSecond: number,
  secretTtlMs?: number,
): ParameterPort {
  const call = awsCaller(clock);
  const pace = tokenBucket(clock, writesPerSecond);

  return {
    async read(names, deadline) {
      const responses = await Promise.all(
        chunk([...new Set(names)], MAX_NAMES_PER_CALL).map((Names) => {
          const command = new GetParametersCommand({ Names, WithDecryption: true });
          return call('GetParameters', deadline, (options) => client.send(command, options));
        }),
      );
      const values = new Map<string, string | undefined>();
      for (const { Name, ARN, Selector = '', Value } of responses.flatMap((response) => response.Parameters ?? [])) {
        values.set(`${Name}${Selector}`, Value).set(`${ARN}${Selector}`, Value);
      }
      const missing = names.filter((name) => values.get(name) === undefined);
      if (missing.length > 0) throw new Failure('not-found', `no such SSM parameter: ${missing.join(', ')}`);
      return names.map((name) => values.get(name)!);
    },

    async history(Name, deadline) {
      const versions = [];
      let NextToken: string | undefined;
      do {
        const command = new GetParameterHistoryCommand({ Name, NextToken, MaxResults: MAX_VERSIONS_PER_CALL });
        const page = await call('GetParameterHistory', deadline, (options) => client.send(command, options));
        versions.push(...(page.Parameters ?? []));
        NextToken = page.NextToken;
      } while (NextToken);
      return versions
        .sort((a, b) => a.Version! - b.Version!)
        .map(({ Value = '', LastModifiedDate }) => ({ value: Value, modifiedAt: LastModifiedDate!.getTime() }));
    },

    async createSecret(Name, Value, tags, deadline) {
      // Only the Advanced tier takes policies.
      const isAdvanced = secretTtlMs !== undefined || Buffer.byteLength(Value) >= ADVANCED_TIER_BYTES;
      // The command is built when its turn comes, so that waiting does not shorten the secret's life.
      const command = () =>
        new PutParameterCommand({
          Name,
          Value,
          Type: 'SecureString',
          Tier: isAdvanced ? 'Advanced' : 'Standard',
          Tags: tagList(tags),
          Policies: secretTtlMs === undefined ? undefined : expirationPolicy(clock.now() + secretTtlMs),
        });
      await call('PutParameter', deadline, (options) => client.send(command(), options), pace).catch(
        (error: unknown) => {
          // A validation error can quote the secret, so its message is replaced.
          if (!failed(error) || error.kind !== 'rejected') throw error;
          throw new Failure('rejected', `PutParameter: ${error.code} for ${Name} (${Value.length} characters)`, error);
        },
      );
    },

    async write(Name, Value, deadline) {
      const command = new PutParameterCommand({ Name, Value, Type: 'String', Overwrite: true });
      await call('PutParameter', deadline, (options) => client.send(command, options), pace);
    },

    async list(Path, NextToken, deadline) {
      const command = new GetParametersByPathCommand({ Path, NextToken, MaxResults: MAX_NAMES_PER_CALL });
      const page = await call('GetParametersByPath', deadline, (options) => client.send(command, options));
      const items = (page.Parameters ?? []).map(({ Name, LastModifiedDate }) => ({
        name: Name!,
        modifiedAt: LastModifiedDate?.getTime() ?? clock.now(),
      }));
      return { items, next: page.NextToken || undefined };
    },

    async delete(Name, deadline) {
      const command = new DeleteParameterCommand({ Name });
      await call('DeleteParameter', deadline, (options) => client.send(command, options), pace);
    },
  };
}
