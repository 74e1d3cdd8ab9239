// A runner and its guardian, as the supervisor sees them.
import { type ChildProcess, fork, type ForkOptions } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { closeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { Begun, newFile } from './begun.js';
import { Leftovers } from './leftovers.js';
import type { FromRunner, ToGuardian, ToRunner } from './messages.js';
import { type Frame, frameReader } from './output-pipe.js';
import { killFamily, marking } from './processes.js';
import { environmentForShell, hasShell, SHELL } from './shell.js';
import type { Settings } from './worker.js';

const STDIO = ['ignore', 'inherit', 'inherit', 'ipc'] as const;

function start(script: string, options: ForkOptions) {
  const child = fork(join(__dirname, script), {
    detached: true,
    serialization: 'advanced',
    stdio: [...STDIO],
    ...options,
  });
  child.on('error', () => {}); // A message came too late, and its end is noticed anyway.
  return { child, ended: new Promise((resolve) => child.on('exit', resolve)) };
}

const hasEnded = (child: ChildProcess) => child.exitCode !== null || child.signalCode !== null;

export class Child {
  readonly instance = randomUUID();
  readonly begun;
  readonly leftovers;
  private readonly mark = randomInt(2 ** 30, 2 ** 31);
  private readonly file = newFile();
  private readonly runner;
  private readonly guardian = start('guardian.js', { execArgv: [] });

  constructor(
    settings: Settings,
    onMessage: (message: FromRunner) => void,
    onFrames: (frames: Frame[]) => void,
  ) {
    const { app, roots, slots, capacity, grace, hidesKey, imports } = settings;
    const { instance, mark } = this;
    const execArgv = [
      ...process.execArgv,
      '--enable-source-maps',
      ...imports.map((each) => `--import=${each}`),
    ];
    const marked = hasShell && {
      execPath: SHELL,
      execArgv: ['-c', marking(mark), 'weir-runner', process.execPath, ...execArgv],
      env: environmentForShell(),
    };
    this.runner = start('runner.js', { execArgv, stdio: [...STDIO, this.file, 'pipe'], ...marked });
    this.runner.child.on('message', onMessage);
    const pipe = this.runner.child.stdio.at(-1)!;
    pipe.on('data', frameReader(onFrames)).on('error', () => {});
    this.begun = new Begun(this.file, slots);
    this.leftovers = new Leftovers(this.runner.child.pid!, mark);
    this.guard({ pid: this.runner.child.pid, mark });
    this.tell({ start: { app, roots, slots, capacity, grace, hidesKey, instance } });
  }

  tell(message: ToRunner) {
    this.runner.child.send(message);
  }

  guard(message: ToGuardian) {
    this.guardian.child.send(message);
  }

  get hasDied() {
    return hasEnded(this.runner.child);
  }

  get trouble() {
    const { exitCode, signalCode } = this.runner.child;
    if (this.hasDied)
      return signalCode ? `was killed by ${signalCode}` : `exited with code ${exitCode}`;
    return hasEnded(this.guardian.child) ? 'lost its guardian' : '';
  }

  /** It exits as a program does, so that it can flush what it has. */
  async letExit(patience: number) {
    if (!this.runner.child.connected) return;
    this.runner.child.disconnect();
    await Promise.race([this.runner.ended, sleep(patience, undefined, { ref: false })]);
  }

  /** Returns once it has ended, with all that it has started. */
  async kill() {
    await killFamily(this.runner.child.pid!, this.mark);
    this.guardian.child.kill('SIGKILL');
    await Promise.all([this.runner.ended, this.guardian.ended]);
  }

  close() {
    closeSync(this.file);
  }
}
