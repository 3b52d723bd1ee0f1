// The browser's part of the manifest flow: a server on loopback sends the user to GitHub, and takes GitHub's code back.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { finished } from 'node:stream/promises';
import type { CreatedApp } from '../../github/app-setup.js';
import { attempt, failed, messageOf, type Failure } from '../../runtime/failure.js';
import { UsageError } from '../exit.js';
import { CONTENT_SECURITY_POLICY, formPage, messagePage } from './pages.js';
import { creationUrl, manifestOf, type AppPlan } from './plan.js';

const HOST = '127.0.0.1';

export interface BrowserFlow {
  /** 0 takes a free port. */
  port: number;
  timeoutMs: number;
  onListening(startUrl: string): void;
  convert(code: string): Promise<CreatedApp>;
  /** It is called again with the same App if it fails and the user reloads the page. */
  store(app: CreatedApp): Promise<void>;
  onProblem(message: string): void;
}

interface Reply {
  status: number;
  html?: string;
  /** Set once the App is stored. The browser goes on to install it, and the flow ends. */
  stored?: CreatedApp;
}

export const installationUrl = ({ html_url }: { html_url: string }): string => `${html_url}/installations/new`;

const NOT_THIS_RUN: Reply = {
  status: 403,
  html: messagePage(
    'This address is not from the running setup',
    'Nothing was created or stored. Open the address that "runnerctl setup" printed last.',
  ),
};

/** Returns the App once it is stored, or undefined if that did not happen in time. */
export async function createAppInBrowser(plan: AppPlan, flow: BrowserFlow): Promise<CreatedApp | undefined> {
  const state = randomBytes(24).toString('hex');
  const server = createServer();
  await once(server.listen(flow.port, HOST), 'listening').catch((error: unknown) => {
    throw new UsageError(`cannot listen on port ${flow.port}: ${messageOf(error)}`, 'Choose another with --port.');
  });
  const origin = `http://${HOST}:${(server.address() as AddressInfo).port}`;

  /** It stays in memory until it is stored, because GitHub does not give the key twice. */
  let created: CreatedApp | undefined;

  function problem(failure: Failure, title: string, advice: string): Reply {
    flow.onProblem(`${failure.message}. ${advice}`);
    return { status: 502, html: messagePage(title, failure.message, advice) };
  }

  async function takeCode(code: string): Promise<Reply> {
    const app = created ?? (await attempt(flow.convert(code)));
    if (failed(app)) {
      const advice = 'Reload the page to try again. If that fails too, delete the new App on GitHub and start again.';
      return problem(app, "GitHub did not hand over the App's key", advice);
    }
    created = app;
    const result = await attempt(flow.store(app));
    if (!failed(result)) return { status: 303, stored: app };
    const advice =
      'Leave runnerctl running, because it has the only copy of the key. Put this right, then reload the page.';
    return problem(result, 'The App was created, but is not stored yet', advice);
  }

  async function replyTo({ method, url = '', headers }: IncomingMessage): Promise<Reply> {
    // Another host name here means that some web page has pointed its own name at loopback.
    if (method !== 'GET' || `http://${headers.host}` !== origin || !URL.canParse(url, origin)) return NOT_THIS_RUN;
    const { searchParams } = new URL(url, origin);
    if (!isSame(searchParams.get('state') ?? '', state)) return NOT_THIS_RUN;
    const code = searchParams.get('code');
    if (code || created) return takeCode(code ?? '');
    return { status: 200, html: formPage(plan, creationUrl(plan, state), manifestOf(plan, `${origin}/created`)) };
  }

  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<CreatedApp | undefined>((resolve, reject) => {
      // One request at a time, so that a double click cannot use the code twice and the timeout cannot cut a write short.
      let queue = Promise.resolve();
      const enqueue = (work: () => Promise<void>) => void (queue = queue.then(work).catch(reject));
      let isOver = false;
      const end = (app: CreatedApp | undefined) => {
        isOver = true;
        resolve(app);
      };

      server.on('request', (request, response) =>
        enqueue(async () => {
          if (isOver) return;
          const { status, html, stored } = await replyTo(request);
          response.writeHead(status, {
            'content-type': 'text/html; charset=utf-8',
            'content-security-policy': CONTENT_SECURITY_POLICY,
            'cache-control': 'no-store',
            'referrer-policy': 'origin',
            ...(stored && { location: encodeURI(installationUrl(stored)) }),
          });
          // The App is stored even if the user has closed the tab meanwhile.
          await finished(response.end(html)).catch(() => undefined);
          if (stored) end(stored);
        }),
      );
      timer = setTimeout(() => enqueue(async () => end(undefined)), flow.timeoutMs);
      flow.onListening(`${origin}/?state=${state}`);
    });
  } finally {
    clearTimeout(timer);
    server.close().closeAllConnections();
  }
}

function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}
