import { statSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { describeFunction, downloadCode, type DeployedFunction } from '../../aws/lambda.js';
import type { AwsSession } from '../../aws/session.js';
import { MINUTE_MS, systemClock } from '../../runtime/clock.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed, tolerate } from '../../runtime/failure.js';
import { parseEnvText } from '../../settings/env-file.js';
import { decodeText, DEFAULTS_FILE, layer, readEnvFile } from '../../settings/environment.js';
import { findOverrides, type Override } from '../../settings/overrides.js';
import type { Environment } from '../../settings/parse.js';
import { UsageError, withFile } from '../exit.js';
import { MANIFEST } from '../manifest.js';
import { isSetting } from './names.js';

const LARGEST_ENV_FILE_BYTES = 2 ** 20;

export interface SourceOptions {
  function?: string;
  envFile?: string;
  profile?: string;
  region?: string;
}

export interface SettingsSource {
  description: string;
  environment: Environment;
  /** The names that were written for the control plane. A shell holds many others. */
  declared: string[];
  /** Why the settings may not be those in force. */
  caveats: { problem: string; fix: string }[];
  deployed?: DeployedFunction;
  /** The settings in a deployed function's zip that its environment overrides. */
  overrides?: Override[];
}

export function localSource(envFile: string | undefined, shell: Environment): SettingsSource {
  if (envFile === undefined) return { description: 'the environment', environment: shell, declared: [], caveats: [] };
  const file = readSettingsFile(envFile);
  const inherited = Object.keys(layer(shell)).filter((name) => isSetting(name) && !file[name]?.trim());
  return {
    description: envFile + (inherited.length > 0 ? `, and ${inherited.join(', ')} from the environment` : ''),
    environment: layer(shell, file),
    declared: Object.keys(file),
    caveats: [],
  };
}

function readSettingsFile(path: string): Environment {
  const file = withFile('read', path, () => {
    if (statSync(path).size > LARGEST_ENV_FILE_BYTES)
      throw new UsageError(`${path} is over 1 MiB: not a settings file`);
    return readEnvFile(path);
  });
  if (Object.keys(file).length === 0) throw new UsageError(`${path} holds no NAME=VALUE line`);
  return file;
}

/** As the function sees them: its environment, over the defaults in its zip. */
export async function deployedSource(name: string, session: AwsSession): Promise<SettingsSource> {
  const deadline = new Deadline(systemClock, MINUTE_MS);
  const deployed = await describeFunction(session, systemClock, name, deadline).catch(tolerate('not-found'));
  if (!deployed) {
    throw new UsageError(`there is no Lambda function ${name} in ${session.region}`, 'Check --region and --profile.');
  }
  const source = (defaults: Environment | undefined, ...caveats: SettingsSource['caveats']): SettingsSource => ({
    description: `function ${name}${defaults ? ` and its ${DEFAULTS_FILE}` : ''}`,
    environment: layer(defaults ?? {}, deployed.environment),
    declared: Object.keys({ ...defaults, ...deployed.environment }),
    caveats,
    deployed,
    overrides: findOverrides(defaults ?? {}, deployed.environment),
  });

  const wanted = ({ name: file }: { name: string }) => file === DEFAULTS_FILE || file === 'package.json';
  const files = await attempt(downloadCode(deployed, deadline).then((zip) => unzipSync(zip, { filter: wanted })));
  if (failed(files)) {
    return source(undefined, {
      problem: `could not read ${DEFAULTS_FILE} in the zip of ${name} (${files.message}), so any defaults in it are left out`,
      fix: 'Get lambda:GetFunction and access to S3, or pass all the settings with --env-file.',
    });
  }
  const defaults = files[DEFAULTS_FILE] && parseEnvText(decodeText(files[DEFAULTS_FILE]), DEFAULTS_FILE);
  if (files['package.json'] && decodeText(files['package.json']).includes(MANIFEST.name)) return source(defaults);
  return source(defaults, {
    problem: `${name} does not run this project's zip, so it may decide otherwise`,
    fix: 'Deploy the zip that "runnerctl package" writes.',
  });
}
