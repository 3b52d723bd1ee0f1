import { expect, it } from 'vitest';
import { describedOperations } from '../support/fake-github-openapi.js';
import { startFakeGitHub } from '../support/fake-github.js';

const JIT = '/orgs/acme/actions/runners/generate-jitconfig';
const jit = { name: 'one', runner_group_id: 1, labels: ['x64'] };

it.each([
  ['GET', '/orgs/acme/actions/runner', undefined, 'no such route'],
  ['GET', '/orgs/acme/actions/runners/seven', undefined, 'runner_id must be integer'],
  ['GET', '/orgs/acme/actions/runners?perPage=100', undefined, 'perPage is not a query parameter'],
  ['GET', '/repos/acme/api/actions/runs?status=running', undefined, 'status must be equal to one of'],
  ['POST', JIT, undefined, 'the body is missing'],
  ['POST', JIT, { ...jit, labels: [] }, 'body/labels must NOT have fewer than 1'],
  ['POST', JIT, { ...jit, group: 1 }, 'group is not a field of the body'],
])('fails on the request %s %s %j', async (method, path, body, problem) => {
  const github = await startFakeGitHub();
  await fetch(`${github.url}${path}`, { method, ...(body && { body: JSON.stringify(body) }) });
  await expect(github.close()).rejects.toThrow(problem);
});

it.each([
  [{ status: 200, body: { id: 1, busy: 'no' } }, 'answer/busy must be boolean'],
  [{ status: 200, body: { id: null } }, 'answer/id must be integer'],
  [{ status: 201 }, '201 is not a described status'],
  [{ status: 500, body: { message: 7 } }, 'answer/message must be string'],
])('fails on its own answer %j', async (answer, problem) => {
  const github = await startFakeGitHub();
  github.fault(/runners/, answer);
  await fetch(`${github.url}/orgs/acme/actions/runners/1`);
  await expect(github.close()).rejects.toThrow(problem);
});

it('cannot be given a route that GitHub lacks', () => {
  expect(() => describedOperations(['GET /orgs/{org}/actions/jobs'])).toThrow('GitHub has no route');
});

it.each(['/app/installations', '/installation/repositories'])('wants a real credential for %s', async (path) => {
  const github = await startFakeGitHub();
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const now = Math.floor(Date.now() / 1000);
  const unsigned = `${encode({ alg: 'RS256' })}.${encode({ iss: github.app.id, iat: now - 60, exp: now + 60 })}.`;
  const { status } = await fetch(`${github.url}${path}`, { headers: { authorization: `bearer ${unsigned}` } });
  await github.close();
  expect(status).toBe(401);
});
