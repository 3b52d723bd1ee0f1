// The pages that `setup` serves. They load nothing, and never hold a secret.
import { createHash } from 'node:crypto';
import { markup, Markup } from '../page/markup.js';
import type { AppPlan } from './plan.js';

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 40rem; margin: 4rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem }
dt { font-weight: 600; margin-top: 0.75rem }
dd { margin: 0 }
button { font: inherit; margin-top: 1rem; padding: 0.5rem 1rem; border: 0; border-radius: 6px; background: #1f883d; color: #fff }
`;
/** GitHub takes a manifest only from a form that the user's own browser posts. */
const SUBMIT = 'document.forms[0].submit()';

const hashOf = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

export const CONTENT_SECURITY_POLICY = `default-src 'none'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SUBMIT)}; frame-ancestors 'none'`;

const page = (title: string, body: Markup): string =>
  markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Markup(STYLE)}</style>
<main><h1>${title}</h1>${body}</main>
</html>`.source;

export const formPage = (plan: AppPlan, action: string, manifest: object): string =>
  page(
    `Create the GitHub App for ${plan.prefix}`,
    markup`<p>GitHub will ask you to create this App in ${plan.org}, and then to install it.</p>
<dl>
<dt>Permissions</dt>${plan.rights.map(({ label }) => markup`<dd>${label}</dd>`)}
<dt>Events</dt><dd>Workflow job</dd>
<dt>Webhook</dt><dd>${plan.webhook?.url ?? 'None: the pools are all scale sets'}</dd>
</dl>
<form method="post" action="${action}">
<input type="hidden" name="manifest" value="${JSON.stringify(manifest)}">
<button>Continue to GitHub</button>
</form>
<script>${new Markup(SUBMIT)}</script>`,
  );

export const messagePage = (title: string, ...paragraphs: string[]): string =>
  page(title, markup`${paragraphs.map((text) => markup`<p>${text}</p>`)}`);
