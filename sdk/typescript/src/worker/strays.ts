// Notes the timers, HTTP requests, threads and processes that each job starts, in the runner.
import { createHook } from 'node:async_hooks';
import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import type { ClientRequest } from 'node:http';
import type { Worker } from 'node:worker_threads';

import { currentJob } from '../job.js';
import { currentLoad } from '../loaded.js';
import { SHARED } from './leftovers.js';

interface Started {
  /** Each says whether something is still going on. */
  checks: (() => boolean)[];
  pruneAt: number;
}

export class Strays {
  private readonly started = new Map<number, Started>();
  /** For the jobs that are waited for: whether any of their code has run since the last look. */
  private readonly stirred = new Map<number, boolean>();

  constructor(
    private readonly running: Map<number, unknown>,
    onSpawn: (pid: number, token: number) => void,
  ) {
    createHook({
      init: (_, type, __, resource) => {
        if (type === 'Timeout') {
          const timer = resource as NodeJS.Timeout & { _destroyed: boolean };
          this.add(() => timer.hasRef() && !timer._destroyed);
        }
        if (this.stirred.size === 0) return;
        const token = this.owner();
        if (token && this.stirred.has(token)) this.stirred.set(token, true);
      },
    }).enable();
    subscribe('undici:request:create', (message) => {
      const { request } = message as { request: { completed: boolean; aborted: boolean } };
      this.add(() => !request.completed && !request.aborted);
    });
    subscribe('http.client.request.start', (message) => {
      const { request } = message as { request: ClientRequest };
      this.add(() => !request.destroyed);
    });
    // A thread is not terminated, as it may be a pool's, and working for another job.
    subscribe('worker_threads', (message) => {
      const { worker } = message as { worker: Worker };
      this.add(() => worker.threadId !== -1);
    });
    subscribe('child_process', (message) => {
      const child = (message as { process: ChildProcess }).process;
      const token = this.owner() ?? (currentLoad.getStore() && SHARED);
      if (token !== undefined) process.nextTick(() => child.pid && onSpawn(child.pid, token));
    });
  }

  /** Whether all of the job's have ended, and its code has been still since the last call. */
  haveEnded(token: number) {
    const wasStill = this.stirred.get(token) === false;
    this.stirred.set(token, false);
    return wasStill && !this.started.get(token)?.checks.some((goesOn) => goesOn());
  }

  forget(token: number) {
    this.started.delete(token);
    this.stirred.delete(token);
  }

  private owner() {
    const token = currentJob.getStore()?.fence;
    return token && this.running.has(token) ? token : undefined;
  }

  private add(goesOn: () => boolean) {
    const token = this.owner();
    if (!token) return;
    const started = this.started.get(token) ?? { checks: [], pruneAt: 64 };
    this.started.set(token, started);
    if (started.checks.length >= started.pruneAt) {
      started.checks = started.checks.filter((check) => check());
      started.pruneAt = 2 * started.checks.length + 64;
    }
    started.checks.push(goesOn);
  }
}
