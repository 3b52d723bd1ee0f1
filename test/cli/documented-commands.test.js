// Every command line that the docs or the help show must get past the parser and the readers of its flags.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readSubject } from '../../src/cli/explain/subject.js';
import { HELP, HISTORY_LIMITS } from '../../src/cli/help.js';
import { readPastTime, readSince } from '../../src/cli/history/since.js';
import { createProgram } from '../../src/cli/program.js';
import { readPeriod } from '../../src/cli/report/period.js';
import { readGivenRates } from '../../src/cli/report/rates.js';
import { checkValues, splitAssignment } from '../../src/cli/settings/assignments.js';
import { readConditions } from '../../src/cli/simulate/conditions.js';
import { checkNoGoal, readGoal } from '../../src/cli/sizing/goal.js';

const root = new URL('../../', import.meta.url);
const manual = readdirSync(new URL('docs', root)).filter((name) => name.endsWith('.md'));
const PAGES = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...manual.map((name) => `docs/${name}`)];
const COMMANDS = createProgram().commands.map((command) => command.name());
/** A name in capitals, such as JOB_URL, stands for the reader's own value. */
const isPlaceholder = (word) => /^[A-Z_]+$/.test(word);

/** What each command reads from its flags before it calls a service. */
const READERS = {
  drain: ({ before }) => before && readPastTime('--before', before, Date.now()),
  explain: (_, [subject]) => !subject || isPlaceholder(subject) || readSubject(subject),
  history: ({ since }) => readSince(since, Date.now(), HISTORY_LIMITS.days),
  package: ({ set = [] }) => checkValues(set.map((assignment) => splitAssignment('--set', assignment))),
  report({ hourlyRate = [], ...options }) {
    readPeriod(options, Date.now());
    readGivenRates(hourlyRate, [{ key: 'linux', environment: 'ci-linux' }]);
  },
  simulate(options) {
    readConditions(options);
    (options.targetWait ? readGoal : checkNoGoal)(options);
  },
};

/** A command ends at a pipe, a redirection, a comment, or the gap before the words that the help puts beside it. */
const commandsIn = (script) =>
  [...script.replace(/ *\\\n\s*/g, ' ').matchAll(/(?:^\s*|npx |\) )runnerctl (.*?)(?= [|>#&]| {2}|$)/gm)].map(
    ([, line]) => ({ line, isWhole: true }),
  );

/** A mention in a sentence may leave out what the command requires, and the value of its last flag. */
function mentionsIn(prose) {
  const mention = new RegExp(`^(?:npx )?runnerctl (.+)|^((?:${COMMANDS.join('|')}) .*--.+)`);
  return [...prose.matchAll(/`([^`]+)`/g)].flatMap(([, code]) => {
    const [, named, bare] = mention.exec(code.replace(/\s+/g, ' ')) ?? [];
    return named || bare ? { line: named ?? bare, isWhole: false } : [];
  });
}

function examplesIn(page) {
  const pieces = readFileSync(new URL(page, root), 'utf8').split('```');
  return pieces.flatMap((piece, index) => (index % 2 ? commandsIn(piece) : mentionsIn(piece)));
}

async function parse({ line, isWhole }) {
  const silence = { write() {} };
  const program = createProgram({ stdout: silence, stderr: silence });
  for (const command of program.commands) {
    command.action(() => void READERS[command.name()]?.(command.opts(), command.args));
    if (isWhole) continue;
    for (const option of command.options) option.makeOptionMandatory(false);
    for (const argument of command.registeredArguments) argument.argOptional();
  }
  const words = line.match(/"[^"]*"|'[^']*'|\S+/g).map((word) => word.replace(/^(["'])(.*)\1$/, '$2'));
  await program.parseAsync(words, { from: 'user' }).catch((error) => {
    const isExcused = error.exitCode === 0 || (!isWhole && error.code === 'commander.optionMissingArgument');
    if (!isExcused) throw error;
  });
}

const EXAMPLES = [
  ...PAGES.flatMap((page) => examplesIn(page).map((example) => ({ page, ...example }))),
  ...commandsIn(Object.values(HELP).join('\n')).map((example) => ({ page: '--help', ...example })),
];

it.each(EXAMPLES)('$page: $line', async (example) => {
  await expect(parse(example)).resolves.toBeUndefined();
});

it('finds an example of every command in the docs', () => {
  const shown = EXAMPLES.filter(({ page, isWhole }) => page !== '--help' && isWhole).map(
    ({ line }) => line.split(' ')[0],
  );
  expect(new Set(shown)).toEqual(new Set(COMMANDS));
});

it.each([
  ['drain --before soon', '--before takes'],
  ['history --origin acme', 'unknown option'],
  ['package --set DRYRUN=true', 'is not a setting'],
  ['stats', 'unknown command'],
])('would notice "%s"', async (line, complaint) => {
  await expect(parse({ line, isWhole: false })).rejects.toThrow(complaint);
});
