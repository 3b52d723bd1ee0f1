#!/usr/bin/env node
// Not compiled, so that it stays executable in a checkout: the compiler's output loses that bit at each build.
await import('../../dist/lib/cli/bin.js');
