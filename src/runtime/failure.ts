export type FailureKind =
  /** Not attempted: no time was left. */
  | 'deadline'
  | 'rate-limited'
  /** A 5xx, a timeout, a lost connection or an unreadable answer. */
  | 'unavailable'
  /** Bad credentials, a missing right, or an App that is not installed. */
  | 'denied'
  | 'not-found'
  | 'conflict'
  /** Understood and refused: a busy runner, a protected instance, a bad parameter. */
  | 'rejected';

/** What every port throws. The message is safe to log: it never holds a request or its headers. */
export class Failure extends Error {
  override readonly name = 'Failure';
  readonly kind: FailureKind;
  /** The AWS error code or the HTTP status. */
  readonly code: string | undefined;
  readonly retryAfterMs: number | undefined;
  /** This attempt or an earlier one went unanswered, so a write may have happened, whatever `kind` says. */
  readonly inDoubt: boolean;

  constructor(
    kind: FailureKind,
    message: string,
    detail: { code?: string; retryAfterMs?: number; inDoubt?: boolean } = {},
  ) {
    super(message);
    this.kind = kind;
    this.code = detail.code;
    this.retryAfterMs = detail.retryAfterMs;
    this.inDoubt = kind === 'unavailable' || detail.inDoubt === true;
  }

  /** This failure, as the outcome of a call whose earlier attempt ended in `earlier`. */
  after(earlier: Failure | undefined): Failure {
    if (this.inDoubt || !earlier?.inDoubt) return this;
    const { kind, message, code, retryAfterMs } = this;
    return new Failure(kind, `${message} (an earlier attempt got no answer)`, { code, retryAfterMs, inDoubt: true });
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For a `catch` block. Ports throw only `Failure`, so anything else is a bug, and goes on with its stack. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}

/** For the adapters. The SDKs never report a service's fault with one of these errors, so it shows a bug of ours. */
export const isProgrammingError = (error: unknown): boolean =>
  error instanceof TypeError || error instanceof ReferenceError || error instanceof RangeError;

/** Turns a failed call into a value, so that one item's failure cannot stop the rest. A bug is still thrown. */
export const attempt = <T>(call: Promise<T>): Promise<T | Failure> => call.catch(asFailure);

export const failed = (result: unknown): result is Failure => result instanceof Failure;

/** For `.catch`, where one kind of failure is an ordinary answer. */
export const tolerate =
  (kind: FailureKind) =>
  (error: unknown): undefined => {
    if (failed(error) && error.kind === kind) return undefined;
    throw error;
  };
