import { AsyncLocalStorage } from 'node:async_hooks';

import { BaseJob } from './base-job.js';
import type { Call } from './call.js';
import type { Schema, Stored } from './codec.js';
import { type JobFailed, Reject } from './errors.js';
import { type Duration, milliseconds } from './options.js';
import { callbackUrl } from './signals.js';
import { Steps } from './steps.js';

/** @internal */
export const currentJob = new AsyncLocalStorage<Job>();

/** The job that a handler is running. For a batch, the ids and keys are those of its first job. */
export class Job extends BaseJob {
  /** @internal */
  madeSteps?: Steps;

  /**
   * Calls a function and stores what it returns, so that a retry or a resume skips it.
   *
   * ```ts
   * const chunks = await job.step('split', () => split(doc));
   * ```
   *
   * The value passes through JSON, so a Date comes back as text. Each step of a job needs a name of its own.
   */
  async step<T>(name: string, work: () => T | Promise<T>): Promise<Stored<T>> {
    return this.steps.step(name, work) as Promise<Stored<T>>;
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
  gather<R>(calls: Iterable<Call<R>>, { timeout }: { timeout?: Duration } = {}): Promise<R[]> {
    return this.steps.gather([...calls], timeout, false) as Promise<R[]>;
  }

  /** As `gather`, with a JobFailed in the place of each result that is missing. */
  gatherSettled<R>(
    calls: Iterable<Call<R>>,
    { timeout }: { timeout?: Duration } = {},
  ): Promise<(R | JobFailed)[]> {
    return this.steps.gather([...calls], timeout, true) as Promise<(R | JobFailed)[]>;
  }

  /** Waits, for days if need be, with no slot and no permit. The handler then runs from the top. */
  sleep(duration: Duration): Promise<void> {
    return this.steps.sleep(milliseconds(duration));
  }

  /**
   * Waits for the next signal of this name, as `sleep` waits, and returns its value. One that came
   * earlier is not lost. `handle.sendSignal` sends one.
   *
   * ```ts
   * const approved = await job.waitForSignal('approved', { value: z.boolean(), timeout: '3d' });
   * ```
   *
   * It throws SignalTimeout after `timeout`, and InvalidSignal if the value doesn't fit the schema
   * `value`. With no schema, a value that is not JSON is a Buffer. `bytes` gives any value as one.
   */
  waitForSignal<T = unknown>(
    name: string,
    { timeout, value }: { timeout?: Duration; value?: Schema<unknown, T> } = {},
  ): Promise<T> {
    return this.steps.waitForSignal(name, timeout, value) as Promise<T>;
  }

  /**
   * Makes a URL that takes one POST, with no API key, and sends its body to this job as a signal.
   * Each call makes another, so hand it out in a step.
   *
   * ```ts
   * await job.step('order', () => provider.render(video, { webhook: job.callbackUrl('done') }));
   * const report = await job.waitForSignal('done');
   * ```
   */
  callbackUrl(name: string): string {
    return callbackUrl(this, name);
  }

  /**
   * Adds text, bytes or a JSON value to the job's output, which `handle.stream()` reads at once. It
   * never waits for a reader or the network, and throws once the job is stopped.
   *
   * ```ts
   * for await (const token of llm.stream(prompt)) job.emit(token);
   * ```
   *
   * A chunk may have 1 MiB, and a job 64 MiB. When the handler runs again after a wait, what it has
   * emitted before is not repeated.
   */
  emit(chunk: unknown): void {
    if (this.stopped) throw this.stopped;
    if (this.isBatch) throw new Reject("a batch task can't emit");
    this.steps.emit(chunk, currentJob.getStore() === this);
  }

  /** @internal */
  get steps() {
    return (this.madeSteps ??= new Steps(this));
  }
}
