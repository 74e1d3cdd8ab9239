import { setMaxListeners } from 'node:events';
import type { FileHandle } from 'node:fs/promises';

import type { Blobs } from './blobs.js';
import type { Chunk } from './chunks.js';
import type { Endpoint } from './connection.js';
import { Reject, TooLarge } from './errors.js';
import { dateOf, type Progress } from './info.js';
import type { Hold } from './loaded.js';
import type { Data } from './open-file.js';
import { messageFrom } from './options.js';
import type { BlobRead, GrantRead, OutcomesRead, SaveRequest } from './wire.js';

/** What a job needs of whatever runs it. @internal */
export interface Host {
  readonly endpoint: Required<Endpoint>;
  /** A digest of the app's code. */
  readonly source: string;
  /** Where callbacks reach the coordinator. */
  readonly publicUrl: string;
  readonly blobs: Pick<Blobs, 'upload' | 'download'>;
  /** The job has its resources, so its timeout starts. */
  onLoaded(job: BaseJob): void;
  save(job: BaseJob, request: SaveRequest): Promise<void>;
  outcomes(job: BaseJob, wait: number, position: number): Promise<OutcomesRead>;
  report(job: BaseJob, text: string, progress?: Progress): void;
  emit(job: BaseJob, chunk: Chunk): void;
  /** Resolves once the job's chunks so far are on disk. */
  flushOutput(job: BaseJob): Promise<void>;
}

/** A running job's grant, checkpoint and AbortSignal. `Job` adds steps, waits and output. */
export class BaseJob {
  readonly id: number;
  readonly type: string;
  readonly key: string;
  /** The tenant of each payload that the handler was given, in order. */
  readonly tenants: string[] = [];
  /** Counts from 1. Going on after a wait is no new attempt. */
  readonly attempt: number;
  /** Rises with every run. A resource that refuses lower ones than it has seen is safe. */
  readonly fence: number;
  /** The time that it was scheduled for. */
  readonly at?: Date;
  /** The W3C trace context that it was submitted with. */
  readonly traceparent: string;

  /** @internal */
  readonly grant: GrantRead;
  /** @internal */
  readonly host: Host;
  /** @internal */
  checkpoint?: Buffer;
  /** @internal */
  checkpointBlobs: BlobRead[];
  /** Its number, or 0. @internal */
  readonly lastWait: number;
  /** Around a checkpoint. @internal */
  wrap = (checkpoint: Buffer) => checkpoint;
  /** @internal */
  readonly uses: { pool: string; weight: number }[] = [];
  /** They are closed when the attempt ends. @internal */
  readonly files: FileHandle[] = [];
  /** Called once the attempt is to end with a wait. @internal */
  onWait = () => {};
  /** @internal */
  stopped?: Error;
  /** @internal */
  readonly isBatch: boolean;
  /** It is a batch of several tenants' jobs, of which none may learn of another. @internal */
  readonly isMixed: boolean;
  /** @internal */
  hold?: Hold;
  readonly #tenant: string;
  #abort?: AbortController;

  /** @internal */
  constructor(grant: GrantRead, host: Host, isBatch: boolean) {
    const { jobId, attempt, job } = grant.batch[0] ?? grant;
    this.id = jobId;
    this.type = job!.type;
    this.key = job!.key;
    this.#tenant = job!.tenant;
    this.isMixed = grant.batch.some((each) => each.job!.tenant !== job!.tenant);
    this.attempt = attempt;
    this.fence = grant.token;
    this.at = job!.at ? dateOf(job!.at) : undefined;
    this.traceparent = job!.traceparent;
    this.grant = grant;
    this.host = host;
    this.checkpoint = grant.checkpoint;
    this.checkpointBlobs = grant.checkpointBlobs;
    this.lastWait = grant.waits || (grant.outcomes?.wait ?? 0);
    this.isBatch = isBatch;
  }

  /** Whose job it is. It throws in a batch of several tenants, which has `tenants`. */
  get tenant(): string {
    if (this.isMixed) throw new TypeError('this batch has several tenants; use job.tenants');
    return this.#tenant;
  }

  /**
   * Aborts when the job is cancelled or out of time, or the worker is shutting down. Pass it to
   * `fetch` and its like. A handler that goes on for long after that is killed, with its process.
   *
   * It has nothing to do with the signals of `waitForSignal`.
   */
  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.stopped) this.#abort.abort(this.stopped);
    return this.#abort.signal;
  }

  /** Says how far it has come, for `handle.progress()` and the dashboard. It throws once stopped. */
  progress(done: number, total = 0, message = ''): void {
    if (this.stopped) throw this.stopped;
    const progress = { done, total, message: message.slice(0, 256).toWellFormed() };
    if (!this.isMixed) this.host.report(this, '', messageFrom('Progress', progress));
  }

  /** Adds a line to the job's log, as `console.log` does inside a handler. */
  log(line: string): void {
    if (!this.isMixed) this.host.report(this, `${line}\n`);
  }

  /**
   * Says how much of a pool's rate it really used, as in `job.used({ tokens: 812 })`. In a batch,
   * it is the total of all its jobs. A later call for a pool replaces an earlier one.
   */
  used(pools: Record<string, number>): void {
    for (const [pool, weight] of Object.entries(pools)) {
      const use = messageFrom<(typeof this.uses)[number]>('Use', { pool, weight });
      const earlier = this.uses.find((each) => each.pool === pool);
      if (earlier) earlier.weight = use.weight;
      else this.uses.push(use);
    }
  }

  /** One that is too large rejects the job, as another attempt would do no better. @internal */
  async upload(data: Data, what: string) {
    try {
      return await this.host.blobs.upload(data, this.#transferSignal());
    } catch (error) {
      throw error instanceof TooLarge ? new Reject(`${what}: ${error.message}`) : error;
    }
  }

  /** @internal */
  download(jobId: number, blob: BlobRead, toFile = false) {
    return this.host.blobs.download(jobId, blob, toFile, this.#transferSignal());
  }

  /** Steps side by side may each have a transfer. */
  #transferSignal() {
    setMaxListeners(0, this.signal);
    return this.signal;
  }

  /** @internal */
  stop(reason: string) {
    this.stopped ??= new DOMException(reason, 'AbortError');
    this.#abort?.abort(this.stopped);
  }
}
