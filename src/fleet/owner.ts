/** Where runners are registered: an organisation (`acme`) or a repository (`acme/api`). */
export interface Owner {
  type: 'Org' | 'Repo';
  name: string;
  /** The first App's installation, where a webhook has named it. Only a hint. */
  installationId?: number;
}

export const accountOf = (ownerOrRepository: string): string => ownerOrRepository.split('/')[0]!;

export const ownerNamed = (name: string): Owner => ({ type: name.includes('/') ? 'Repo' : 'Org', name });

/** The owner whose runners serve a repository's jobs. */
export const ownerFor = (repository: string, organizationRunners: boolean): Owner =>
  ownerNamed(organizationRunners ? accountOf(repository) : repository);

/** GitHub ignores case in names. */
export const ownerKey = (owner: Owner): string => owner.name.toLowerCase();

export const serves = (owner: Owner, repository: string): boolean =>
  ownerKey(owner) === ownerKey(ownerFor(repository, owner.type === 'Org'));

export const ACCOUNT_NAME = /^\w[\w-]{0,99}$/;
export const REPOSITORY_NAME = /^(?!\.\.?$)[\w.-]{1,100}$/;

export function isOwnerName(name: string): boolean {
  const [account = '', repository, ...rest] = name.split('/');
  return ACCOUNT_NAME.test(account) && rest.length === 0 && REPOSITORY_NAME.test(repository ?? 'none');
}
