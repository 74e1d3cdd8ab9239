// Real `weir` processes on free ports, in a temporary folder. WEIR is the path of the binary.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';

export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 90_000);

/** Asks until `check` stops throwing. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await pause(200)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** An upstream that ends with the test `t`. Returns its port. */
export async function serve(t, handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}

export class Fleet {
  folder = mkdtempSync(join(tmpdir(), 'weir-'));
  env = { PATH: `${dirname(process.env.WEIR)}:${process.env.PATH}` };
  #children = [];

  /** Starts a coordinator that ends with the test `t`. The first of any `keys` is an admin's. */
  static async start(t, { config = {}, keys } = {}) {
    const fleet = new Fleet();
    t.after(() => fleet.stop());
    fleet.flags = [
      '--data',
      join(fleet.folder, 'data'),
      '--config',
      fleet.write('weir.yaml', JSON.stringify(config)),
    ];
    if (keys) {
      fleet.flags.push('--api-keys', fleet.write('keys', keys.join('\n')));
      fleet.env.WEIR_API_KEY = keys[0].split(':')[1];
    }
    await fleet.startCoordinator();
    return fleet;
  }

  /** Starts `weir dev --replicas 3`. Its ports are fixed, so it has a loopback address of its own. */
  static async startCluster(t) {
    const fleet = new Fleet();
    t.after(() => fleet.stop());
    const host = `127.77.${(process.pid >> 8) & 255}.${process.pid & 255}`;
    const flags = ['--replicas', '3', '--data', fleet.folder, '--listen', `${host}:17430`];
    const dev = fleet.spawn(process.env.WEIR, ['dev', ...flags]);
    [, fleet.env.WEIR_ADDRESS] = await dev.logs(/WEIR_ADDRESS=(\S+)/);
    fleet.urls = [17431, 17441, 17451].map((port) => `http://${host}:${port}`);
    fleet.url = fleet.urls[2];
    await eventually(() => fleet.shell('[ $(weir cluster status | grep -c standby) = 2 ]'));
    return fleet;
  }

  /** After the first time, on the same ports. */
  async startCoordinator() {
    const listen = this.env.WEIR_ADDRESS ?? '127.0.0.1:0';
    const http = this.url ? new URL(this.url).host : '127.0.0.1:0';
    this.coordinator = this.spawn(process.env.WEIR, [
      'coordinator',
      ...this.flags,
      '--listen',
      listen,
      '--http',
      http,
    ]);
    [, this.env.WEIR_ADDRESS, this.url] = await this.coordinator.logs(
      /is ready.* address=(\S+) http=(\S+)/,
    );
  }

  write(name, text) {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  /** The child's `logs(pattern)` waits for the next line of stderr that matches. */
  spawn(program, args) {
    // In a session of its own, or the kernel may wake one that a test has stopped, with its group.
    const child = spawn(program, args, {
      env: this.env,
      stdio: ['ignore', 'ignore', 'pipe'],
      detached: true,
    });
    this.#children.push(child);
    const lines = createInterface(child.stderr);
    child.logs = (pattern) =>
      new Promise((resolve, reject) => {
        const seen = [];
        const look = (line) => {
          seen.push(line);
          if (!pattern.test(line)) return;
          lines.off('line', look);
          resolve(line.match(pattern));
        };
        lines
          .on('line', look)
          .on('close', () => reject(new Error(`${program} ended:\n${seen.join('\n')}`)));
      });
    return child;
  }

  worker(type, script, ...flags) {
    const command = script ? ['--', 'sh', '-c', script] : [];
    return this.spawn(process.env.WEIR, [
      'worker',
      '--type',
      type,
      '--drain',
      '0s',
      ...flags,
      ...command,
    ]);
  }

  fetcher(...flags) {
    return this.worker('fetch', null, '--allow-net', '127.0.0.0/8', ...flags);
  }

  async reaches(id, state) {
    await eventually(async () => assert.equal((await this.job(id)).state, state));
  }

  async shell(script) {
    return (await promisify(execFile)('bash', ['-ec', script], { env: this.env })).stdout;
  }

  async http(path, body) {
    const response = await fetch(this.url + path, {
      method: body ? 'POST' : 'GET',
      headers: { 'X-API-Key': this.env.WEIR_API_KEY ?? '' },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  async metrics() {
    const headers = { 'X-API-Key': this.env.WEIR_API_KEY ?? '' };
    return (await fetch(`${this.url}/metrics`, { headers })).text();
  }

  call(method, request = {}) {
    return this.http(`/weir.v1.${method}`, request);
  }

  /** Submits `count` jobs, each the spec that `specOf` gives for its index. */
  async submit(count, specOf) {
    const { answers } = await this.call('Jobs/Submit', {
      jobs: Array.from({ length: count }, (_, i) => specOf(i)),
    });
    const refused = answers.find((answer) => answer.error);
    if (refused) throw new Error(refused.error);
  }

  async pool(name) {
    return (await this.call('Admin/Stats')).pools.find((pool) => pool.name === name);
  }

  async job(id) {
    return (await this.call('Jobs/Get', { id, reads_blobs: true })).job;
  }

  async stop() {
    for (const child of this.#children.toReversed()) {
      if (child.exitCode !== null || child.signalCode !== null) continue;
      child.kill('SIGCONT');
      child.kill('SIGTERM');
      await once(child, 'exit');
    }
    rmSync(this.folder, { recursive: true });
  }
}
