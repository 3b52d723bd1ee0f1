import { createRequire } from 'node:module';

// By the package's own name, which resolves alike from src/, from dist/ and once installed.
const require = createRequire(import.meta.url);

export const MANIFEST = require('ec2-runner-control-plane/package.json') as { name: string; version: string };

export const builtZipPath = (): string => require.resolve(`${MANIFEST.name}/runners.zip`);
