// The requests with which `runnerctl setup` creates an App and connects it to a deployment, and `doctor` checks that.
import { Octokit } from '@octokit/rest';
import * as v from 'valibot';
import { PAGE_SIZE, type Delivery } from '../fleet/ports.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import { Deadline } from '../runtime/deadline.js';
import { tolerate } from '../runtime/failure.js';
import { isTransient, retry, withTimeout } from '../runtime/retry.js';
import { SILENT_LOGGER } from '../runtime/runtime.js';
import type { Credentials } from './credentials.js';
import { apiUrl, parseResponse, type Endpoint } from './endpoint.js';
import { classify } from './errors.js';
import { signJwt } from './jwt.js';
import { deliveries } from './responses.js';

const appPage = v.pipe(v.string(), v.url(), v.regex(/^https?:/));
/** An enterprise has no `login`. */
const account = v.nullish(v.object({ login: v.optional(v.string()) }));
const app = v.object({ id: v.number(), name: v.string(), html_url: appPage, owner: account });
const createdApp = v.object({ ...app.entries, pem: v.string() });

export type App = v.InferOutput<typeof app>;
export type CreatedApp = v.InferOutput<typeof createdApp>;
export type AppSetupApi = ReturnType<typeof appSetupApi>;

export function appSetupApi(ghesUrl: string | undefined, clock: Clock) {
  const octokit = new Octokit({ baseUrl: apiUrl(ghesUrl), userAgent: 'runnerctl', log: SILENT_LOGGER });

  function send<T>(endpoint: Endpoint<T>, credentials?: Credentials): Promise<T> {
    const { route, parameters } = endpoint;
    const deadline = new Deadline(clock, MINUTE_MS);
    return retry(clock, deadline, { attempts: 3, when: isTransient }, async () => {
      const headers = credentials ? { authorization: `bearer ${signJwt(credentials, clock.now()).jwt}` } : {};
      const response = await withTimeout(route, deadline, (signal) =>
        octokit.request(route, { ...parameters, headers, request: { signal } }).catch((error: unknown) => {
          throw classify(route, error, clock.now());
        }),
      );
      return parseResponse(endpoint, response);
    });
  }

  return {
    /** GitHub gives the private key once, and only here. */
    convertManifest: (code: string): Promise<CreatedApp> =>
      send({ route: 'POST /app-manifests/{code}/conversions', parameters: { code }, schema: createdApp }),

    getApp: (credentials: Credentials): Promise<App> => send({ route: 'GET /app', schema: app }, credentials),

    /** Returns undefined for an App that has no webhook. */
    async webhookUrl(credentials: Credentials): Promise<string | undefined> {
      const endpoint = { route: 'GET /app/hook/config', schema: v.object({ url: v.optional(v.string()) }) };
      return (await send(endpoint, credentials).catch(tolerate('not-found')))?.url || undefined;
    },

    /** Newest first, whether they failed or not. */
    latestDeliveries: (credentials: Credentials): Promise<Delivery[]> =>
      send({ route: 'GET /app/hook/deliveries', parameters: { per_page: PAGE_SIZE }, schema: deliveries }, credentials),

    /** Where a delivery was sent, which may not be the App's address any more. */
    async deliveryUrl(credentials: Credentials, delivery_id: string): Promise<string | undefined> {
      const schema = v.object({ url: v.optional(v.string()) });
      return (
        await send(
          { route: 'GET /app/hook/deliveries/{delivery_id}', parameters: { delivery_id }, schema },
          credentials,
        )
      ).url;
    },

    async setWebhookSecret(credentials: Credentials, secret: string): Promise<void> {
      const parameters = { secret, content_type: 'json' };
      await send({ route: 'PATCH /app/hook/config', parameters, schema: v.object({}) }, credentials);
    },

    /** The first few of the organisations and users that have installed the App. */
    async installedOn(credentials: Credentials): Promise<string[]> {
      const endpoint = { route: 'GET /app/installations', schema: v.array(v.object({ account })) };
      return (await send(endpoint, credentials)).flatMap((installation) => installation.account?.login ?? []);
    },

    /** Returns undefined while the App is not installed on the organisation. */
    async installationId(credentials: Credentials, org: string): Promise<number | undefined> {
      const endpoint = {
        route: 'GET /orgs/{org}/installation',
        parameters: { org },
        schema: v.object({ id: v.number() }),
      };
      return (await send(endpoint, credentials).catch(tolerate('not-found')))?.id;
    },
  };
}
