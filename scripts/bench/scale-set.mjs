import { setTimeout as sleep } from 'node:timers/promises';
import { GITHUB_LATENCY_MS, withStack } from './stack.mjs';

const JOBS = 12;
/** Long enough for SSM's quota to fill again. */
const QUIET_MS = 2000;
const LONGEST_POLL_MS = 50_000;

async function until(condition, withinMs = LONGEST_POLL_MS) {
  for (const end = Date.now() + withinMs; !condition() && Date.now() < end;) await sleep(2, undefined, { ref: false });
}

/** One whole run of the listener, in which jobs are assigned one at a time. Each dispatch goes to scale-up at once. */
export const assignmentToToken = () =>
  withStack({ table: true }, async ({ aws, github: { scaleSets: service }, startContainer }) => {
    service.faults.add(
      () => true,
      async ({ name }) => {
        if (name === 'GET /queue') await until(() => service.messages.length > 0);
        await sleep(GITHUB_LATENCY_MS);
      },
    );
    const scaleSet = { name: 'ci-linux', owner: 'acme' };
    const pool = { key: 'ci', environment: 'ci', queueUrl: `${aws.url}/123456789012/ci`, scaleSet };
    const settings = { ENVIRONMENT: 'ci', RUNNER_POOLS: JSON.stringify([pool]) };
    const [listener, scaleUp] = [await startContainer({ settings }), await startContainer({ settings })];
    const run = listener.invoke('scaleSetHandler');
    await until(() => service.callsTo(/GET \/queue/).length > 0);

    const times = [];
    for (let id = 1; id <= JOBS; id++) {
      const assignedAt = Date.now();
      const job = { jobId: `job-${id}`, ownerName: 'acme', repositoryName: 'api', workflowRunId: id };
      service.statistics.totalAssignedJobs = id;
      service.messages.push({ id, items: [{ messageType: 'JobAssigned', ...job }] });
      await until(() => aws.messages.length > 0);
      await scaleUp.invoke('scaleUpHandler', { Records: [{ messageId: 'message', body: aws.messages.pop().body }] });
      if (aws.instances.length !== id) throw new Error(`${aws.instances.length} instances for ${id} jobs`);
      const [, token] = [...aws.parameters].find(([name]) => name.endsWith(`/${aws.instances.at(-1).id}`));
      times.push(token.modifiedAt - assignedAt);
      await sleep(QUIET_MS);
    }
    const [cold, ...warm] = times;
    const { ms, peakMb } = await run;
    const median = warm.sort((a, b) => a - b)[warm.length >> 1];
    return { 'cold ms': cold, 'warm ms': median, 'listener ms': ms, 'listener MB': peakMb };
  });
