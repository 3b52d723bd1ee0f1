// The HTTP plumbing that the fake GitHub and the fake AWS share.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Serves `answer(request, body)` on a free loopback port. It returns `{ status, headers, text }`, or `{ hang: true }`
 * to leave the request open, or `{ drop: true }` to cut the connection. What it throws is added to `violations`, and
 * `close` rejects if there is any.
 */
export async function startServer(answer) {
  const violations = [];
  async function serve(request, response) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    try {
      const reply = await answer(request, body);
      if (reply.drop) request.socket.destroy();
      else if (!reply.hang) response.writeHead(reply.status, reply.headers).end(reply.text);
    } catch (error) {
      violations.push(`${request.method} ${request.url}: ${error.message}`);
      response.writeHead(400).end();
    }
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    violations,
    async close() {
      server.close();
      server.closeAllConnections();
      if (violations.length > 0) throw new Error(`The fake saw what it must not:\n${violations.join('\n')}`);
    },
  };
}

/** Answers that stand in for the usual ones. The earliest that matches applies. */
export function createFaults() {
  const faults = [];
  return {
    /** `match` is a call's exact name, a pattern for it, or a test of the call. Returns a function that lifts it. */
    add(match, fault, times = Infinity) {
      const entry = { match, fault, times };
      faults.push(entry);
      return () => void (entry.times = 0);
    },
    /** A fault that is a function is called first, and may return nothing to let the call through. */
    async take(name, call) {
      const applies = ({ match, times }) =>
        times > 0 && (typeof match === 'function' ? match(call) : (match.test?.(name) ?? match === name));
      const entry = faults.find(applies);
      if (!entry) return undefined;
      entry.times -= 1;
      return typeof entry.fault === 'function' ? entry.fault(call) : entry.fault;
    },
  };
}
