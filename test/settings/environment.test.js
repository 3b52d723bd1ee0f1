import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { layer, packagedSettings, processEnvironment } from '../../src/settings/environment.js';

afterEach(() => vi.unstubAllEnvs());

function environmentWith(contents) {
  const folder = mkdtempSync(join(tmpdir(), 'settings file '));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  if (contents !== undefined) writeFileSync(join(folder, 'settings.env'), contents);
  return layer(packagedSettings(pathToFileURL(join(folder, 'index.js')).href), processEnvironment());
}

const TEXT = 'FIRST=é\r\n\r\n  # a comment\r\nSECOND="two"\r\n';
it.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${TEXT}`)],
  ['UTF-16LE', Buffer.from(`\uFEFF${TEXT}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\uFEFF${TEXT}`, 'utf16le').swap16()],
])('reads %s with CRLF', (_, bytes) => {
  expect(environmentWith(bytes)).toMatchObject({ FIRST: 'é', SECOND: 'two' });
});

const JSON_VALUE = '[{"cron": "* * * * 1#2", "note": "team #1"}]';
it.each([
  ['export VALUE = 300 ', '300'],
  ['VALUE=300 # five minutes', '300'],
  ['VALUE= # none', undefined],
  ['VALUE=a=b', 'a=b'],
  ['VALUE=team#1', 'team#1'],
  ["VALUE=it's", "it's"],
  [`VALUE=${JSON_VALUE}`, JSON_VALUE],
  [`VALUE=${JSON_VALUE} # Mondays`, JSON_VALUE],
  [`VALUE='${JSON_VALUE}' # it's 'Mondays'`, JSON_VALUE],
  [`VALUE="${JSON_VALUE}"`, JSON_VALUE],
  [`VALUE=${JSON.stringify(JSON_VALUE)}`, JSON_VALUE],
  ['VALUE=`it\'s "both"`', 'it\'s "both"'],
  ['VALUE=\'[\n  "a"\n]\'', '[\n  "a"\n]'],
  ['VALUE="[\n  \\"a\\"\n]"', '[\n  "a"\n]'],
  ["VALUE='a\\nb $HOME\\'", 'a\\nb $HOME\\'],
  ['VALUE=1\nVALUE=2', '2'],
])('reads %j', (line, value) => {
  const { VALUE, NEXT } = environmentWith(`${line}\nNEXT=next`);
  expect([VALUE, NEXT]).toEqual([value, 'next']);
});

it.each([
  [
    'A=1\nDRY_RUN true\nB=2\nhunter2',
    'settings.env line 2: expected NAME=value; settings.env line 4: expected NAME=value',
  ],
  ['A="open\nB="two"', 'settings.env line 1: the quotes around A do not match'],
  ["A='open\nB=2", 'settings.env line 1: the quotes around A do not match'],
])('refuses %j, which would otherwise lose a setting unseen', (text, problems) => {
  expect(() => environmentWith(text)).toThrow(`Invalid settings: ${problems}`);
});

it('lets the real environment win, except where it is blank', () => {
  vi.stubEnv('FIRST', 'real');
  vi.stubEnv('SECOND', ' ');
  expect(environmentWith('FIRST=file\nSECOND=file')).toMatchObject({ FIRST: 'real', SECOND: 'file' });
  expect(environmentWith(undefined).FIRST).toBe('real');
});
