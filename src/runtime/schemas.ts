// Schemas that the readers of messages and events share.
import * as v from 'valibot';

export const wholeNumber = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

/** An optional field that reads as absent if it is damaged, because that is no reason to lose a live job's message. */
export const optionalOrIgnored = <Schema extends v.GenericSchema>(schema: Schema) =>
  v.optional(v.fallback(v.optional(schema), undefined));
