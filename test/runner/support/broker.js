import { randomUUID } from 'node:crypto';
import { serve } from './loopback.js';

const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
const UNSIGNED_TOKEN = `${encode({ typ: 'JWT', alg: 'None' })}.${encode({ iss: 'test' })}.`;

/** As much of GitHub's broker and run service as a listener needs to take jobs. Like GitHub, it offers a job until it is acquired. */
export async function startBroker() {
  let poll;
  let job;
  let messageId = 0;

  const send = (response, body, status = 200) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

  const isPolled = () => poll !== undefined && !poll.destroyed;

  function deliver() {
    if (!isPolled() || !job || job.reached.has('acquirejob')) return;
    const body = JSON.stringify({ runner_request_id: job.id, run_service_url: server.url });
    send(poll, { messageId: ++messageId, messageType: 'RunnerJobRequest', body });
    job.wasSent = true;
    poll = undefined;
  }

  function details() {
    const authorization = { scheme: 'OAuth', parameters: { AccessToken: UNSIGNED_TOKEN } };
    return {
      messageType: 'RunnerJobRequest',
      jobId: job.id,
      jobName: job.id,
      jobDisplayName: job.id,
      plan: { planId: randomUUID(), version: 8 },
      timeline: { id: randomUUID() },
      resources: { endpoints: [{ name: 'SystemVssConnection', url: server.url, authorization }] },
    };
  }

  const server = await serve(async (request, _body, response) => {
    const route = new URL(request.url, server.url).pathname.slice(1);
    if (route === 'message') {
      poll = response;
      return deliver();
    }
    if (route === 'session') return send(response, { sessionId: randomUUID() });
    job?.reached.add(route);
    if (job?.stallAt === route) await job.released;
    if (route === 'renewjob') return send(response, { lockedUntil: new Date(Date.now() + 600_000) });
    if (route !== 'acquirejob') return send(response, {});
    if (job.isTaken) return send(response, { source: 'actions-run-service', statusCode: 409 }, 409);
    return send(response, details());
  });

  return {
    ...server,
    isPolled,
    /** `stallAt` names a route whose answer waits for `release()`. A job that `isTaken` went to another runner. */
    offer({ stallAt, isTaken = false } = {}) {
      job = { id: randomUUID(), reached: new Set(), stallAt, isTaken };
      job.released = new Promise((resolve) => (job.release = resolve));
      deliver();
      return job;
    },
    forgetJob() {
      job = undefined;
    },
  };
}
