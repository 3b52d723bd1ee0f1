// `runnerctl setup` in a real browser, against the fake GitHub. Set SCREENSHOTS to a folder to keep pictures of the pages.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { expectNoSecretIn, startSetup, startWithoutApp } from '../cli/setup-run.js';
import { refusal } from '../support/fake-aws.js';

let browser;

beforeAll(async () => {
  const executablePath = execFileSync('bash', ['scripts/install-chromium.sh'], { encoding: 'utf8' }).trim();
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  browser = await chromium.launch({ executablePath, args });
}, 600_000);

afterAll(() => browser?.close());

async function openPage(options) {
  const page = await browser.newPage({ viewport: { width: 900, height: 560 }, ...options });
  const blocked = [];
  page.on('console', (message) => /Content Security Policy/i.test(message.text()) && blocked.push(message.text()));
  onTestFinished(() => page.close());
  return { page, blocked, click: (name) => page.getByRole('button', { name }).click() };
}

async function photograph(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

it('takes two clicks', async () => {
  const world = await startWithoutApp();
  const { page, blocked, click } = await openPage();
  const setup = startSetup();
  await page.goto(await setup.startUrl(), { waitUntil: 'commit' });
  await click('Create GitHub App');
  await click('Install');

  const { code, stdout, stderr } = await setup.finished;
  const app = world.github.apps.at(-1);
  expect({ code, blocked }).toEqual({ code: 0, blocked: [] });
  expect(stdout).toContain('0 failures, 0 warnings');
  expect(['id', 'key', 'webhook-secret'].map(world.stored)).toEqual([`${app.id}`, app.keyBase64, app.hook.secret]);
  expectNoSecretIn(stdout + stderr, world);
});

it('works without JavaScript, and shows what it was given as text', async () => {
  const world = await startWithoutApp({ linux: {}, arm: { organizationRunners: false } });
  const { page, click } = await openPage({ javaScriptEnabled: false });
  const url = 'https://ci.test/?note=&lt;b&gt;&quot;';
  const setup = startSetup('--webhook-url', url);
  await page.goto(await setup.startUrl());
  await photograph(page, 'form');
  expect(await page.locator('dd').allTextContents()).toEqual([
    'Actions: read',
    'Metadata: read',
    'Self-hosted runners: write',
    'Administration: write',
    'Workflow job',
    url,
  ]);
  for (const name of ['Continue to GitHub', 'Create GitHub App', 'Install']) await click(name);
  expect((await setup.finished).code).toBe(0);
  expect(world.github.apps.at(-1).hook.url).toBe(url);
});

it('refuses a stale address, and loses nothing when SSM refuses the key', async () => {
  const world = await startWithoutApp();
  const lift = world.aws.fault(
    ({ input }) => input.Name === '/app/key',
    refusal('AccessDeniedException', 'You are not authorized to perform ssm:PutParameter on /app/key'),
  );
  const { page, click } = await openPage();
  const setup = startSetup();
  const startUrl = await setup.startUrl();

  await page.goto(startUrl.replace(/state=.*/, 'state=of-an-earlier-run'));
  expect(await page.locator('h1').textContent()).toContain('not from the running setup');
  await photograph(page, 'stale');

  await page.goto(startUrl, { waitUntil: 'commit' });
  await click('Create GitHub App');
  await page.getByText('is not stored yet').waitFor();
  await photograph(page, 'not-stored');
  expectNoSecretIn(await page.content(), world);

  lift();
  await page.reload();
  await click('Install');
  expect((await setup.finished).code).toBe(0);
  expect(world.stored('key')).toBe(world.github.apps.at(-1).keyBase64);
});
