import * as v from 'valibot';

/** Variables by name, as in a Lambda's environment. */
export type Environment = Readonly<Record<string, string | undefined>>;

export interface Variable<Value = unknown> {
  name: string;
  schema: v.GenericSchema<string, Value> | v.GenericSchema<unknown, Value>;
  /** The default, as text, for when the variable is unset or blank. */
  fallback?: string;
  required?: boolean;
  /** Another variable of the same group. Its value is used when this one is unset, in preference to `fallback`. */
  alternative?: Variable<Value | undefined>;
}

type Schema<Value> = Variable<Value>['schema'];
export type Variables = Record<string, Variable>;
export type SettingsOf<Group> = { [Key in keyof Group]: Group[Key] extends Variable<infer Value> ? Value : never };

export const required = <T>(name: string, schema: Schema<T>): Variable<T> => ({ name, schema, required: true });
export const optional = <T>(name: string, schema: Schema<T>): Variable<T | undefined> => ({ name, schema });
export const defaulted = <T>(name: string, schema: Schema<T>, fallback: string): Variable<T> => ({
  name,
  schema,
  fallback,
});

export interface SettingProblem {
  variable: string;
  problem: string;
}

/** Every problem with the settings, by variable name. Thrown before any call is made. */
export class SettingsError extends Error {
  override readonly name = 'SettingsError';
  readonly problems: SettingProblem[];

  constructor(problems: SettingProblem[]) {
    super(`Invalid settings: ${problems.map(({ variable, problem }) => `${variable}: ${problem}`).join('; ')}`);
    this.problems = problems;
  }
}

function describeIssue(issue: v.BaseIssue<unknown>): string {
  const path = v.getDotPath(issue);
  if (issue.path?.at(-1)?.origin === 'key') {
    return issue.expected === 'never' ? `${path} is not known (${issue.message})` : `${path} is missing`;
  }
  // Valibot's own messages already say what they received.
  const showsInput =
    typeof issue.input !== 'object' && issue.input !== undefined && !issue.message.includes('received');
  const got = showsInput ? `, got ${JSON.stringify(issue.input).slice(0, 80)}` : '';
  return `${path ? `${path}: ` : ''}${issue.message}${got}`;
}

/** Parses one variable's text. The value is usable only if there are no problems. */
export function parseVariable<T>(variable: Variable<T>, text: string | undefined): { value?: T; problems: string[] } {
  const given = text?.trim() || variable.fallback;
  if (given === undefined) return { problems: variable.required ? ['is required'] : [] };
  const result = v.safeParse(variable.schema, given, { abortPipeEarly: true });
  return result.success ? { value: result.output, problems: [] } : { problems: result.issues.map(describeIssue) };
}

/** One variable's value, whatever is wrong with the others. It is undefined if the variable itself is invalid. */
export const valueIn = <T>(environment: Environment, variable: Variable<T>): T | undefined =>
  parseVariable(variable, environment[variable.name]).value;

function valueOfAlternative({ name, alternative }: Variable, environment: Environment): unknown {
  if (!alternative || environment[name]?.trim()) return undefined;
  return valueIn(environment, alternative);
}

/** A check that involves several variables. A variable that did not parse is undefined in `settings`. */
export type Rule<Settings> = (settings: Partial<Settings>) => SettingProblem | undefined;

export function parseSettings<Group extends Variables>(
  environment: Environment,
  group: Group,
  rules: Rule<SettingsOf<Group>>[] = [],
): SettingsOf<Group> {
  const settings: Record<string, unknown> = {};
  const problems: SettingProblem[] = [];
  for (const [key, variable] of Object.entries(group)) {
    const parsed = parseVariable(variable, environment[variable.name]);
    settings[key] = valueOfAlternative(variable, environment) ?? parsed.value;
    problems.push(...parsed.problems.map((problem) => ({ variable: variable.name, problem })));
  }
  for (const rule of rules) {
    const broken = rule(settings as Partial<SettingsOf<Group>>);
    if (broken && !problems.some(({ variable }) => variable === broken.variable)) problems.push(broken);
  }
  if (problems.length > 0) throw new SettingsError(problems);
  return settings as SettingsOf<Group>;
}
