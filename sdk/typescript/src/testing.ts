/**
 * For the tests of an app. `run` needs no coordinator, and `startCoordinator` starts a real one.
 * @module
 */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

import type { App, Task } from './app.js';
import { resultIn } from './blobs.js';
import { resultOf, specsOf } from './call.js';
import { Client, closeAll } from './client.js';
import type { WatchedFile } from './files.js';
import { Local } from './local.js';
import type { JobOptions } from './options.js';

/** Settings for `run`. */
export interface RunOptions extends JobOptions {
  /** Any other apps that its children belong to. */
  apps?: App[];
  /** By name, the values of the signals that it is sent. With none left, a wait times out at once. */
  signals?: Record<string, readonly unknown[]>;
  /** Its chunks are added to this. */
  output?: unknown[];
}

/**
 * Runs one attempt of a task here, and returns its result or throws its error.
 *
 * ```ts
 * assert.equal(await run(index, { path: 'a.md' }), 3);
 * ```
 *
 * Values pass through JSON, and the handler runs again after each wait, as they would on a worker.
 * Children run one by one, or in full batches if their task takes batches. Sleeps
 * are skipped. Resources stay loaded until a job needs others.
 */
export async function run<P, R>(
  task: Task<P, R>,
  payload: P,
  { apps = [], signals = {}, output = [], ...options }: RunOptions = {},
): Promise<R> {
  if (task.definition.kind === 'file') {
    const { path, name, deleted } = payload as WatchedFile;
    payload = {
      root: resolve(path).slice(0, -name.length),
      path: name,
      event: deleted ? 'DELETE' : 'UPSERT',
    } as P;
  }
  const call = task.call(payload, options);
  for (const app of [task.app, ...apps]) await app.resources.loadUnsized();
  const local = new Local([task.app, ...apps], signals, output);
  const [ended] = await local.run(await specsOf([call], local.blobs.upload));
  if (ended!.state !== 'SUCCEEDED') throw ended!.thrown;
  return resultOf(ended!.jobId, await resultIn(ended!, ended!.jobId, local.blobs), call.result);
}

/** A real coordinator, for a test. */
export interface Coordinator {
  readonly address: string;
  readonly client: Client;
  /** Runs `weir-worker` until `stop`, and returns once it has connected. */
  startWorker(file: string, ...flags: string[]): Promise<void>;
  stop(): Promise<void>;
}

/**
 * Starts the program that WEIR_BINARY names, or `weir`, on a free port and with a temporary folder.
 * Until it is stopped, WEIR_ADDRESS points to it. `config` is the text of a config file.
 *
 * ```ts
 * const coordinator = await startCoordinator();
 * t.after(() => coordinator.stop());
 * await coordinator.startWorker('tasks.js');
 * ```
 */
export async function startCoordinator(config = ''): Promise<Coordinator> {
  const folder = await mkdtemp(join(tmpdir(), 'weir-'));
  const children: ChildProcess[] = [];
  const names = ['ADDRESS', 'API_KEY', 'API_KEYS', 'TLS_CA', 'TLS_CERT', 'TLS_KEY'].map(
    (name) => `WEIR_${name}`,
  );
  const before = Object.entries(process.env).filter(([name]) => names.includes(name));
  const reset = () => {
    for (const name of names) delete process.env[name];
    closeAll();
  };

  const start = (command: string, words: string[], ready: RegExp) =>
    new Promise<string>((resolve, reject) => {
      const child = spawn(command, words, { stdio: ['ignore', 'inherit', 'pipe'] });
      let said: string | undefined = '';
      child.on('spawn', () => children.unshift(child));
      child.on('error', (cause) =>
        reject(new Error(`cannot run ${command}; install it, or set WEIR_BINARY`, { cause })),
      );
      child.on('close', () => reject(new Error(`${words.join(' ')} did not start:\n${said}`)));
      child.stderr.setEncoding('utf8').on('data', (text: string) => {
        if (said === undefined) return void process.stderr.write(text);
        const found = ready.exec((said += text));
        if (!found) return;
        said = undefined;
        resolve(found[1]!);
      });
    });

  async function stop() {
    reset();
    Object.assign(process.env, Object.fromEntries(before));
    for (const child of children.splice(0)) {
      if (child.kill()) await once(child, 'exit');
    }
    await rm(folder, { recursive: true, force: true });
  }

  reset();
  try {
    await writeFile(join(folder, 'weir.yaml'), config);
    const flags = ['--data', join(folder, 'data'), '--config', join(folder, 'weir.yaml')];
    const words = ['coordinator', ...flags, '--listen', '127.0.0.1:0', '--http', '127.0.0.1:0'];
    process.env.WEIR_ADDRESS = await start(
      process.env.WEIR_BINARY || 'weir',
      words,
      /is ready address=(\S+)\s/,
    );
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    address: process.env.WEIR_ADDRESS,
    client: new Client(),
    async startWorker(file, ...flags) {
      const words = [join(__dirname, 'worker', 'cli.js'), file, '--drain', '0s', ...flags];
      await start(process.execPath, words, /(connected) to the coordinator/);
    },
    stop,
  };
}
