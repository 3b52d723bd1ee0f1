// Brings docs/reference.md up to date. The generator imports TypeScript, so it is bundled first.
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const outfile = 'dist/reference.mjs';
await build({
  entryPoints: ['scripts/reference.mjs'],
  outfile,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
});
const { regenerated } = await import(`../${outfile}`);
writeFileSync('docs/reference.md', regenerated(readFileSync('docs/reference.md', 'utf8')));
