// GitHub's OpenAPI description as a judge of requests and answers, and as a source of the fields that no test reads.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import Ajv from 'ajv';
import addFormats from 'ajv-formats';

/** Enterprise Cloud's description, which is github.com's with the enterprises' routes added. */
const DESCRIPTION_FILE = createRequire(import.meta.url).resolve('@octokit/openapi/generated/ghec.json');
/** GitHub documents these once for the whole API, and only here and there by operation. */
const COMMON_ERRORS = [401, 403, 404, 429, 500, 502, 503, 504];
const FILLERS = { uri: 'https://github.test/x', 'date-time': '2020-01-01T00:00:00Z', email: 'x@github.test' };

const ajv = addFormats(new Ajv({ strict: false, allErrors: true, code: { optimize: false } }));
const validators = new WeakMap();

/** Follows references, and rewrites OpenAPI's `nullable` as JSON Schema. */
function inline(description, node) {
  if (Array.isArray(node)) return node.map((item) => inline(description, item));
  if (node === null || typeof node !== 'object') return node;
  if (node.$ref) {
    const path = node.$ref.split('/').slice(1);
    return inline(
      description,
      path.reduce((parent, key) => parent[key], description),
    );
  }
  const { nullable, example: _one, examples: _many, ...rest } = node;
  const inlined = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, inline(description, value)]));
  return nullable ? { if: { type: 'null' }, else: inlined } : inlined;
}

function problemsWith(schema, value, where) {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(schema));
  const validate = validators.get(schema);
  return validate(value) ? [] : validate.errors.map((error) => `${where}${error.instancePath} ${error.message}`);
}

function fromText(text, { type }) {
  if (type === 'integer' && /^-?\d+$/.test(text)) return Number(text);
  if (type === 'boolean' && /^(true|false)$/.test(text)) return text === 'true';
  return text;
}

/** Adds a dull value for each required field that `value` lacks. */
function complete(schema, value) {
  if (schema.else) return value === undefined || value === null ? null : complete(schema.else, value);
  if (schema.allOf) return schema.allOf.reduce((filled, part) => complete(part, filled), value);
  if (schema.oneOf && value?.constructor === Object) return complete(schema.oneOf[0], value);
  if (Array.isArray(value)) return value.map((item) => complete(schema.items ?? {}, item));
  if (schema.type === 'object' && (value === undefined || value?.constructor === Object)) {
    const filled = { ...value };
    for (const [key, field] of Object.entries(schema.properties ?? {})) {
      if (filled[key] !== undefined || schema.required?.includes(key)) filled[key] = complete(field, filled[key]);
    }
    return filled;
  }
  if (value !== undefined) return value;
  const byType = { string: FILLERS[schema.format] ?? 'x', integer: 1, number: 1, boolean: false, array: [] };
  return schema.enum?.[0] ?? byType[schema.type];
}

const jsonSchemaOf = (part) => part?.content?.['application/json']?.schema;

function operation({ parameters = [], requestBody, responses }, commonError) {
  const answerFor = (status) => responses[status] ?? (COMMON_ERRORS.includes(status) ? commonError : undefined);
  return {
    requestProblems({ path, query, body }) {
      const problems = [];
      for (const [place, given] of Object.entries({ path, query })) {
        const described = parameters.filter((parameter) => parameter.in === place);
        for (const { name, required } of described) if (required && !given[name]) problems.push(`${name} is missing`);
        for (const [name, text] of Object.entries(given)) {
          const schema = described.find((parameter) => parameter.name === name)?.schema;
          // The schema of `created` is one time, but its description says that it takes a range, `FROM..TO` or `>=FROM`.
          const parts = name === 'created' ? text.replace(/^>=/, '').split('..') : [text];
          if (schema) problems.push(...parts.flatMap((part) => problemsWith(schema, fromText(part, schema), name)));
          else problems.push(`${name} is not a ${place} parameter`);
        }
      }
      const schema = jsonSchemaOf(requestBody);
      if (body === undefined) return requestBody?.required ? [...problems, 'the body is missing'] : problems;
      const unknown = Object.keys(body ?? {}).filter((key) => !schema?.properties?.[key]);
      return [
        ...problems,
        ...unknown.map((key) => `${key} is not a field of the body`),
        ...(schema ? problemsWith(schema, body, 'body') : []),
      ];
    },

    answerProblems(status, body) {
      if (!answerFor(status)) return [`${status} is not a described status`];
      const schema = jsonSchemaOf(answerFor(status));
      if (schema) return problemsWith(schema, body, 'answer');
      return body === undefined ? [] : [`a ${status} has no body`];
    },

    complete(status, body) {
      const schema = jsonSchemaOf(answerFor(status));
      return schema ? complete(schema, body) : body;
    },
  };
}

/** Keeps only the given routes of the 14 MB description. Each schema is compiled when it is first needed. */
export function describedOperations(routes) {
  const description = JSON.parse(readFileSync(DESCRIPTION_FILE, 'utf8'));
  const commonError = inline(description, description.components.responses.not_found);
  return new Map(
    routes.map((route) => {
      const [method, path] = route.split(' ');
      const described = description.paths[path]?.[method.toLowerCase()];
      if (!described) throw new Error(`GitHub has no route ${route}`);
      return [route, operation(inline(description, described), commonError)];
    }),
  );
}
