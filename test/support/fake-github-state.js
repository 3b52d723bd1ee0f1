// What the fake GitHub knows. Records use GitHub's field names, and tests may change them at any time.
import { generateKeyPairSync } from 'node:crypto';

/** Shared between fakes, because a key is slow to make. */
const keyPairs = [];

export const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();
export const accountOf = (name) => name.split('/')[0];

export function createState(clock) {
  let lastId = 1000;
  const now = () => new Date(clock.now()).toISOString();
  const push = (list, record) => list[list.push(record) - 1];

  const state = {
    apps: [],
    /** The release of the runner that GitHub gives to new runners. */
    offeredRelease: '2.330.0',
    /** Replace it to give a real runner a configuration that it can use. */
    jitConfigOf: (runner) => `jit-config-${runner.id}`,
    installations: [],
    /** Installation tokens by value. Clear it to revoke them. */
    tokens: new Map(),
    /** Classic tokens by value. Delete one to revoke it. */
    classicTokens: new Map(),
    repositories: [],
    runners: [],
    groups: [],
    runs: [],
    jobs: [],
    /** Oldest first. */
    deliveries: [],

    /** `keyBase64` is what the SSM parameter holds. */
    addApp() {
      const { publicKey, privateKey } = (keyPairs[state.apps.length] ??= generateKeyPairSync('rsa', {
        // GitHub's keys are twice as long, and take several times longer to make and to sign with.
        modulusLength: 1024,
      }));
      const pem = privateKey.export({ type: 'pkcs1', format: 'pem' });
      return push(state.apps, { id: 101 + state.apps.length, publicKey, pem, keyBase64: btoa(pem) });
    },

    /** Installs an App, by default the first. An organisation gets its default runner group. */
    install(login, fields = {}) {
      const installation = push(state.installations, {
        id: ++lastId,
        appId: state.apps[0].id,
        login,
        type: 'Organization',
        permissions: { actions: 'read', administration: 'write', organization_self_hosted_runners: 'write' },
        suspended_at: null,
        remaining: 5000,
        resetAt: clock.now() + 3_600_000,
        ...fields,
      });
      if (installation.type === 'Organization' && !state.groups.some((group) => group.owner === login)) {
        state.addGroup(login, { id: 1, name: 'Default', default: true });
      }
      return installation;
    },

    /** Returns the token's account, which holds its quota. The enterprise `big` gets its default runner group. */
    addClassicToken(value, fields) {
      const owner = 'enterprises/big';
      if (!state.groups.some((group) => group.owner === owner))
        state.addGroup(owner, { id: 1, name: 'Default', default: true });
      const user = {
        scopes: ['manage_runners:enterprise'],
        remaining: 5000,
        resetAt: clock.now() + 3_600_000,
        ...fields,
      };
      state.classicTokens.set(value, user);
      return user;
    },

    /** With `hidden: true`, no installation can see it. */
    addRepository: (full_name, fields) =>
      push(state.repositories, { full_name, private: true, pushed_at: now(), ...fields }),

    addGroup: (owner, fields) => push(state.groups, { owner, id: ++lastId, default: false, ...fields }),

    /** `owner` is `acme` or `acme/api`, and `labels` are plain names. */
    addRunner: (owner, fields) =>
      push(state.runners, { owner, id: ++lastId, os: 'linux', status: 'online', busy: false, labels: [], ...fields }),

    addRun: (repository, fields) => push(state.runs, { repository, id: ++lastId, status: 'queued', ...fields }),

    /** Without a `run_id`, the job gets a run of its own. */
    addJob(repository, { status = 'queued', ...fields } = {}) {
      const run_id = fields.run_id ?? state.addRun(repository, { status }).id;
      const times = { created_at: now(), started_at: now() };
      return push(state.jobs, { repository, id: ++lastId, run_id, status, labels: [], ...times, ...fields });
    },

    /** An `id` may be a bigint. */
    addDelivery(fields) {
      const id = ++lastId;
      const event = { event: 'workflow_job', action: 'queued', status_code: 200, redelivery: false };
      return push(state.deliveries, { id, guid: `guid-${id}`, delivered_at: now(), ...event, ...fields });
    },
  };
  return state;
}
