// What a job needs of the coordinator while it runs.
import { setTimeout as sleep } from 'node:timers/promises';

import type { BaseJob, Host } from '../base-job.js';
import { Blobs } from '../blobs.js';
import type { Chunk } from '../chunks.js';
import { Connection, type Endpoint, pause } from '../connection.js';
import { Invalid, isPassing } from '../errors.js';
import type { Progress } from '../info.js';
import type { OutcomesRead, SaveRequest } from '../wire.js';
import { writeFrame } from './output-pipe.js';
import { Reports } from './reports.js';

export class WorkerHost implements Host {
  readonly reports = new Reports();
  readonly blobs;
  publicUrl = '';
  /** By token: what to call once its output is stored. */
  readonly flushes = new Map<number, () => void>();
  private readonly connection;

  constructor(
    readonly endpoint: Required<Endpoint>,
    private readonly instance: string,
    readonly source: string,
    readonly onLoaded: (job: BaseJob) => void,
  ) {
    this.connection = new Connection(endpoint);
    this.blobs = new Blobs(endpoint);
  }

  async save(job: BaseJob, request: SaveRequest) {
    try {
      await this.call(job, 'Workers/Save', { ...request, instance: this.instance });
    } catch (error) {
      // If its attempt has ended, the order to stop is on its way.
      if (error instanceof Invalid) await sleep(1000, undefined, { signal: job.signal });
      throw error;
    }
  }

  async outcomes(job: BaseJob, wait: number, position: number) {
    const request = { id: job.id, wait, position, readsBlobs: true };
    return (await this.call<{ outcomes: OutcomesRead }>(job, 'Jobs/ListOutcomes', request))
      .outcomes;
  }

  report(job: BaseJob, text: string, progress?: Progress) {
    this.reports.add(job.fence, text, progress);
  }

  emit(job: BaseJob, chunk: Chunk) {
    writeFrame({ token: job.fence, chunk });
  }

  async flushOutput({ fence: token, signal }: BaseJob) {
    signal.throwIfAborted();
    let end!: () => void;
    await new Promise<void>((resolve) => {
      this.flushes.set(token, (end = resolve));
      signal.addEventListener('abort', end);
      writeFrame({ token });
    });
    signal.removeEventListener('abort', end);
    this.flushes.delete(token);
    signal.throwIfAborted();
  }

  private async call<T>(job: BaseJob, method: string, request: object): Promise<T> {
    for (; ; await pause(2)) {
      job.signal.throwIfAborted();
      try {
        return await this.connection.once<T>(method, request, 3000);
      } catch (error) {
        if (!isPassing(error)) throw error;
      }
    }
  }
}
