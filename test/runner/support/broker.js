import { randomUUID } from 'node:crypto';
import { serve } from './loopback.js';

const encode = (value, encoding) => Buffer.from(JSON.stringify(value)).toString(encoding);
const UNSIGNED_TOKEN = `${encode({ typ: 'JWT', alg: 'None' }, 'base64url')}.${encode({ iss: 'test' }, 'base64url')}.`;

/** The files that register a runner with the broker at `url`. */
export const registrationFiles = (url, { id, name, ephemeral }) => ({
  '.runner': {
    agentId: id,
    agentName: name,
    ephemeral,
    workFolder: '_work',
    useV2Flow: true,
    serverUrl: url,
    serverUrlV2: url,
    gitHubUrl: `${url}/acme`,
  },
  '.credentials': { scheme: 'OAuthAccessToken', data: { token: `credential-of-${name}` } },
});

/** A JIT configuration is those files, each in base64, and the whole in base64 again. */
export function jitConfig(url, runner) {
  const files = Object.entries(registrationFiles(url, runner)).map(([name, value]) => [name, encode(value, 'base64')]);
  return encode(Object.fromEntries(files), 'base64');
}

// In a job message, 2 is the type of a mapping, and of a dictionary in a context.
const mapping = (object) => ({ type: 2, map: Object.entries(object).map(([Key, Value]) => ({ Key, Value })) });
const dictionary = (object) => ({ t: 2, d: Object.entries(object).map(([k, v]) => ({ k, v })) });

/** GitHub's service for logs is not modelled, so the step posts what it prints to the broker. */
const scriptStep = (script, url) => ({
  id: randomUUID(),
  type: 'action',
  reference: { type: 'script' },
  condition: 'success()',
  inputs: mapping({ script: `set -o pipefail\n(\n${script}\n) 2>&1 | curl --silent --data-binary @- ${url}/output` }),
});

/** As much of GitHub's broker and run service as a runner needs to take jobs. Like GitHub, it offers a job until it is acquired. */
export async function startBroker() {
  let poll;
  let job;
  let messageId = 0;
  const sessions = [];

  const send = (response, body, status = 200) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

  /** A runner in a virtual machine knows the broker by another address than its own. */
  const urlOf = ({ headers }) => `http://${headers.host}`;

  const isPolled = () => poll !== undefined && !poll.destroyed;

  function deliver() {
    if (!isPolled() || !job || job.reached.has('acquirejob')) return;
    const body = JSON.stringify({ runner_request_id: job.id, run_service_url: urlOf(poll.req) });
    send(poll, { messageId: ++messageId, messageType: 'RunnerJobRequest', body });
    job.wasSent = true;
    poll = undefined;
  }

  function details(url) {
    const authorization = { scheme: 'OAuth', parameters: { AccessToken: UNSIGNED_TOKEN } };
    return {
      messageType: 'RunnerJobRequest',
      jobId: job.id,
      jobName: job.id,
      jobDisplayName: job.id,
      plan: { planId: randomUUID(), version: 8 },
      timeline: { id: randomUUID() },
      resources: { endpoints: [{ name: 'SystemVssConnection', url, authorization }] },
      contextData: { github: dictionary({ repository: 'acme/api' }) },
      steps: job.script ? [scriptStep(job.script, url)] : [],
    };
  }

  const server = await serve(async (request, body, response) => {
    const route = new URL(request.url, server.url).pathname.slice(1);
    if (route === 'message') {
      poll = response;
      return deliver();
    }
    if (route === 'session') {
      if (request.method === 'POST') sessions.push(request.headers.authorization);
      return send(response, { sessionId: randomUUID() });
    }
    job?.reached.add(route);
    if (job?.stallAt === route) await job.released;
    if (route === 'output') job.output = body;
    if (route === 'completejob') job.conclusion = JSON.parse(body).conclusion;
    if (route === 'renewjob') return send(response, { lockedUntil: new Date(Date.now() + 600_000) });
    if (route !== 'acquirejob') return send(response, {});
    if (job.isTaken) return send(response, { source: 'actions-run-service', statusCode: 409 }, 409);
    return send(response, details(urlOf(request)));
  });

  return {
    ...server,
    isPolled,
    hasSessionOf: (name) => sessions.includes(`Bearer credential-of-${name}`),
    /**
     * `stallAt` names a route whose answer waits for `release()`. A job that `isTaken` went to another runner.
     * A real worker runs `script` as the job's one step, which gives the job an `output` and then a `conclusion`.
     */
    offer({ stallAt, isTaken = false, script } = {}) {
      job = { id: randomUUID(), reached: new Set(), stallAt, isTaken, script };
      job.released = new Promise((resolve) => (job.release = resolve));
      deliver();
      return job;
    },
    forgetJob() {
      job = undefined;
    },
  };
}
