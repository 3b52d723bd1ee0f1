import { statSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { downloadCode, type DeployedFunction } from '../../aws/lambda.js';
import type { AwsSession } from '../../aws/session.js';
import { attempt, failed, Failure, messageOf } from '../../runtime/failure.js';
import { parseEnvText } from '../../settings/env-file.js';
import { decodeText, DEFAULTS_FILE, layer, readEnvFile } from '../../settings/environment.js';
import { findOverrides, type Override } from '../../settings/overrides.js';
import type { Environment } from '../../settings/parse.js';
import { UsageError, withFile } from '../exit.js';
import { MANIFEST } from '../manifest.js';
import { isSetting } from './names.js';

const LARGEST_ENV_FILE_BYTES = 2 ** 20;

export interface SourceOptions {
  prefix?: string;
  function?: string;
  envFile?: string;
  profile?: string;
  region?: string;
}

/** Something that may make a command's answer wrong, and what to do about it. */
export interface Caveat {
  problem: string;
  fix: string;
}

/** Settings as text, from a deployed function, a file or the shell. */
export interface SettingsSource {
  description: string;
  environment: Environment;
  /** The names that were written for the control plane. A shell holds many others. */
  declared: string[];
  /** Why the settings may not be those in force. */
  caveats: Caveat[];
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

interface PackagedFiles {
  defaults: Environment | undefined;
  isOurZip: boolean;
}

async function readPackagedFiles(session: AwsSession, { name, arn }: DeployedFunction): Promise<PackagedFiles> {
  const zip = await downloadCode(session, arn || name);
  let files: Record<string, Uint8Array | undefined>;
  try {
    files = unzipSync(zip, { filter: (file) => file.name === DEFAULTS_FILE || file.name === 'package.json' });
  } catch (error) {
    throw new Failure('unavailable', `the download is not a zip: ${messageOf(error)}`);
  }
  const { [DEFAULTS_FILE]: defaults, 'package.json': manifest } = files;
  return {
    defaults: defaults && parseEnvText(decodeText(defaults), DEFAULTS_FILE),
    isOurZip: manifest !== undefined && decodeText(manifest).includes(MANIFEST.name),
  };
}

/**
 * Returns a reader of settings as a function sees them: its environment, over the defaults in its zip.
 * A zip that several functions share is downloaded once.
 */
export function deployedSourceReader(session: AwsSession): (deployed: DeployedFunction) => Promise<SettingsSource> {
  const zips = new Map<string, Promise<PackagedFiles | Failure>>();
  return async (deployed) => {
    if (deployed.environmentError) throw new Failure('denied', deployed.environmentError);
    const key = deployed.codeHash ?? deployed.name;
    if (!zips.has(key)) zips.set(key, attempt(readPackagedFiles(session, deployed)));
    const files = await zips.get(key)!;
    const defaults = failed(files) ? undefined : files.defaults;
    return {
      description: `function ${deployed.name}${defaults ? ` and its ${DEFAULTS_FILE}` : ''}`,
      environment: layer(defaults ?? {}, deployed.environment),
      declared: Object.keys({ ...defaults, ...deployed.environment }),
      caveats: caveatsAboutZip(deployed.name, files),
      deployed,
      overrides: findOverrides(defaults ?? {}, deployed.environment),
    };
  };
}

function caveatsAboutZip(name: string, files: PackagedFiles | Failure): Caveat[] {
  if (failed(files)) {
    const problem = `could not read ${DEFAULTS_FILE} in the zip of ${name} (${files.message}), so any defaults in it are left out`;
    return [{ problem, fix: 'Get lambda:GetFunction and access to S3, or pass all the settings with --env-file.' }];
  }
  if (files.isOurZip) return [];
  const problem = `${name} does not run this project's zip, so it may decide otherwise`;
  return [{ problem, fix: 'Deploy the zip that "runnerctl package" writes.' }];
}
