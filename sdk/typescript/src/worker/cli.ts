#!/usr/bin/env node
// The command `weir-worker`.
import { existsSync } from 'node:fs';
import { parseArgs } from 'node:util';

import { messageOf } from '../errors.js';
import { milliseconds } from '../options.js';
import { now } from '../wire.js';
import { restartIfFirst } from './init.js';
import { log } from './messages.js';
import { serveProbes } from './probes.js';
import { restoreEnvironment } from './shell.js';
import { keepOneRunning } from './supervisor.js';
import { Worker } from './worker.js';

const USAGE = `Usage: weir-worker FILE[:EXPORT] [OPTIONS]

Runs the tasks of the App that FILE exports, by default as \`app\`. It finds the coordinator as the app
does: by WEIR_ADDRESS and WEIR_API_KEY.

  --slots N              Jobs at once in each process (4)
  --processes N          Each loads the resources for itself (1)
  --capacity N           What the sizes of each process's resources may come to (one job's)
  --drain DURATION       How long jobs may go on after SIGTERM (25s)
  --grace DURATION       How long a job has to stop, before its process is killed (5s)
  --root [WATCHED=]DIR   Where a watched folder is on this host
  --http HOST:PORT       Serve /healthz, /readyz and /metrics
  --name NAME            What stats and errors call it (HOST:PID)
  --no-hide-key          Let programs that tasks start see WEIR_API_KEY
  --import MODULE        Loaded before FILE, as by node's flag: tsx, or a tracing setup`;

function parse() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      slots: { type: 'string', default: process.env.SOURCE_POOL_WORKERS || '4' },
      processes: { type: 'string', default: '1' },
      capacity: { type: 'string' },
      drain: { type: 'string', default: '25s' },
      grace: { type: 'string', default: '5s' },
      root: { type: 'string', multiple: true, default: [] },
      http: { type: 'string' },
      name: { type: 'string', default: '' },
      import: { type: 'string', multiple: true, default: [] },
      'no-hide-key': { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  const count = (name: 'slots' | 'processes' | 'capacity', most: number) => {
    if (/^[1-9]\d*$/.test(values[name]!) && Number(values[name]) <= most)
      return Number(values[name]);
    throw new Error(`--${name}: must be from 1 to ${most}`);
  };
  const roots = values.root.map((each) => {
    const [, watched = '', folder = ''] = /^(?:(.*?)\/*=)?(.*)$/s.exec(each)!;
    if (!existsSync(folder)) throw new Error(`--root: "${folder}" is not a folder`);
    return [watched, folder];
  });
  if (positionals.length !== 1) throw new Error('give one file, such as tasks.js');
  return {
    app: positionals[0]!,
    name: values.name,
    slots: count('slots', 10_000),
    processes: count('processes', 256),
    capacity: values.capacity === undefined ? 0 : count('capacity', 1e9),
    drain: milliseconds(values.drain),
    grace: milliseconds(values.grace),
    roots: Object.fromEntries(roots),
    imports: values.import,
    hidesKey: !values['no-hide-key'],
    http: values.http,
  };
}

function exit(code: number, message: string): never {
  console.error(`weir-worker: ${message}`);
  process.exit(code);
}

async function main() {
  restoreEnvironment();
  let flags: ReturnType<typeof parse>;
  try {
    flags = parse();
  } catch (error) {
    exit(2, `${messageOf(error)}; --help lists the flags`);
  }
  await restartIfFirst();
  const worker = new Worker(flags);
  if (flags.http) {
    const port = await serveProbes(worker, flags.http).catch((error) =>
      exit(1, `--http: ${messageOf(error)}`),
    );
    log('info', `serving probes on port ${port}`);
  }
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      worker.killNow = worker.isDraining;
      worker.drainUntil = now() + flags.drain;
      if (!worker.killNow) log('info', 'draining; a second signal ends it at once');
    });
  }
  await Promise.all(Array.from({ length: flags.processes }, () => keepOneRunning(worker)));
  process.exit(worker.failed ? 1 : 0);
}

void main();
