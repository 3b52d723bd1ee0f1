// The part of IAM's evaluation that the modules' policies use. Anything else is an error rather than a guess.

const escaped = (text) => text.replace(/[$()+.[\\\]^{|}]/g, '\\$&');
const isLike = (value, pattern) =>
  new RegExp(`^${escaped(pattern).replaceAll('*', '.*').replaceAll('?', '.')}$`, 's').test(value);
const isLikeAny = (value, patterns) => patterns.some((pattern) => isLike(value, pattern));

const OPERATORS = {
  StringEquals: (value, accepted) => accepted.includes(value),
  StringNotEquals: (value, refused) => !refused.includes(value),
  StringLike: (value, patterns) => value !== undefined && isLikeAny(value, patterns),
  StringNotLike: (value, patterns) => value === undefined || !isLikeAny(value, patterns),
  'ForAllValues:StringLike': (values = [], patterns) => values.every((value) => isLikeAny(value, patterns)),
  'ForAnyValue:StringLike': (values = [], patterns) => values.some((value) => isLikeAny(value, patterns)),
  Null: (value, accepted) => accepted.includes(String(value === undefined)),
};

/** A value that names a key which the request lacks matches nothing. */
const withVariables = (values, context) =>
  values.map((value) => value.replace(/\$\{(.+?)\}/g, (_, key) => context[key] ?? '\0'));

function applies({ Sid, Effect, Action, Resource, Condition = {}, ...rest }, { action, resource, context = {} }) {
  const unsupported = [...Object.keys(rest), ...Object.keys(Condition).filter((operator) => !OPERATORS[operator])];
  if (!['Allow', 'Deny'].includes(Effect)) unsupported.push(Effect);
  if (unsupported.length > 0) throw new Error(`Statement ${Sid} uses ${unsupported.join(', ')}, which is not modelled`);

  return (
    isLikeAny(action, Action) &&
    isLikeAny(resource, Resource) &&
    Object.entries(Condition).every(([operator, tests]) =>
      Object.entries(tests).every(([key, accepted]) =>
        OPERATORS[operator](context[key], withVariables(accepted, context)),
      ),
    )
  );
}

export function allows(policy, request) {
  const effects = policy.Statement.filter((statement) => applies(statement, request)).map(({ Effect }) => Effect);
  return effects.includes('Allow') && !effects.includes('Deny');
}
