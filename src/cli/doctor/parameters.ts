import { mapConcurrently } from '../../runtime/collections.js';
import { attempt, failed, type Failure } from '../../runtime/failure.js';
import { inAMinute, type Examination, type ValidHandler } from './examination.js';
import { findingsOf, type Finding } from './finding.js';

const { ok, fail } = findingsOf('ssm');

/** What to do about a resource that could not be read. `ifMissing` is a sentence without its full stop. */
export function fixFor({ kind }: Failure, ifMissing: string, rights: string): string {
  if (kind === 'not-found') return `${ifMissing}, or check --region and --profile.`;
  if (kind === 'denied') return `Your credentials need ${rights}, and so does the function's role.`;
  return 'Check the name, the network and any AWS_ENDPOINT_URL, then try again.';
}

function secretsOf({ settings }: ValidHandler): string[] {
  return [
    ...('appIdParameters' in settings
      ? [...settings.appIdParameters, ...settings.appKeyParameters, ...(settings.installationIdParameters ?? [])]
      : []),
    ...('secretParameter' in settings ? [settings.secretParameter] : []),
  ];
}

/** The SSM parameters that a handler reads. */
export function parametersOf(handler: ValidHandler): string[] {
  const { settings } = handler;
  const names = [
    ...secretsOf(handler),
    'tokenParameter' in settings && settings.tokenParameter,
    'amiParameter' in settings && settings.amiParameter,
    'poolsParameter' in settings && settings.poolsParameter,
    'releaseParameter' in settings && settings.releaseParameter,
    ...('allowListParameters' in settings ? settings.allowListParameters : []),
  ];
  return names.filter((name): name is string => !!name);
}

/** Returns a finding for each parameter's name. Each is read by itself, because one refusal fails a whole call. */
export async function checkParameters({ aws, handlers }: Examination): Promise<Map<string, Finding>> {
  const secrets = new Set(handlers.flatMap(secretsOf));
  const names = [...new Set(handlers.flatMap(parametersOf))];
  const findings = await mapConcurrently(names, async (name): Promise<[string, Finding]> => {
    const result = await attempt(aws.parameters.read([name], inAMinute()));
    if (!failed(result)) return [name, ok(`${name} can be read`)];
    const ifMissing = `Create the parameter${secrets.has(name) ? ' ("runnerctl setup" does so for a new App)' : ''}`;
    const fix = fixFor(result, ifMissing, 'ssm:GetParameters on it (and kms:Decrypt for a key of your own)');
    return [name, fail(result.message.includes(name) ? result.message : `${name}: ${result.message}`, fix)];
  });
  return new Map(findings);
}
