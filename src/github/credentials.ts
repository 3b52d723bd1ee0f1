import { createPrivateKey, randomUUID, sign, type KeyObject } from 'node:crypto';
import type { ParameterPort } from '../fleet/ports.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { GitHubSettings } from '../settings/handlers.js';

export interface Credentials {
  appId: string;
  key: KeyObject;
  installationId: number | undefined;
}

export async function readCredentials(
  parameters: ParameterPort,
  settings: GitHubSettings,
  deadline: Deadline,
): Promise<Credentials[]> {
  const { appIdParameters, appKeyParameters, installationIdParameters = [] } = settings;
  const names = [...appIdParameters, ...appKeyParameters, ...installationIdParameters].filter(Boolean);
  const values = await parameters.read(names, deadline).catch((error: unknown) => {
    // Callers must not take this for GitHub's answer about a runner or a job.
    const isFinal = failed(error) && (error.kind === 'not-found' || error.kind === 'rejected');
    throw isFinal ? new Failure('denied', error.message) : error;
  });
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
