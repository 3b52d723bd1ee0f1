// The pages of the fake GitHub on which an organisation's owner creates an App from a manifest, and installs it.
import { randomUUID } from 'node:crypto';

const page = (body, status = 200) => ({
  status,
  headers: { 'content-type': 'text/html; charset=utf-8' },
  text: `<!doctype html><title>Fake GitHub</title>${body}`,
});
const button = (action, label) => `<form method="post" action="${action}"><button>${label}</button></form>`;

function manifestProblem({ url, name = '', hook_attributes: hook, default_events = [], default_permissions = {} }) {
  if (!url) return 'url is missing';
  if (name.length > 34) return 'name is too long';
  if (hook && !hook.url) return 'hook_attributes needs url';
  if (default_events.includes('workflow_job') && !default_permissions.actions) return 'workflow_job needs actions';
  return undefined;
}

/** Returns a function that answers a request for a page, and returns undefined for any other request. */
export function createPages(state) {
  const drafts = [];

  function showDraft({ searchParams }, body, org) {
    const manifest = JSON.parse(new URLSearchParams(body).get('manifest'));
    const problem = manifestProblem(manifest);
    if (problem) throw new Error(`invalid manifest: ${problem}`);
    const index = drafts.push({ org, manifest, state: searchParams.get('state') }) - 1;
    return page(button(`/drafts/${index}`, 'Create GitHub App'));
  }

  function create({ origin }, _, index) {
    const { org, manifest, state: given } = drafts[index];
    const app = state.addApp();
    const hook = { url: manifest.hook_attributes?.url, secret: `made-by-github-${randomUUID()}` };
    const html_url = `${origin}/apps/${app.id}`;
    Object.assign(app, { org, manifest, name: manifest.name, html_url, hook, code: randomUUID() });
    const query = new URLSearchParams({ code: app.code, state: given });
    return { status: 302, headers: { location: `${manifest.redirect_url}?${query}` } };
  }

  function install(_, __, id) {
    const { org, manifest } = state.apps.find((app) => app.id === Number(id));
    state.install(org, { appId: Number(id), permissions: { ...manifest.default_permissions } });
    return page('<h1>Installed</h1>');
  }

  const PAGES = [
    [/^POST \/organizations\/([^/]+)\/settings\/apps\/new$/, showDraft],
    [/^POST \/drafts\/(\d+)$/, create],
    [/^GET \/apps\/(\d+)\/installations\/new$/, (_, __, id) => page(button(`/apps/${id}/installations`, 'Install'))],
    [/^POST \/apps\/(\d+)\/installations$/, install],
    [/^GET \/favicon.ico$/, () => page('', 404)],
  ];

  return ({ method, url: target, headers }, body) => {
    const url = new URL(target, `http://${headers.host}`);
    const line = `${method} ${url.pathname}`;
    const [pattern, answer] = PAGES.find(([candidate]) => candidate.test(line)) ?? [];
    return answer?.(url, body, pattern.exec(line)[1]);
  };
}
