export type Check = 'settings' | 'window' | 'aws' | 'ssm' | 'queues' | 'github' | 'rate-limit' | 'iam';

/** Whatever is not `ok` says what to do about it. */
export type Finding =
  | { check: Check; level: 'ok'; message: string }
  | { check: Check; level: 'fail' | 'warn' | 'skip'; message: string; fix: string };

export function findingsOf(check: Check) {
  const withFix =
    (level: 'fail' | 'warn' | 'skip') =>
    (message: string, fix: string): Finding => ({ check, level, message, fix });
  return {
    ok: (message: string): Finding => ({ check, level: 'ok', message }),
    fail: withFix('fail'),
    warn: withFix('warn'),
    skip: withFix('skip'),
  };
}
