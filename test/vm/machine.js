import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';

const GUEST = join(import.meta.dirname, '../../.tools/vm');
export const BASE_IMAGE = join(GUEST, 'disk');

/** All that the guest can reach. qemu forwards each address to a loopback server. */
export const ADDRESSES = { gateway: 'http://10.0.2.100', broker: 'http://10.0.2.101' };

const KERNEL_ARGUMENTS = [
  'root=/dev/vda rw console=ttyS0 loglevel=3 ds=nocloud mitigations=off fsck.mode=skip',
  // A login prompt would end systemd's reports on the console.
  'systemd.mask=serial-getty@ttyS0.service systemd.mask=getty@tty1.service systemd.show_status=true',
  ...['AWS_EC2_METADATA_SERVICE_ENDPOINT', 'AWS_ENDPOINT_URL', 'AWS_ENDPOINT_URL_EC2'].map(
    (name) => `systemd.setenv=${name}=${ADDRESSES.gateway}`,
  ),
].join(' ');

// Some virtual hosts have /dev/kvm without the processor's support for it, and a guest hangs there.
const HAS_KVM = fs.existsSync('/dev/kvm') && /\b(vmx|svm)\b/.test(fs.readFileSync('/proc/cpuinfo', 'utf8'));

/** It only turns a hang into a message, so it is far above any real wait. */
const WAIT_LIMIT_MS = 20 * 60_000;
const TICKS_PER_SECOND = 100;

/** An instance in qemu. Its disk is a copy of `image`, and lasts from one start to the next. */
export class Machine {
  #qemu;
  #output = '';

  constructor(directory, { id, image, userData, servers }) {
    Object.assign(this, { directory, servers, disk: join(directory, 'disk') });
    fs.mkdirSync(join(directory, 'seed'), { recursive: true });
    fs.writeFileSync(join(directory, 'seed/meta-data'), JSON.stringify({ 'instance-id': id, 'local-hostname': id }));
    fs.writeFileSync(join(directory, 'seed/user-data'), userData);
    execFileSync('cp', ['--sparse=always', image, this.disk]);
  }

  /** As on EC2, the local disks are blank at every start. */
  start({ localDisks = 0 } = {}) {
    const forwards = Object.entries(ADDRESSES).map(
      ([name, address]) =>
        `guestfwd=tcp:${new URL(address).hostname}:80-cmd:nc -N 127.0.0.1 ${new URL(this.servers[name].url).port}`,
    );
    const options = [
      ['-machine', `accel=${HAS_KVM ? 'kvm:tcg' : 'tcg'}`, '-cpu', 'Nehalem', '-smp', '1', '-m', '2048'],
      ['-nodefaults', '-no-reboot', '-display', 'none', '-device', 'virtio-rng-pci'],
      ['-serial', 'stdio', '-monitor', 'unix:monitor,server,nowait'],
      ['-kernel', join(GUEST, 'kernel'), '-initrd', join(GUEST, 'initrd'), '-append', KERNEL_ARGUMENTS],
      ['-drive', 'file=disk,format=raw,if=virtio,cache=unsafe'],
      ['-drive', 'driver=vvfat,dir=seed,label=CIDATA,if=virtio,readonly=on'],
      ['-netdev', `user,id=net,restrict=on,ipv6=off,${forwards.join()}`],
      ['-device', 'virtio-net-pci,netdev=net,romfile='],
      ...Array.from({ length: localDisks }, (_, index) => this.#blankDisk(`local${index}`)),
    ];
    this.#output = '';
    this.#qemu = spawn('qemu-system-x86_64', options.flat(), { cwd: this.directory });
    for (const stream of [this.#qemu.stdout, this.#qemu.stderr])
      stream.setEncoding('utf8').on('data', (text) => (this.#output += text));
    this.#qemu.on('close', () => (this.#qemu = undefined));
  }

  /** What the latest start has printed. */
  get console() {
    return stripVTControlCharacters(this.#output);
  }

  #blankDisk(name) {
    fs.writeFileSync(join(this.directory, name), '');
    fs.truncateSync(join(this.directory, name), 2 ** 30);
    return ['-drive', `file=${name},format=raw,if=none,id=${name}`, '-device', `nvme,drive=${name},serial=${name}`];
  }

  /** Waits for a condition, and fails at once if the machine goes off first. */
  until = async (condition) => {
    const limit = Date.now() + WAIT_LIMIT_MS;
    while (!(await condition())) {
      if (!this.#qemu) throw new Error(`The machine went off before ${condition}`);
      if (Date.now() > limit) throw new Error(`Gave up waiting for ${condition}`);
      await sleep(100);
    }
  };

  /** The real time and qemu's own CPU time, in seconds. The second does not grow when the host is busy. */
  clocks() {
    const fields = fs.readFileSync(`/proc/${this.#qemu.pid}/stat`, 'utf8').split(' ');
    return { real: performance.now() / 1000, cpu: (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND };
  }

  /** A reboot or a crash ends qemu too, so the kernel must have said that it powers off. */
  poweredOff() {
    return this.until(() => !this.#qemu && this.console.includes('reboot: Power down'));
  }

  /** Presses the power button, as EC2 does to stop an instance. */
  async stop() {
    const monitor = connect(join(this.directory, 'monitor')).resume();
    monitor.write('system_powerdown\n');
    await this.poweredOff();
    monitor.destroy();
  }

  async kill() {
    if (this.#qemu?.kill('SIGKILL')) await once(this.#qemu, 'close');
  }

  /** Copies folders off the disk of a machine that is off. Returns the copy's root. */
  extract(...folders) {
    const root = fs.mkdtempSync(join(this.directory, 'files-'));
    execFileSync('/sbin/debugfs', ['-R', `rdump ${folders.join(' ')} ${root}`, this.disk], { stdio: 'pipe' });
    return root;
  }
}
