import { type Download, payloadIn, resultIn } from './blobs.js';
import { Call, resultOf } from './call.js';
import { bytes, decodePayload, isRaw } from './codec.js';
import { deleteJobs, type Deletion } from './deletion.js';
import { JobFailed, TimedOut } from './errors.js';
import { infoOf, type JobInfo, type Progress } from './info.js';
import { currentJob } from './job.js';
import type { Answer, Link } from './link.js';
import type { Data } from './open-file.js';
import { type Duration, messageFrom, milliseconds, timerFor } from './options.js';
import type { SendOptions } from './signals.js';
import { OutputStream } from './stream.js';
import { type JobRead, now } from './wire.js';

type Outcome = 'created' | 'duplicate' | 'replaced' | 'unchanged' | 'cached' | 'cooldown';

type Schemas<R> = Pick<Call<R>, 'result' | 'payloadSchema'>;

const warned = new Set<string>();

interface Client {
  readonly link: Link;
}

/** A job that has been submitted. Keep its `id` to find it again with `client.handle(id)`. */
export class Handle<R = unknown> {
  /** It changes if a cached result has to be computed again. */
  readonly id: number;
  /** What became of the submission. With any but "created", `id` is an earlier job's. */
  readonly outcome?: Outcome;
  readonly #client: Client;
  readonly #schemas: Schemas<R>;
  #cached?: { result?: Buffer; call: Call<R>; again?: Promise<void> };

  /** With an `answer`, `call` is the Call that was submitted. @internal */
  constructor(client: Client, id: number, call: Schemas<R>, answer?: Answer) {
    if (!Number.isSafeInteger(id) || id < 1) throw new TypeError(`${id} is not a job's id`);
    this.id = id;
    this.outcome = answer?.outcome.toLowerCase() as Outcome | undefined;
    this.#client = client;
    this.#schemas = { result: call.result, payloadSchema: call.payloadSchema };
    if (answer?.outcome === 'CACHED' && call instanceof Call)
      this.#cached = { result: answer.result, call };
  }

  /**
   * Waits for the result, through restarts of the coordinator. Throws JobFailed if the job fails or
   * is cancelled. After `timeout` it throws TimedOut, and the job goes on. A cached result that no
   * longer fits the task's schema is computed again.
   */
  async result({ timeout, signal }: { timeout?: Duration; signal?: AbortSignal } = {}): Promise<R> {
    const [cached, began] = [this.#cached, now()];
    const [id, data] = cached?.result
      ? [this.id, cached.result]
      : await this.#wait(timeout, signal);
    try {
      return await resultOf(id, data, this.#schemas.result);
    } catch (error) {
      if (!cached) throw error;
    }
    await (cached.again ??= this.#submitFresh(cached.call).finally(() => delete cached.again));
    timeout &&= Math.max(0, milliseconds(timeout) - (now() - began));
    return this.result({ timeout, signal });
  }

  async #submitFresh(call: Call<R>) {
    if (!this.#cached) return;
    const [answer] = await this.#client.link.submit([call], '', true);
    if (answer instanceof Error) throw answer;
    this.#cached = undefined;
    Object.assign(this, { id: answer!.id, outcome: answer!.outcome.toLowerCase() });
  }

  async #wait(timeout?: Duration, signal?: AbortSignal): Promise<[number, Data]> {
    signal?.throwIfAborted();
    const { type } = currentJob.getStore() ?? {};
    if (type && !this.#cached && !warned.has(type)) {
      warned.add(type);
      console.warn(
        `task ${type} waits for a result in its slot, which can leave none for that job; use job.gather()`,
      );
    }
    const job = await new Promise<JobRead>((resolve, reject) => {
      const end = (outcome: unknown, ok = false) => {
        forget();
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        if (ok) resolve(outcome as JobRead);
        else reject(outcome);
      };
      const abort = () => end(signal?.reason);
      const late = `job ${this.id} has not finished, and goes on; \`weir explain ${this.id}\` says why`;
      const { waiter } = this.#client.link;
      const timer =
        timeout === undefined ? undefined : timerFor(timeout, () => end(new TimedOut(late)));
      const forget = waiter.wait(this.id, (outcome) => end(outcome, !(outcome instanceof Error)));
      signal?.addEventListener('abort', abort);
    });
    if (job.state === 'SUCCEEDED') {
      const { blobs } = this.#client.link;
      const download: Download = (...what) => blobs.download(...what, signal);
      return [job.id, await resultIn(job, job.id, { download }, this.#schemas.result)];
    }
    const error = job.state === 'FAILED' ? job.errors.at(-1)?.error : '';
    throw new JobFailed(job.id, job.state.toLowerCase(), error ?? '');
  }

  /**
   * Reads what the job emits: each chunk once and in order, through restarts of the coordinator. It
   * ends when the job succeeds, and otherwise throws as `result` does.
   *
   * ```ts
   * for await (const chunk of handle.stream<string>()) text = chunk instanceof Restart ? '' : text + chunk;
   * ```
   *
   * It starts at the first chunk, or after an earlier stream's `cursor`. `signal` aborts the reading.
   */
  stream<C = unknown>({
    cursor = '',
    signal,
  }: { cursor?: string; signal?: AbortSignal } = {}): OutputStream<C> {
    const source = () => {
      const { connection } = this.#client.link;
      return { connection, id: this.id, isCached: this.#cached !== undefined, signal };
    };
    return new OutputStream(source, cursor);
  }

  /**
   * A URL at which anybody can read this job's output, as a browser's `EventSource` does. It works for
   * an hour, or for `validFor`, which is at most 7 days.
   */
  async streamUrl(options: { validFor?: Duration } = {}): Promise<string> {
    const fields = messageFrom<object>('GetOutputUrlRequest', options);
    return (await this.#call<{ url: string }>('GetOutputUrl', fields)).url;
  }

  /**
   * Sends a value of up to 1 MiB to the job's `waitForSignal`, and returns the job's id once that is on
   * disk. The job need not be waiting yet. It throws Invalid if the job has finished or been superseded.
   *
   * ```ts
   * await handle.sendSignal('approved', { by: 'ada' });
   * ```
   */
  async sendSignal(name: string, value?: unknown, options: SendOptions = {}): Promise<number> {
    return this.#client.link.sendSignal(name, value, { ...options, id: this.id });
  }

  /** Its state, progress and last error, and if asked, its payload. */
  async info({ payload = false } = {}): Promise<JobInfo> {
    const { job } = await this.#call<{ job: JobRead }>('Get', { readsBlobs: true });
    if (!payload) return infoOf(job);
    const data = await payloadIn(job.spec!, job.id, this.#client.link.blobs);
    // No other schema, as a payload that doesn't fit is worth seeing.
    const schema = isRaw(this.#schemas.payloadSchema) ? bytes : undefined;
    return { ...infoOf(job), payload: decodePayload(data, schema) };
  }

  /** What it last reported. */
  async progress(): Promise<Progress | undefined> {
    return (await this.info()).progress;
  }

  /** Sentences that say what it is waiting for. */
  async explain(): Promise<string[]> {
    return (await this.#call<{ reasons: string[] }>('Explain')).reasons;
  }

  /** The last 16 KiB that its handler has logged. */
  async log(): Promise<string> {
    return (await this.#call<{ log: { text: string } | null }>('GetLog')).log?.text ?? '';
  }

  /** Stops it, and its children. Returns false if it has already succeeded or failed. */
  async cancel(): Promise<boolean> {
    return (await this.#call<{ job: JobRead }>('Cancel')).job.state === 'CANCELLED';
  }

  /**
   * Queues a failed or cancelled job again, with fresh attempts, or runs one now that is backing off.
   * With `fromStart`, its finished steps and waits run again too.
   */
  async retry({ fromStart = false } = {}): Promise<Handle<R>> {
    const { answers } = await this.#client.link.connection.once<{ answers: Answer[] }>(
      'Jobs/Retry',
      { id: this.id, fromStart },
    );
    return new Handle(this.#client, answers[0]!.id, this.#schemas);
  }

  /** Deletes it, as `client.delete` does. */
  delete({ purge = false } = {}): Promise<Deletion> {
    this.#cached = undefined;
    return deleteJobs(this.#client.link.connection, { id: this.id }, purge);
  }

  #call<T>(method: string, fields = {}) {
    return this.#client.link.connection.call<T>(`Jobs/${method}`, { id: this.id, ...fields });
  }
}
