/** Exit codes are promised for good. */
export const EXIT = { ok: 0, findings: 1, usage: 2, unreachable: 3, notInFleet: 4, bug: 70 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** A mistake that the user can put right. It is printed without a stack, and `advice` below it. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
  readonly advice: string[];

  constructor(message: string, ...advice: string[]) {
    super(message);
    this.advice = advice;
  }
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file or directory',
  EISDIR: 'it is a directory',
  EACCES: 'permission denied',
};

/** Runs `work`, and turns what the file system refuses into a `UsageError`. */
export function withFile<T>(verb: 'read' | 'write', path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { syscall, code = '', message } = error as NodeJS.ErrnoException;
    throw syscall ? new UsageError(`cannot ${verb} ${path}: ${FILE_PROBLEMS[code] ?? message}`) : error;
  }
}
