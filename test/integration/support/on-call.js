// A running deployment, as `runnerctl` in this process meets it.
import { readFileSync } from 'node:fs';
import { GetFunctionUrlConfigCommand } from '@aws-sdk/client-lambda';
import { vi } from 'vitest';
import { startServer } from '../../support/fake-server.js';
import { startStack } from './stack.js';

/** In moto's answers, an instance's state reason comes before its id, and the time of its end comes after. */
function withEnd(xml, [id, { reason, time }]) {
  const ended = new RegExp(
    `Client.UserInitiatedShutdown((?:(?!<instanceId>).)*<instanceId>${id}<.*?<reason>)[^<]*`,
    's',
  );
  return xml.replace(ended, `${reason}$1Service initiated (${time.slice(0, 19).replace('T', ' ')} GMT)`);
}

/** moto knows one way for an instance to end, and forgets none. This stands in front of it and changes what it says. */
async function startEc2Events(motoUrl) {
  const events = { ends: new Map(), forgotten: new Set() };
  const awsHeaders = (entries) =>
    Object.fromEntries([...entries].filter(([name]) => /^(authorization|content-type|x-amz)/.test(name)));
  const server = await startServer(async ({ url, headers }, sent) => {
    const body = sent.replaceAll(/i-[0-9a-f]{17}/g, (id) => (events.forgotten.has(id) ? 'i-00000000' : id));
    const answer = await fetch(motoUrl + url, { method: 'POST', headers: awsHeaders(Object.entries(headers)), body });
    const text = [...events.ends].reduce(withEnd, await answer.text());
    return { status: answer.status, headers: awsHeaders(answer.headers), text };
  });
  return { ...events, url: server.url, close: () => server.close() };
}

/** Starts the complete example, with its App connected and the runner's release stored. */
export async function startOnCall(onStop) {
  const stack = await startStack(onStop);
  const motoUrl = stack.moto.url;
  const ec2Events = await startEc2Events(motoUrl);
  onStop(ec2Events.close);
  stack.moto.url = ec2Events.url;
  vi.stubEnv('AWS_ENDPOINT_URL', motoUrl);
  vi.stubEnv('AWS_ENDPOINT_URL_EC2', ec2Events.url);
  // moto's link to a function's zip leads to the real S3, which a test must not call.
  const realFetch = fetch;
  vi.stubGlobal('fetch', (url, options) =>
    new URL(url).hostname === '127.0.0.1'
      ? realFetch(url, options)
      : Promise.resolve(new Response(readFileSync(stack.zipPath))),
  );

  onStop(() => {
    vi.unstubAllEnvs();
    vi.unstubAllGlobals();
  });

  const { FunctionUrl } = await stack.moto.lambda.send(new GetFunctionUrlConfigCommand({ FunctionName: 'ci-webhook' }));
  stack.github.app.hook = { url: FunctionUrl };
  stack.releases.publish('2.330.0');
  await stack.invoke('ci-runner-release');
  return { stack, ec2Events };
}
