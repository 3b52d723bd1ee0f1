// Imports the module that is named on the command line, and prints what that did to the process.
import { pathToFileURL } from 'node:url';

const read = new Set();
process.env = new Proxy(process.env, { get: (variables, name) => read.add(String(name)) && variables[name] });
const { createControlPlane } = await import(pathToFileURL(process.argv[2]).href);

const running = process.getActiveResourcesInfo().filter((kind) => /Timeout|TCP|UDP|Process/.test(kind));
const settingsRead = [...read].filter((name) =>
  /^(ENVIRONMENT$|LOG_LEVEL$|POWERTOOLS_|AWS_(REGION|PROFILE))/.test(name),
);
const isLibrary = typeof createControlPlane === 'function';
console.log(JSON.stringify({ isLibrary, settingsRead, written: Object.keys(process.env), running }));
