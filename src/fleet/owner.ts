/** Where runners are registered: an organisation (`acme`), a repository (`acme/api`) or an enterprise (`enterprises/big`). */
export type Owner = OwnerOfType<'Org'> | OwnerOfType<'Repo'> | Enterprise;

export type Enterprise = OwnerOfType<'Enterprise'>;

export type OwnerType = Owner['type'];

interface OwnerOfType<Type> {
  type: Type;
  /** The owner's path on GitHub's website. */
  name: string;
}

/** Where a pool registers the runner for a job: with the job's organisation, with its repository, or with one enterprise. */
export type Scope = { type: 'Org' } | { type: 'Repo' } | Enterprise;

export const ACCOUNT_NAME = /^\w[\w-]{0,99}$/;
export const REPOSITORY_NAME = /^(?!\.\.?$)[\w.-]{1,100}$/;

/** GitHub reserves this name, so no repository can be mistaken for an enterprise. */
const ENTERPRISES = 'enterprises';

export const isEnterpriseName = (name: string): boolean => /^enterprises\//i.test(name);

/** The organisation or user in `account` or `account/repository`. An enterprise is an account of its own. */
export function accountOf(name: string): string {
  const slash = name.indexOf('/');
  return slash < 0 || isEnterpriseName(name) ? name : name.slice(0, slash);
}

/** Reads an owner from a setting, a tag or a command line. From there on, its `type` says what it is. */
export function parseOwner(name: string): Owner | undefined {
  const slash = name.indexOf('/');
  if (slash < 0) return ACCOUNT_NAME.test(name) ? organization(name) : undefined;
  if (!ACCOUNT_NAME.test(name.slice(0, slash))) return undefined;
  const inner = name.slice(slash + 1);
  if (isEnterpriseName(name)) return ACCOUNT_NAME.test(inner) ? enterprise(inner) : undefined;
  return REPOSITORY_NAME.test(inner) ? repositoryNamed(name) : undefined;
}

export const isOwnerName = (name: string): boolean => parseOwner(name) !== undefined;

export const organization = (name: string): Owner => ({ type: 'Org', name });
export const repositoryNamed = (name: string): Owner => ({ type: 'Repo', name });
export const enterprise = (slug: string): Enterprise => ({ type: 'Enterprise', name: `${ENTERPRISES}/${slug}` });

export const slugOf = ({ name }: Enterprise): string => name.slice(ENTERPRISES.length + 1);

/** The owner whose runners serve a repository's jobs. */
export function ownerFor(repository: string, scope: Scope): Owner {
  if (scope.type === 'Enterprise') return scope;
  return scope.type === 'Org' ? organization(accountOf(repository)) : repositoryNamed(repository);
}

/** GitHub ignores letter case in names, so owners are compared and grouped by this. */
export const ownerKey = (owner: Owner): string => owner.name.toLowerCase();

/** The same for the account of an owner or a repository. GitHub's rate limits go by account. */
export const accountKey = (name: string): string => accountOf(name).toLowerCase();

export const isSameOwner = (a: Owner | undefined, b: Owner): boolean => a !== undefined && ownerKey(a) === ownerKey(b);

/** Whether the owner's runners could take the repository's jobs. A name does not say which enterprise it is in, so any could. */
export const serves = (owner: Owner, repository: string): boolean => isSameOwner(owner, ownerFor(repository, owner));
