import { createPrivateKey, randomUUID, sign, type KeyObject } from 'node:crypto';
import * as v from 'valibot';
import type { ParameterPort } from '../fleet/ports.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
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

/** Reports a missing parameter as `denied`, because callers take `not-found` for GitHub's answer about a runner or a job. */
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

function parseKey(parameter: string, value: string): KeyObject {
  const pem = value.startsWith('-----') ? value : Buffer.from(value, 'base64').toString();
  try {
    const key = createPrivateKey(pem.replaceAll('\\n', '\n'));
    if (key.asymmetricKeyType === 'rsa') return key;
  } catch {
    // The parser's own message helps nobody.
  }
  throw new Failure('denied', `${parameter} does not hold a base64-encoded PEM private key (RSA)`);
}

/** Has a `jti`, without which two Lambdas in the same second would sign the same JWT and GitHub refuse one. */
export function signJwt({ appId, key }: Credentials, now: number): { jwt: string; expiresAt: string } {
  const iat = Math.floor(now / SECOND_MS) - 60;
  const exp = iat + 600;
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const iss = /^\d+$/.test(appId) ? Number(appId) : appId;
  const unsigned = `${encode({ alg: 'RS256', typ: 'JWT' })}.${encode({ iss, iat, exp, jti: randomUUID() })}`;
  const signature = sign('sha256', Buffer.from(unsigned), key).toString('base64url');
  return { jwt: `${unsigned}.${signature}`, expiresAt: toIsoTime(exp * SECOND_MS) };
}
