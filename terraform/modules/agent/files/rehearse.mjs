// Proves that a release of the runner writes its marker before it acquires a job. A scratch copy of the listener is
// offered a made-up job by a broker on loopback. Usage: node rehearse.mjs BIN_DIRECTORY. It exits with 0 on proof.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';

// Not in /tmp, which Amazon Linux keeps in memory.
const scratch = mkdtempSync('/var/tmp/runner-rehearsal-');
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
execFileSync('cp', ['-R', '--reflink=auto', process.argv[2], `${scratch}/bin`]);

const markers = `${scratch}/Runner.perf`;
const isMarked = () => existsSync(markers) && /^MessageReceived_RunnerJobRequest:/m.test(readFileSync(markers, 'utf8'));
process.exitCode = 1;

const broker = createServer(({ url: path }, response) => {
  if (path.includes('acquirejob')) {
    // The request is never answered, so a listener that writes the marker only afterwards cannot pass.
    if (isMarked()) process.exitCode = 0;
    listener.kill('SIGKILL');
    return;
  }
  const body = JSON.stringify({ runner_request_id: randomUUID(), run_service_url: url });
  const message = { messageId: 1, messageType: 'RunnerJobRequest', body };
  response.setHeader('content-type', 'application/json');
  response.end(JSON.stringify(path.startsWith('/message') ? message : { sessionId: randomUUID() }));
}).listen(0, '127.0.0.1');
await once(broker, 'listening');
const url = `http://127.0.0.1:${broker.address().port}/`;

const save = (name, value) => writeFileSync(`${scratch}/${name}`, JSON.stringify(value));
const addresses = { serverUrl: url, serverUrlV2: url, gitHubUrl: `${url}rehearsal` };
save('.runner', { agentId: 1, agentName: 'rehearsal', workFolder: '_work', useV2Flow: true, ...addresses });
save('.credentials', { scheme: 'OAuthAccessToken', data: { token: 'rehearsal' } });

const listener = spawn(`${scratch}/bin/Runner.Listener`, ['run'], {
  cwd: scratch,
  env: { ...process.env, HOME: scratch, RUNNER_PERFLOG: scratch, no_proxy: '127.0.0.1', DOTNET_EnableDiagnostics: '0' },
  stdio: 'ignore',
  timeout: 120_000,
  killSignal: 'SIGKILL',
});
await once(listener, 'exit');
process.exit();
