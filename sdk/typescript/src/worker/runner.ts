// The process that imports the app and runs its handlers.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

import { App, type Definition } from '../app.js';
import { Attempt } from '../attempt.js';
import { describe } from '../failure.js';
import { currentJob } from '../job.js';
import { hideKey } from '../key.js';
import { Loaded } from '../loaded.js';
import type { Finished } from '../session.js';
import { decode, type GrantRead, typeOf, type WorkResponseRead } from '../wire.js';
import { Begun } from './begun.js';
import { WorkerHost } from './host.js';
import { Loading } from './loading.js';
import { BEGUN_DESCRIPTOR, type FromRunner, log, type ToRunner } from './messages.js';
import { outlastSignals } from './processes.js';
import { tapConsole } from './reports.js';
import { restoreEnvironment } from './shell.js';
import { sourceDigest } from './source.js';
import { Strays } from './strays.js';

const LOOK_EVERY = 50;
const QUICK_MICROS = 1000;
const RESPONSE = typeOf('WorkResponse');

type Start = NonNullable<ToRunner['start']>;

// An app that finds `process.send` takes its parent for pm2 or the like, and talks to it.
const send = process.send!.bind(process);
delete process.send;

const tell = (message: FromRunner) => process.connected && send(message);

class Runner {
  readonly attempts = new Map<number, Attempt>();
  private readonly strays = new Strays(this.attempts, (pid, token) =>
    tell({ spawned: { pid, token } }),
  );
  private readonly host;
  private readonly begun;
  private readonly loaded;
  /** Acks that wait for strays, with their cells. */
  private readonly lingering = new Map<Finished, number>();
  /** The tasks whose last attempt was quick. */
  private readonly quick = new Set<Definition>();
  private finished: Finished[] = [];

  constructor(
    private readonly app: App,
    readonly start: Start,
    source: string,
  ) {
    this.host = new WorkerHost(app.client.endpoint, start.instance, source, (job) =>
      tell({ started: job.fence }),
    );
    this.begun = new Begun(BEGUN_DESCRIPTOR, start.slots);
    const loading = new Loading(start.grace, this.begun, async (message) => {
      this.flush();
      if (process.connected) await new Promise((resolve) => send(message, resolve));
    });
    this.loaded = new Loaded(app.resources.loaders, start.capacity, loading);
    process.on('message', (message: ToRunner) => this.take(message));
    setInterval(() => this.lookAfter(), LOOK_EVERY).unref();
  }

  async unloadAll() {
    await this.loaded.unloadAll();
    await this.app.resources.unloadUnsized();
  }

  private take({ grants, publicUrl, stored, stop, ping }: ToRunner) {
    if (publicUrl !== undefined) this.host.publicUrl = publicUrl;
    if (stored) this.host.flushes.get(stored)?.();
    if (grants) {
      // Each in a turn of its own, so that none counts as begun while an earlier handler blocks.
      for (const grant of decode<WorkResponseRead>(RESPONSE, grants.response).grants)
        setImmediate(() => void this.run(grant, grants.beginBy));
    }
    if (ping) tell({ pong: true });
    if (!stop) return;
    const reason = `the job is stopped: ${stop.reason.toLowerCase().replace('_', ' ')}`;
    setImmediate(() => {
      const attempt = this.attempts.get(stop.token);
      if (attempt) currentJob.run(attempt.job, () => attempt.stop(reason));
    });
  }

  private async run(grant: GrantRead, beginBy: number) {
    const { token } = grant;
    const { type } = (grant.batch[0] ?? grant).job!;
    const task = this.app.tasks.get(type)!.definition;
    // Acks go together, but don't wait behind a handler that may block or crash.
    if (!this.quick.has(task)) this.flush();
    const cell = this.begun.begin(token, beginBy);
    if (cell === undefined) return this.send({ token, ending: 'HANDED_BACK' });
    const attempt = new Attempt(task, grant, this.host, this.start.roots, this.loaded);
    this.attempts.set(token, attempt);
    const ack = await attempt.run();
    if (Number(ack.workMicros) < QUICK_MICROS) this.quick.add(task);
    else this.quick.delete(task);
    if (ack.error)
      log('warn', `job ${attempt.job.id} (${type}) ${ack.ending.toLowerCase()}: ${ack.error}`);
    if (!attempt.wasStopped || this.strays.haveEnded(token)) return this.send(ack, cell);
    tell({ returned: token });
    this.lingering.set(ack, cell);
  }

  private send(ack: Finished, cell?: number) {
    const { token } = ack;
    this.attempts.get(token)?.release();
    this.attempts.delete(token);
    this.strays.forget(token);
    const rest = this.host.reports.take(token);
    if (rest) tell({ reports: [{ token, log: rest }] });
    if (this.finished.push(ack) === 1) setImmediate(() => this.flush());
    if (cell !== undefined) this.begun.end(cell);
  }

  private flush() {
    if (this.finished.length > 0) tell({ finished: this.finished.splice(0) });
  }

  private lookAfter() {
    for (const [ack, cell] of this.lingering)
      if (this.strays.haveEnded(ack.token) && this.lingering.delete(ack)) this.send(ack, cell);
    const reports = this.host.reports.takeAll();
    if (reports.length > 0) tell({ reports });
  }
}

/** An error that a job's callback or promise leaves uncaught is that job's, and no other's. */
function onUncaught(error: unknown, runner?: Runner) {
  const job = currentJob.getStore();
  const attempt = job && runner?.attempts.get(job.fence);
  if (attempt) return tell({ failing: attempt.fail(error, runner!.start.grace / 4) });
  const whose = job ? `job ${job.id} (${job.type}), which has ended,` : 'the app';
  log('error', `${whose} left an error uncaught: ${describe(error)}`);
  if (!job && process.listenerCount('uncaughtException') === 1) process.exit(1);
}

function exit(message: string): never {
  process.stderr.write(`weir-worker: ${message}\n`);
  process.exit(1);
}

async function importApp(target: string) {
  const [, file = '', name = 'app'] = /^(.+?)(?::([\w$]+))?$/s.exec(target) ?? [];
  if (!existsSync(file)) exit(`there is no file "${file}" in ${process.cwd()}`);
  const module = await import(pathToFileURL(resolve(file)).href).catch((error) => {
    if (error.code !== 'ERR_UNKNOWN_FILE_EXTENSION') throw error;
    exit(`this Node can't run ${file} by itself; compile it, or install tsx and give --import tsx`);
  });
  const app: unknown = [module[name], module.default?.[name], module.default].find(
    (each) => each instanceof App,
  );
  if (!(app instanceof App))
    exit(`${file} exports no App named "${name}" from this copy of weir-sdk`);
  if (app.tasks.size === 0) exit(`${target} has no tasks`);
  return app;
}

async function main() {
  const [{ start }] = (await once(process, 'message')) as [{ start: Start }];
  // Unless the app has left something open, it exits as a program does, and so flushes what it has.
  process.on('disconnect', async () => {
    await runner
      ?.unloadAll()
      .catch((error) => log('error', `an unload failed: ${describe(error)}`));
    setTimeout(() => process.exit(), 1000).unref();
  });
  const app = await importApp(start.app);
  const { endpoint } = app.client;
  const revisions: Record<string, string> = {};
  for (const [type, { definition }] of app.tasks)
    if (definition.revision) revisions[type] = definition.revision;
  const source = sourceDigest(revisions);
  if (start.hidesKey) hideKey();
  await app.resources.loadUnsized();
  tapConsole();
  runner = new Runner(app, start, source);
  const types = [...app.tasks.keys()];
  const batchTypes = types.filter((type) => app.tasks.get(type)!.definition.kind === 'batch');
  const { declaration, needsResources } = app;
  tell({ ready: { endpoint, types, batchTypes, revisions, declaration, needsResources } });
}

let runner: Runner | undefined;

outlastSignals();
restoreEnvironment();
process.on('uncaughtException', (error) => onUncaught(error, runner));
main().catch((error) => exit(describe(error)));
