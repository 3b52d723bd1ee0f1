// Bundles the simulator with the product's source, and can plant a bug in that source on the way.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

/** The text of each file that the edits change, by path. Throws unless each edit's text occurs exactly once. */
export function editedSources(edits) {
  const sources = new Map();
  for (const [file, text, replacement] of edits) {
    const path = join(root, 'src', file);
    const parts = (sources.get(path) ?? readFileSync(path, 'utf8')).split(text);
    if (parts.length !== 2)
      throw new Error(
        `A planted bug needs this text once in src/${file}, and found it ${parts.length - 1} times: ${text}`,
      );
    sources.set(path, parts.join(replacement));
  }
  return sources;
}

/** Writes `src/simulator/campaign.ts`, with all that it imports, to one file. Returns that file's URL. */
export async function bundleSimulator(outfile, edits = []) {
  const unused = editedSources(edits);
  const plantBugs = {
    name: 'plant-bugs',
    setup(bundler) {
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const contents = unused.get(path);
        return unused.delete(path) ? { contents, loader: 'ts' } : undefined;
      });
    },
  };
  await build({
    absWorkingDir: root,
    entryPoints: ['src/simulator/campaign.ts'],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    // CommonJS dependencies require Node's own modules.
    banner: { js: "import{createRequire as makeRequire}from'node:module';const require=makeRequire(import.meta.url);" },
    plugins: [plantBugs],
    logLevel: 'error',
  });
  if (unused.size > 0)
    throw new Error(`A planted bug is in a file that the simulator never runs: ${[...unused.keys()].join(', ')}`);
  return pathToFileURL(outfile).href;
}
