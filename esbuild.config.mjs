// Writes dist/lambda/ and dist/runners.zip. The library in dist/lib/ is the type checker's output.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { zipSync } from 'fflate';

const root = fileURLToPath(new URL('.', import.meta.url));

/** The SDK's schemas use computed keys, which stop esbuild from dropping the 700 EC2 commands that are not used. */
const shakeSdkSchemas = {
  name: 'shake-sdk-schemas',
  setup(bundler) {
    bundler.onLoad({ filter: /@aws-sdk[\\/].*[\\/]dist-es[\\/].*schemas_0\.js$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const literals = new Map(
        Array.from(source.matchAll(/^const (_\w+) = ("[^"]*");$/gm), ([, name, text]) => [name, text]),
      );
      return { contents: source.replace(/\[(_\w+)\](?=:)/g, (computed, name) => literals.get(name) ?? computed) };
    });
  },
};

/** The X-Ray SDK is large, so it gets a file of its own, which is loaded only when tracing is on. */
const keepTracingApart = {
  name: 'keep-tracing-apart',
  setup(bundler) {
    bundler.onResolve({ filter: /\/tracing\.js$/ }, ({ kind }) =>
      kind === 'dynamic-import' ? { path: './tracing.js', external: true } : undefined,
    );
  },
};

/** Only a fleet with an idle schedule needs cron-parser, which is slow to load. So it is loaded when it is first used. */
const loadCronParserLate = {
  name: 'load-cron-parser-late',
  setup(bundler) {
    const namespace = 'late';
    bundler.onResolve({ filter: /^cron-parser$/, namespace: 'file' }, ({ path }) => ({ path, namespace }));
    bundler.onLoad({ filter: /^cron-parser$/, namespace }, () => ({
      resolveDir: root,
      contents: `module.exports = {
        get CronDate() { return require('cron-parser').CronDate; },
        get CronExpressionParser() { return require('cron-parser').CronExpressionParser; },
      };`,
    }));
  },
};

export async function bundleLambda(dist) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: { index: 'src/lambda.ts', tracing: 'src/wiring/tracing.ts' },
    // Fixed, because the source maps hold paths relative to it.
    outdir: 'dist/lambda',
    write: false,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    mainFields: ['module', 'main'],
    // The handlers use only `request`, so the table of every REST method would just slow a cold start.
    alias: { '@octokit/rest': '@octokit/core' },
    minify: true,
    sourcemap: true,
    sourcesContent: false,
    legalComments: 'eof',
    // CommonJS dependencies require Node's own modules.
    banner: { js: "import{createRequire as makeRequire}from'node:module';const require=makeRequire(import.meta.url);" },
    plugins: [shakeSdkSchemas, keepTracingApart, loadCronParserLate],
    logLevel: 'warning',
  });
  const { name, version, license } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const manifest = `${JSON.stringify({ name, version, license, type: 'module' }, null, 2)}\n`;
  const files = outputFiles.map(({ path, contents }) => [basename(path), contents]);
  files.push(['package.json', Buffer.from(manifest)]);
  files.sort(([a], [b]) => (a < b ? -1 : 1));

  mkdirSync(join(dist, 'lambda'), { recursive: true });
  for (const [file, contents] of files) writeFileSync(join(dist, 'lambda', file), contents);

  // A zip holds local time, so a date without a zone gives the same bytes everywhere.
  const fixed = { mtime: new Date(2020, 0, 1, 12), os: 3, attrs: 0o100644 << 16, level: 9 };
  writeFileSync(join(dist, 'runners.zip'), zipSync(Object.fromEntries(files), fixed));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const dist = join(root, 'dist');
  rmSync(join(dist, 'lambda'), { recursive: true, force: true });
  rmSync(join(dist, 'lib'), { recursive: true, force: true });
  await bundleLambda(dist);
}
