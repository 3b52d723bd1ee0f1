// Who is calling the fake GitHub. Each function returns the caller, or `{ refusal }` with the answer to give.
import { verify } from 'node:crypto';

const refuse = (status, message) => ({ refusal: { status, body: { message } } });

function decode(part) {
  try {
    return JSON.parse(Buffer.from(part, 'base64url').toString());
  } catch {
    return undefined;
  }
}

export function authenticateApp(state, credential, now) {
  const [header = '', payload = '', signature = ''] = credential.split('.');
  const claims = decode(payload);
  const app = state.apps.find(({ id }) => String(id) === String(claims?.iss));
  const signed =
    app &&
    decode(header)?.alg === 'RS256' &&
    verify('sha256', Buffer.from(`${header}.${payload}`), app.publicKey, Buffer.from(signature, 'base64url'));
  if (!signed) return refuse(401, 'A JSON web token could not be decoded');
  const seconds = now / 1000;
  const current = claims.iat <= seconds && claims.exp > seconds && claims.exp <= seconds + 600;
  return current ? { app, claims } : refuse(401, 'The JSON web token is not valid at this time');
}

export function authenticateInstallation(state, credential, now) {
  // A user has a quota as an installation does, and sees no organisation.
  const user = state.classicTokens.get(credential);
  if (user) return { installation: user, permissions: {} };
  const token = state.tokens.get(credential);
  const installation = state.installations.find(({ id }) => id === token?.installationId);
  if (!installation || token.expiresAt <= now) return refuse(401, 'Bad credentials');
  if (installation.suspended_at) return refuse(403, 'This installation has been suspended');
  return { installation, permissions: token.permissions };
}
