import { createPrivateKey, type KeyObject } from 'node:crypto';
import * as v from 'valibot';
import type { ParameterPort } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import type { GitHubSettings } from '../settings/handlers.js';
import { json, sparse } from '../settings/values.js';

export interface Credentials {
  appId: string;
  key: KeyObject;
  installationId: number | undefined;
}

const parameterName = v.pipe(v.string(), v.trim(), v.nonEmpty());
const appManifest = json(
  v.array(
    sparse(
      v.object({
        idParamName: parameterName,
        keyParamName: parameterName,
        installationIdParamName: v.optional(parameterName),
      }),
    ),
  ),
);

/** Reports a missing parameter as `denied`, because callers would take `not-found` to mean that a runner or job is gone. */
function readParameters(parameters: ParameterPort, names: string[], deadline: Deadline): Promise<string[]> {
  return parameters.read(names, deadline).catch((error: unknown) => {
    const isPermanent = failed(error) && (error.kind === 'not-found' || error.kind === 'rejected');
    throw isPermanent ? new Failure('denied', error.message) : error;
  });
}

/** Returns the settings with the manifest's Apps listed after those that the variables name. */
export async function withManifestApps<Settings extends GitHubSettings>(
  parameters: ParameterPort,
  settings: Settings,
  deadline: Deadline,
): Promise<Settings> {
  const { appManifestParameter, appIdParameters, appKeyParameters, installationIdParameters } = settings;
  if (!appManifestParameter) return settings;
  const [text] = await readParameters(parameters, [appManifestParameter], deadline);
  const manifest = v.safeParse(appManifest, text);
  if (!manifest.success) {
    // The message leaves the value out, because a mistaken name could lead to a secret.
    const expected = 'a JSON array of objects with idParamName and keyParamName';
    throw new Failure('denied', `${appManifestParameter} does not hold an App manifest: expected ${expected}`);
  }
  const apps = manifest.output;
  return {
    ...settings,
    appManifestParameter: undefined,
    appIdParameters: [...appIdParameters, ...apps.map((app) => app.idParamName)],
    appKeyParameters: [...appKeyParameters, ...apps.map((app) => app.keyParamName)],
    installationIdParameters: [
      ...appIdParameters.map((_, index) => installationIdParameters?.[index] ?? ''),
      ...apps.map((app) => app.installationIdParamName ?? ''),
    ],
  };
}

/** Reads each App's id, private key and optional installation id from SSM. */
export async function readCredentials(
  parameters: ParameterPort,
  settings: GitHubSettings,
  deadline: Deadline,
): Promise<Credentials[]> {
  const allApps = await withManifestApps(parameters, settings, deadline);
  const { appIdParameters, appKeyParameters, installationIdParameters = [] } = allApps;
  const names = [...appIdParameters, ...appKeyParameters, ...installationIdParameters].filter(Boolean);
  const values = await readParameters(parameters, names, deadline);
  const valueOf = (name = '') => values[names.indexOf(name)]?.trim() ?? '';

  return appIdParameters.map((idParameter, index) => {
    const appId = valueOf(idParameter);
    if (!/^[\w.]{1,40}$/.test(appId)) throw new Failure('denied', `${idParameter} does not hold an App id`);
    const keyParameter = appKeyParameters[index]!;
    const installationId = Number(valueOf(installationIdParameters[index])) || undefined;
    return { appId, key: parseKey(keyParameter, valueOf(keyParameter)), installationId };
  });
}

export async function readToken(parameters: ParameterPort, parameter: string, deadline: Deadline): Promise<string> {
  const [value = ''] = await readParameters(parameters, [parameter], deadline);
  // `fetch` quotes a header that it cannot send, and its message would reach the log.
  if (!/^[\w.-]+$/.test(value.trim())) throw new Failure('denied', `${parameter} does not hold a token`);
  return value.trim();
}

export function parseKey(parameter: string, value: string): KeyObject {
  const pem = value.startsWith('-----') ? value : Buffer.from(value, 'base64').toString();
  try {
    const key = createPrivateKey(pem.replaceAll('\\n', '\n'));
    if (key.asymmetricKeyType === 'rsa') return key;
  } catch {
    // OpenSSL's message does not say what is wrong, so the error below replaces it.
  }
  throw new Failure('denied', `${parameter} does not hold a base64-encoded PEM private key (RSA)`);
}
