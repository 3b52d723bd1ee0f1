/**
 * The value as a round trip through JSON would leave it, sharing every part that has not changed with `before`. So it
 * is `before` itself if nothing has changed. A record is mostly unchanged parts, and this does not read those again.
 */
export function asStored(value: unknown, before: unknown): unknown {
  if (value === before) return before;
  if (typeof value === 'number') return Number.isFinite(value) ? value : null;
  if (typeof value !== 'object' || value === null) return value ?? null;

  if (Array.isArray(value)) {
    const old: unknown[] | undefined = Array.isArray(before) ? before : undefined;
    const items = value.map((item, index) => asStored(item, old?.[index]));
    return old?.length === items.length && items.every((item, index) => item === old[index]) ? old : items;
  }

  const old = isRecord(before) ? before : undefined;
  const fields: Record<string, unknown> = {};
  let [count, isSame] = [0, true];
  for (const key of Object.keys(value)) {
    const field: unknown = value[key as keyof object];
    if (field === undefined) continue;
    const oldField = old && Object.hasOwn(old, key) ? old[key] : undefined;
    const stored = asStored(field, oldField);
    // A plain assignment to `__proto__`, which is a valid name for an account, would store nothing.
    if (key === '__proto__') Object.defineProperty(fields, key, { value: stored, enumerable: true });
    else fields[key] = stored;
    isSame &&= stored === oldField;
    count += 1;
  }
  return isSame && old && Object.keys(old).length === count ? old : fields;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
