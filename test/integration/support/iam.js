// The part of IAM's evaluation that the modules' policies use. Anything else is an error rather than a guess.

const escaped = (text) => text.replace(/[$()+.[\\\]^{|}]/g, '\\$&');
const isLike = (value, pattern) =>
  new RegExp(`^${escaped(pattern).replaceAll('*', '.*').replaceAll('?', '.')}$`, 's').test(value);
const isLikeAny = (value, patterns) => patterns.some((pattern) => isLike(value, pattern));

const OPERATORS = {
  StringEquals: (value, accepted) => accepted.includes(value),
  StringLike: (value, patterns) => value !== undefined && isLikeAny(value, patterns),
  'ForAllValues:StringLike': (values = [], patterns) => values.every((value) => isLikeAny(value, patterns)),
  Null: (value, accepted) => accepted.includes(String(value === undefined)),
};

function grants({ Sid, Effect, Action, Resource, Condition = {}, ...rest }, { action, resource, context = {} }) {
  const unsupported = [...Object.keys(rest), ...Object.keys(Condition).filter((operator) => !OPERATORS[operator])];
  if (Effect !== 'Allow') unsupported.push(Effect);
  if (unsupported.length > 0) throw new Error(`Statement ${Sid} uses ${unsupported.join(', ')}, which is not modelled`);

  return (
    isLikeAny(action, Action) &&
    isLikeAny(resource, Resource) &&
    Object.entries(Condition).every(([operator, tests]) =>
      Object.entries(tests).every(([key, accepted]) => OPERATORS[operator](context[key], accepted)),
    )
  );
}

export const allows = (policy, request) => policy.Statement.some((statement) => grants(statement, request));
