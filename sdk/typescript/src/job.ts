import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash } from 'node:crypto';

import { type Call, resultOf } from './call.js';
import { encode, parseJson } from './codec.js';
import type { Endpoint } from './connection.js';
import { JobFailed, Reject } from './errors.js';
import { dateOf, type Progress } from './info.js';
import { type Entry, Journal } from './journal.js';
import { type Duration, messageFrom, milliseconds } from './options.js';
import { traceparent } from './tracing.js';
import {
  type Children,
  type GrantRead,
  type JobSpec,
  type OutcomesRead,
  type SaveRequest,
  timeFrom,
} from './wire.js';

const MAX_CHILDREN = 100_000;
const CHILDREN_IN_MESSAGE = 1000;
const BYTES_IN_MESSAGE = 900_000; // With one more child of the largest size, it is under 2 MiB.

/** What a job needs of whatever runs it. @internal */
export interface Host {
  readonly endpoint: Required<Endpoint>;
  requirePipelines(): Promise<void>;
  save(job: Job, request: SaveRequest): Promise<void>;
  outcomes(job: Job, wait: number, position: number): Promise<OutcomesRead>;
  report(job: Job, text: string, progress?: Progress): void;
}

/** @internal */
export const currentJob = new AsyncLocalStorage<Job>();

const never = () => new Promise<never>(() => {});

/** The job that a handler is running. For a batch, the ids and keys are those of its first job. */
export class Job {
  readonly id: number;
  readonly type: string;
  readonly key: string;
  readonly tenant: string;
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
  /** Around a checkpoint. @internal */
  wrap = (checkpoint: Buffer) => checkpoint;
  /** @internal */
  readonly uses: { pool: string; weight: number }[] = [];
  /** The first is called once the attempt is to end with a wait, and the rest before its ack. @internal */
  readonly onWait: (() => unknown)[] = [];
  /** @internal */
  readonly steps: Promise<unknown>[] = [];
  /** @internal */
  failedChild?: JobFailed;
  /** @internal */
  stopped?: Error;
  readonly #isBatch: boolean;
  #abort?: AbortController;
  #journal?: Journal;
  #saving: Promise<unknown> = Promise.resolve();
  #saves = 0;
  #waiting = false;
  #wait?: { children: Children; position: number; entry: Entry };

  /** @internal */
  constructor(grant: GrantRead, host: Host, isBatch: boolean) {
    const { jobId, attempt, job } = grant.batch[0] ?? grant;
    this.id = jobId;
    this.type = job!.type;
    this.key = job!.key;
    this.tenant = job!.tenant;
    this.attempt = attempt;
    this.fence = grant.token;
    this.at = job!.at ? dateOf(job!.at) : undefined;
    this.traceparent = job!.traceparent;
    this.grant = grant;
    this.host = host;
    this.checkpoint = grant.checkpoint;
    this.#isBatch = isBatch;
  }

  /**
   * Aborts when the job is cancelled or out of time, or the worker is shutting down. Pass it to
   * `fetch` and its like. A handler that goes on for long after that is killed, with its process.
   */
  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.stopped) this.#abort.abort(this.stopped);
    return this.#abort.signal;
  }

  /** Says how far it has come, for `handle.progress()` and the dashboard. It throws once stopped. */
  progress(done: number, total = 0, message = ''): void {
    this.#throwIfStopped();
    const progress = { done, total, message: message.slice(0, 256).toWellFormed() };
    this.host.report(this, '', messageFrom('Progress', progress));
  }

  /** Adds a line to the job's log, as `console.log` does inside a handler. */
  log(line: string): void {
    this.host.report(this, `${line}\n`);
  }

  /** Says how much of a pool's rate it really used, as in `job.used({ tokens: 812 })`. */
  used(pools: Record<string, number>): void {
    for (const [pool, weight] of Object.entries(pools))
      this.uses.push(messageFrom('Use', { pool, weight }));
  }

  /**
   * Calls a function and stores what it returns, so that a retry or a resume skips it.
   *
   * ```ts
   * const chunks = await job.step('split', () => split(doc));
   * ```
   *
   * The value passes through JSON, so a Date comes back as text.
   */
  async step<T>(name: string, work: () => T | Promise<T>): Promise<T> {
    const what = `the step "${name}"`;
    const [position, entry] = this.#take(what);
    if (entry) return parseJson(entry.value!) as T;
    if (this.#waiting) return never();
    this.#throwIfStopped();
    const step = (async () => {
      const value = encode(await work());
      if (typeof value !== 'string')
        throw new Reject(`${what} returns bytes; return text, such as base64`);
      await this.#save(() => ({
        checkpoint: this.wrap(this.#journal!.put(position, { what, digest: '', value })),
      }));
      return parseJson(value) as T;
    })();
    this.steps.push(step);
    const value = await step;
    return this.#waiting ? never() : value;
  }

  /**
   * Runs other jobs, as its children, and returns their results in order. If one fails, it throws
   * JobFailed. Those that are unfinished after `timeout` are cancelled.
   *
   * ```ts
   * const vectors = await job.gather(chunks.map((chunk) => embed.call(chunk)));
   * ```
   *
   * Meanwhile it holds no slot and no permit: this run of the handler never goes on, not even into a
   * `finally`. The handler runs again from the top when they have finished.
   */
  async gather<R>(calls: Iterable<Call<R>>, options: { timeout?: Duration } = {}): Promise<R[]> {
    const results = await this.gatherSettled(calls, options);
    this.failedChild = results.find((each) => each instanceof JobFailed);
    if (this.failedChild) throw this.failedChild;
    return results as R[];
  }

  /** As `gather`, with a JobFailed in the place of each result that is missing. */
  async gatherSettled<R>(
    calls: Iterable<Call<R>>,
    { timeout }: { timeout?: Duration } = {},
  ): Promise<(R | JobFailed)[]> {
    const all = [...calls];
    if (all.length > MAX_CHILDREN)
      throw new Reject(`job.gather() takes up to ${MAX_CHILDREN} jobs, not ${all.length}`);
    const hash = createHash('sha256');
    for (const { spec } of all)
      hash.update(`${spec.type}\0${spec.key}\0`).update(spec.json ?? spec.raw ?? '');
    const [what, digest] = [`a gather of ${all.length}`, hash.digest('hex').slice(0, 32)];
    const [position, entry] = this.#take(what, digest);
    if (all.length === 0) return [];
    if (!entry) return this.#suspend(position, { what, digest }, all, timeout);

    const results: (R | JobFailed)[] = [];
    let page = this.grant.outcomes?.wait === entry.wait ? this.grant.outcomes : null;
    for (; results.length < all.length; page = null) {
      page ??= await this.host.outcomes(this, entry.wait!, results.length);
      for (const { jobId, state, result, error, position } of page.page) {
        results.push(
          state === 'SUCCEEDED'
            ? await resultOf(jobId, result, all[position]!.result)
            : new JobFailed(jobId, state.toLowerCase(), error),
        );
      }
    }
    return results;
  }

  /** Waits, for days if need be, with no slot and no permit. The handler then runs from the top. */
  async sleep(duration: Duration): Promise<void> {
    const [position, entry] = this.#take('a sleep');
    if (!entry)
      await this.#suspend(position, { what: 'a sleep', digest: '' }, [], milliseconds(duration));
  }

  /** @internal */
  stop(reason: string) {
    this.stopped ??= new DOMException(reason, 'AbortError');
    this.#abort?.abort(this.stopped);
  }

  /** The wait enters the journal only with the ack, so that no step's checkpoint has it sooner. @internal */
  endWithWait(): Children | undefined {
    if (!this.#wait) return undefined;
    const { children, position, entry } = this.#wait;
    return { ...children, checkpoint: this.wrap(this.#journal!.put(position, entry)) };
  }

  #throwIfStopped() {
    if (this.stopped) throw this.stopped;
  }

  #take(what: string, digest?: string) {
    if (this.#isBatch) throw new Reject(`a batch task can't have ${what}`);
    this.#journal ??= new Journal(this.checkpoint, this.grant.outcomes?.wait ?? 0);
    return this.#journal.take(what, digest);
  }

  /** One at a time, as a request with a lower number than the last is dropped. */
  #save(request: () => SaveRequest) {
    const send = () =>
      this.host.save(this, { ...request(), token: this.fence, number: ++this.#saves });
    return (this.#saving = this.#saving.then(send, send));
  }

  /** Of waits that are made at the same time, the others are made by later runs. */
  async #suspend(
    position: number,
    entry: Entry,
    calls: Call[],
    timeout?: Duration,
  ): Promise<never> {
    if (this.#waiting) return never();
    const length = timeout === undefined ? null : timeFrom(Math.max(milliseconds(timeout), 0.001));
    const trace = traceparent();
    let [jobs, size, staged]: [JobSpec[], number, number] = [[], 0, 0];
    this.#waiting = true;
    try {
      await this.host.requirePipelines();
      for (const call of calls) {
        if (jobs.length === CHILDREN_IN_MESSAGE || size > BYTES_IN_MESSAGE) {
          await this.#save(() => ({ children: jobs }));
          [jobs, size, staged] = [[], 0, staged + jobs.length];
        }
        jobs.push({ ...call.spec, traceparent: call.spec.traceparent || trace });
        size += call.size;
      }
    } catch (error) {
      this.#waiting = false;
      throw error;
    }
    this.#wait = { children: { jobs, staged, timeout: length }, position, entry };
    this.onWait[0]?.();
    return never();
  }
}
