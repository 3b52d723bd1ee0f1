import type { AwsSession } from '../../aws/session.js';
import type { Instance, InstanceState } from '../../fleet/instance.js';
import type { InstancePort, Services } from '../../fleet/ports.js';
import { inEnvironment } from '../../fleet/tags.js';
import { FallbackStore } from '../../ledger/fallback-store.js';
import { Ledger } from '../../ledger/ledger.js';
import { MemoryStore } from '../../ledger/memory-store.js';
import type { LedgerStore } from '../../ledger/store.js';
import { instancesOfRemovedPool } from '../../observe/removed-pools.js';
import { MINUTE_MS, systemClock } from '../../runtime/clock.js';
import { mapConcurrently } from '../../runtime/collections.js';
import { Deadline } from '../../runtime/deadline.js';
import { attempt, failed } from '../../runtime/failure.js';
import type { CommonSettings, GitHubSettings } from '../../settings/handlers.js';
import { connectAll, connectAws, type Clients } from '../../wiring/connect.js';
import { defaultClients } from '../../wiring/default-clients.js';
import { connectLedgerTable, defaultDynamoDbClient } from '../../wiring/ledger-table.js';
import { SILENT_RUNTIME, type DeployedPool, type Deployment } from '../deployment/deployment.js';
import { EXIT, type ExitCode } from '../exit.js';
import type { Terminal } from '../terminal.js';

export const stepDeadline = (): Deadline => new Deadline(systemClock, 2 * MINUTE_MS);

/**
 * The services from which a command learns about a deployment. When one of them cannot be read, the command answers
 * from the others, and `unknown` says what is missing from that answer.
 */
export class Sources {
  readonly deployment: Deployment;
  readonly session: AwsSession;
  readonly aws: Services<'instances' | 'images' | 'parameters' | 'queues'>;
  readonly table: LedgerStore | undefined;
  /** Unlike a handler's ledger, this one fails when its table does. */
  readonly ledger: Ledger | undefined;
  readonly #clients: Clients;
  readonly #unknown = new Set<string>();
  #hasFailed = false;
  #ledgerHasFailed = false;

  static async open(deployment: Deployment): Promise<Sources> {
    const session = await deployment.session();
    const client = deployment.ledgerTable ? await defaultDynamoDbClient(session) : undefined;
    return new Sources(deployment, session, await connectLedgerTable(client, deployment.ledgerTable, SILENT_RUNTIME));
  }

  private constructor(deployment: Deployment, session: AwsSession, table: LedgerStore | undefined) {
    this.deployment = deployment;
    this.session = session;
    this.table = table;
    this.ledger = table && new Ledger(table, SILENT_RUNTIME);
    this.#clients = defaultClients(session);
    this.aws = connectAws(this.#clients, SILENT_RUNTIME, { ssmWritesPerSecond: 1 });
  }

  /** Connects to GitHub as the Apps in the settings. */
  withGitHub(settings: CommonSettings & GitHubSettings): Services {
    return connectAll(this.#clients, SILENT_RUNTIME, settings);
  }

  /** EC2 as the pool's sweep sees it. */
  instancesOf({ removed }: DeployedPool): InstancePort {
    const { instances } = this.aws;
    if (!removed) return instances;
    const store = this.table ? new FallbackStore(this.table, systemClock) : new MemoryStore();
    return instancesOfRemovedPool({ instances, ledger: new Ledger(store, SILENT_RUNTIME) }, removed);
  }

  /** The instances of these pools, in any state unless `states` is given. */
  async listInstances(pools: DeployedPool[], states?: InstanceState[]): Promise<Instance[]> {
    const listings = await mapConcurrently(pools, (pool) =>
      this.instancesOf(pool).describe({ tags: inEnvironment(pool.environment), states }, stepDeadline()),
    );
    return listings.flat();
  }

  /** Returns undefined if the read fails, and notes that `what` could not be read. */
  async read<T>(what: string, call: (deadline: Deadline) => Promise<T>): Promise<T | undefined> {
    const result = await attempt(call(stepDeadline()));
    if (!failed(result)) return result;
    this.#hasFailed = true;
    this.noteUnknown(`${what} could not be read: ${result.message}`);
    return undefined;
  }

  /** Returns undefined if there is no ledger, or if it cannot be read. `ledgerState` tells which. */
  async readLedger<T>(call: (ledger: Ledger, deadline: Deadline) => Promise<T>): Promise<T | undefined> {
    const { ledger } = this;
    if (!ledger || this.#ledgerHasFailed) return undefined;
    const result = await this.read(`the ledger ${this.deployment.ledgerTable}`, async (deadline) => ({
      value: await call(ledger, deadline),
    }));
    if (!result) this.#ledgerHasFailed = true;
    return result?.value;
  }

  get ledgerState(): 'read' | 'none' | 'unreadable' {
    if (!this.ledger) return 'none';
    return this.#ledgerHasFailed ? 'unreadable' : 'read';
  }

  /** Whether a service refused a request or did not answer. */
  get hasFailed(): boolean {
    return this.#hasFailed;
  }

  get unknown(): string[] {
    return [...this.#unknown];
  }

  noteUnknown(statement: string): void {
    this.#unknown.add(statement);
  }

  warnOfUnknown(terminal: Terminal): void {
    for (const statement of this.#unknown) terminal.warn(statement);
  }

  exitCodeOr(code: ExitCode): ExitCode {
    return this.#hasFailed ? EXIT.unreachable : code;
  }
}
