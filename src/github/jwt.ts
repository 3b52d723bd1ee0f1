import { randomUUID, sign } from 'node:crypto';
import { SECOND_MS } from '../runtime/clock.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { Credentials } from './credentials.js';

/** GitHub refuses a JWT that was issued in its future, so ours is backdated in case our clock is ahead. */
const CLOCK_DRIFT_SECONDS = 60;
/** This is the longest that GitHub allows. */
const LIFETIME_SECONDS = 600;

/** Signs the JWT with which an App identifies itself to GitHub. */
export function signJwt({ appId, key }: Credentials, now: number): { jwt: string; expiresAt: string } {
  const iat = Math.floor(now / SECOND_MS) - CLOCK_DRIFT_SECONDS;
  const exp = iat + LIFETIME_SECONDS;
  const iss = /^\d+$/.test(appId) ? Number(appId) : appId;
  // Without a unique id, two Lambdas could sign the same JWT in the same second, and GitHub would refuse one of them.
  const jti = randomUUID();
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const unsigned = `${encode({ alg: 'RS256', typ: 'JWT' })}.${encode({ iss, iat, exp, jti })}`;
  const signature = sign('sha256', Buffer.from(unsigned), key).toString('base64url');
  return { jwt: `${unsigned}.${signature}`, expiresAt: toIsoTime(exp * SECOND_MS) };
}
