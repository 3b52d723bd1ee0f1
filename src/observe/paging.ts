import { mapConcurrently } from '../runtime/collections.js';
import { PAGE_SIZE, type Page } from '../fleet/ports.js';

export interface Listing<T> {
  items: T[];
  /** False if the list changed, or was cut off, while it was read. Even if true, an entry may have slipped between pages. */
  steady: boolean;
}

/** Reads the first page, then the others side by side. An entry that slid between pages can come twice. */
export async function readAllPages<T>(
  readPage: (page: number) => Promise<Page<T>>,
  maxPages = Infinity,
): Promise<Listing<T>> {
  const first = await readPage(1);
  const pageCount = Math.min(maxPages, Math.ceil(first.total / PAGE_SIZE));
  if (pageCount <= 1) return { items: first.items, steady: first.total <= PAGE_SIZE };

  const others = await mapConcurrently(
    Array.from({ length: pageCount - 1 }, (_, index) => index + 2),
    readPage,
  );
  const items = [first, ...others].flatMap((page) => page.items);
  return { items, steady: items.length === first.total && others.every((page) => page.total === first.total) };
}
