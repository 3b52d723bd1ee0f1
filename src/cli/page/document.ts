import { markup, type Markup } from './markup.js';
import { BASE_STYLE } from './style.js';

/** A page is one file with no script and no request, so that it can be mailed and opened anywhere. */
export const renderDocument = (title: string, style: Markup, body: Markup): string =>
  markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${BASE_STYLE}${style}</style>
${body}
</html>
`.source;
