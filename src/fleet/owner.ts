/** Where runners are registered: an organisation (`acme`) or a repository (`acme/api`). */
export type Owner = OwnerOfType<'Org'> | OwnerOfType<'Repo'>;

export type OwnerType = Owner['type'];

interface OwnerOfType<Type> {
  type: Type;
  name: string;
  /** The first App's installation, where a webhook has named it. It is only a hint. */
  installationId?: number;
}

export const ACCOUNT_NAME = /^\w[\w-]{0,99}$/;
export const REPOSITORY_NAME = /^(?!\.\.?$)[\w.-]{1,100}$/;

/** The organisation or user in `account` or `account/repository`. */
export const accountOf = (name: string): string => name.split('/')[0]!;

/** Reads an owner from a setting, a tag or a command line. From there on, its `type` says what it is. */
export function parseOwner(name: string): Owner | undefined {
  const [account = '', repository, ...rest] = name.split('/');
  if (!ACCOUNT_NAME.test(account) || rest.length > 0) return undefined;
  if (repository === undefined) return { type: 'Org', name };
  return REPOSITORY_NAME.test(repository) ? { type: 'Repo', name } : undefined;
}

export const isOwnerName = (name: string): boolean => parseOwner(name) !== undefined;

export const organization = (name: string): Owner => ({ type: 'Org', name });
export const repositoryNamed = (name: string): Owner => ({ type: 'Repo', name });

/** The owner whose runners serve a repository's jobs. */
export const ownerFor = (repository: string, type: OwnerType): Owner =>
  type === 'Org' ? organization(accountOf(repository)) : repositoryNamed(repository);

/** GitHub ignores letter case in names, so owners are compared and grouped by this. */
export const ownerKey = (owner: Owner): string => owner.name.toLowerCase();

export const isSameOwner = (a: Owner | undefined, b: Owner): boolean => a !== undefined && ownerKey(a) === ownerKey(b);

export const serves = (owner: Owner, repository: string): boolean =>
  isSameOwner(owner, ownerFor(repository, owner.type));
