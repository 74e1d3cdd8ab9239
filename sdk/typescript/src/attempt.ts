// Runs a task's handler for one grant, and turns what comes of it into an ack.
import type { Definition } from './app.js';
import type { Host } from './base-job.js';
import { payloadIn } from './blobs.js';
import { compute, missing, parse } from './claims.js';
import { decodePayload, encodeResult, fileHandle, isRaw } from './codec.js';
import { Overloaded, Reject } from './errors.js';
import { describe, messageOf } from './failure.js';
import { MissingFile, openFile, UNCHANGED } from './files.js';
import { currentJob, Job } from './job.js';
import { type Loaded, LoadFailed, UnloadFailed } from './loaded.js';
import { type Data, isFileHandle, OpenFile } from './open-file.js';
import { milliseconds } from './options.js';
import { MAX_BATCH_BYTES, MAX_INLINE_BYTES } from './sendable.js';
import type { Finished } from './session.js';
import { running } from './tracing.js';
import { type GrantRead, type JobSpecRead, timeFrom } from './wire.js';

type Ended = Omit<Finished, 'token'>;
/** Its result may be too large for an ack. */
type Unsent = Omit<Ended, 'result'> & { result?: Data | Ended['result'] };
type Encoded = Parameters<typeof decodePayload>[0];

/** It gives an ack whatever is thrown. */
export class Attempt {
  readonly job: Job;
  error?: unknown;
  /** From outside, and not just because its handler has ended. */
  wasStopped = false;
  private readonly grants: GrantRead[];
  /** For jobs that the handler is not given, by position. */
  private readonly unrun: (Ended | undefined)[] = [];
  private file?: Awaited<ReturnType<typeof openFile>>;
  private stray?: Ended;
  /** The grant's resources, if it gives one too small a size. */
  private trueSizes?: string[];
  /** Why they can't be loaded here. A failed load would keep other jobs from them. */
  private misfit?: string;
  private began = performance.now();

  constructor(
    private readonly task: Definition,
    grant: GrantRead,
    host: Host,
    private readonly roots: Record<string, string>,
    private readonly loaded: Loaded,
  ) {
    this.job = new Job(grant, host, task.kind === 'batch');
    this.grants = grant.batch.length > 0 ? grant.batch : [grant];
    if (grant.resources.length > 0) this.job.hold = loaded.hold(this.measure(grant.resources));
  }

  async run(): Promise<Finished> {
    const { job } = this;
    const untilEndOrWait = () =>
      new Promise<Ended | void>((resolve, reject) => {
        job.onWait = resolve;
        this.handle().then(resolve, (error) => {
          if (job.madeSteps) job.madeSteps.uncaught = error;
          reject(error);
        });
      });
    let ack = await currentJob.run(job, running, this.grants, job.isMixed, untilEndOrWait).then(
      (ack) => ack as Ended,
      (error) => this.failure(error),
    );
    if (job.madeSteps) await job.madeSteps.settle();
    try {
      const wait = job.madeSteps && (await job.madeSteps.wait());
      ack = this.stray ?? (wait ? { ending: 'WAITING', wait } : ack);
      if (this.file) await this.file.finish(ack);
    } catch (error) {
      ack = this.ackFor(error);
    }
    const output = job.madeSteps?.madeOutput;
    output?.close();
    if (output?.sent) ack.chunks = output.sent;
    if (ack.ending !== 'SUCCEEDED') job.stop('the attempt has ended');
    for (const file of job.files) file.close().catch(() => {});
    const workMicros = Math.floor((performance.now() - this.began) * 1000) + 1;
    return Object.assign(ack, { token: job.fence, used: job.uses, workMicros });
  }

  /** Its resources may now be unloaded, so all its work must have ended. */
  release() {
    if (this.job.hold) this.loaded.release(this.job.hold);
  }

  stop(reason: string) {
    this.wasStopped = true;
    this.job.stop(reason);
  }

  /**
   * For an error that one of the job's callbacks or promises has left uncaught. What would have
   * settled the handler's promise may now never happen, so that is awaited only for `patience`.
   */
  fail(error: unknown, patience: number): Finished {
    this.stray ??= this.failure(error);
    this.stop('the job has failed');
    setTimeout(this.job.onWait, patience).unref();
    return { ...this.stray, token: this.job.fence };
  }

  private async handle(): Promise<Ended> {
    const { task, job, unrun } = this;
    if (!job.checkpoint?.length && job.checkpointBlobs.length > 0)
      job.checkpoint = (await job.download(job.id, job.checkpointBlobs.shift()!)).subarray();
    if (task.kind === 'file') this.file = await openFile(job, this.roots);
    if (this.file?.isUnchanged) return { ending: 'SUCCEEDED', result: UNCHANGED };
    const payloads = [];
    for (const [position, { jobId, job: spec }] of this.grants.entries()) {
      const encoded = spec!.blob ? await payloadIn(spec!, jobId, job, task.payload) : spec!;
      let payload;
      try {
        payload = this.file?.file ?? decodePayload(encoded, task.payload);
        if (payload instanceof Promise) payload = await payload;
        if (isFileHandle(payload)) job.files.push(payload);
      } catch (error) {
        unrun[position] = this.ackFor(new Reject(`payload: ${messageOf(error)}`));
        continue;
      }
      const hasNeeds = task.pools ?? task.resources ?? task.settings.resources ?? job.hold;
      const refusal = hasNeeds && this.checkNeeds(spec!, encoded, payload);
      if (refusal) {
        unrun[position] = refusal;
        continue;
      }
      payloads.push(payload);
      job.tenants.push(spec!.tenant);
    }
    if (payloads.length === 0) return this.ofBatch([]);
    if (job.hold) {
      await this.loaded.load(job.hold, job.signal);
      job.host.onLoaded(job);
      this.began = performance.now();
    }
    if (job.stopped) throw job.stopped;
    const value = await task.handler((job.isBatch ? payloads : payloads[0]) as never, job);
    job.madeSteps?.check();
    if (!job.isBatch) return this.sendable(this.success(value), MAX_INLINE_BYTES);
    if (!Array.isArray(value) || value.length !== payloads.length) {
      throw new TypeError(
        `a batch of ${payloads.length} payloads needs an array of as many results`,
      );
    }
    const unsent = Array.from(value, (each) =>
      each instanceof Error ? this.ackFor(each) : this.success(each),
    );
    const acks: Ended[] = [];
    let room = MAX_BATCH_BYTES - MAX_INLINE_BYTES;
    for (const [position, ack] of unsent.entries()) {
      const sendable = this.sendable(ack, Math.min(room, MAX_INLINE_BYTES));
      acks[position] = sendable instanceof Promise ? await sendable : sendable;
      room -= acks[position].result?.length ?? 0;
    }
    return this.ofBatch(acks);
  }

  /** A larger result is uploaded from here, and so never passes through the supervisor. */
  private sendable(ack: Unsent, most: number): Ended | Promise<Ended> {
    const { result } = ack;
    if ((result?.length ?? 0) <= most)
      return result instanceof OpenFile ? { ...ack, result: result.subarray() } : (ack as Ended);
    return this.job.upload(result as Data, 'result').then(
      (resultBlob) => ({ ending: 'SUCCEEDED', resultBlob }),
      (error) => this.ackFor(error),
    );
  }

  /** Returns the grant's resources with the sizes that this app gives them. */
  private measure(granted: string[]) {
    const { capacity } = this.loaded;
    try {
      const resources = this.loaded.withTrueSizes(granted);
      if (missing(resources, granted).length > 0) this.trueSizes = resources;
      const total = [...new Map(resources.map(parse)).values()].reduce((sum, x) => sum + x);
      if (capacity > 0 && total > capacity)
        this.misfit = `their sizes come to ${total}, over --capacity ${capacity}`;
      return resources;
    } catch (error) {
      this.misfit = `the size function failed\n${describe(error)}`;
      return granted;
    }
  }

  /** Hands back a job that lacks claims or resources which its task needs, or has one too small. */
  private checkNeeds(spec: JobSpecRead, encoded: Encoded, payload: unknown): Ended | undefined {
    if (this.misfit && (spec.claimsAdded || !this.trueSizes))
      return this.ackFor(new Reject(`resources: ${this.misfit}`));
    if (spec.claimsAdded) return;
    const { task, job } = this;
    const computed = { pools: [] as string[], resources: [] as string[] };
    for (const option of ['pools', 'resources'] as const) {
      try {
        if (task[option]) computed[option] = this.compute(option, encoded, payload);
      } catch (error) {
        return this.ackFor(new Reject(`${option}: the function failed\n${describe(error)}`));
      }
    }
    const claims = missing(computed.pools, spec.pools);
    const unlisted = (task.settings.resources ?? []).filter(
      (x) => !job.hold?.sizes.has(parse(x)[0]),
    );
    const lacks = missing(computed.resources, job.grant.resources).length > 0;
    // All of them, since their order matters.
    const wanted = lacks ? computed.resources : unlisted;
    const sizes = new Map<string, number>();
    for (const [name, size] of [...wanted, ...(this.trueSizes ?? [])].map(parse))
      sizes.set(name, Math.max(size, sizes.get(name) ?? 0));
    const resources = this.trueSizes ? Array.from(sizes, (each) => each.join('=')) : wanted;
    if (claims.length + resources.length > 0) return { ending: 'HANDED_BACK', claims, resources };
  }

  /** A submitter gives the function what goes into the schema. But only the schema revives a Date. */
  private compute(option: 'pools' | 'resources', encoded: Encoded, payload: unknown) {
    const { [option]: source, payload: schema } = this.task;
    if (!schema || schema === fileHandle) return compute(option, source!, payload);
    try {
      return compute(option, source!, decodePayload(encoded));
    } catch (first) {
      try {
        return compute(option, source!, payload);
      } catch {
        throw first;
      }
    }
  }

  private ofBatch(acks: Ended[]): Ended {
    let next = 0;
    const batch = this.grants.map((_, position) => this.unrun[position] ?? acks[next++]!);
    return batch.length > 1 ? { ending: 'SUCCEEDED', batch } : batch[0]!;
  }

  private success(value: unknown): Unsent {
    if (isFileHandle(value)) this.job.files.push(value);
    try {
      return { ending: 'SUCCEEDED', result: encodeResult(value, this.task.result) };
    } catch (error) {
      const why = isRaw(this.task.result) ? '' : "can't be sent as JSON: ";
      return this.ackFor(new Reject(`result: ${why}${messageOf(error)}`));
    }
  }

  /**
   * The jobs of a batch that the handler was not given have no part in it, unless it must end as a
   * whole: for a load, or to keep the error from other tenants.
   */
  private failure(error: unknown): Ended {
    const ack = this.ackFor(error);
    const isWhole = this.unrun.length === 0 || this.job.isMixed || ack.loadFailed;
    return isWhole ? ack : this.ofBatch(this.grants.map(() => ack));
  }

  private ackFor(error: unknown): Ended {
    if (this.job.stopped) return { ending: 'FAILED' };
    this.error = error;
    try {
      if (error instanceof UnloadFailed) return { ending: 'HANDED_BACK' };
      if (error instanceof LoadFailed)
        return { ending: 'FAILED', error: describe(error.cause), loadFailed: error.resource };
      if (error instanceof Reject) return { ending: 'REJECTED', error: messageOf(error) };
      if (error instanceof Overloaded) {
        const { pool, retryAfter } = error.options;
        return {
          ending: 'OVERLOADED',
          error: messageOf(error),
          pool: typeof pool === 'string' ? pool : undefined,
          retryAfter: timeFrom(pauseIn(retryAfter ?? 0)),
        };
      }
      if (error instanceof MissingFile) {
        const retryAfter = timeFrom(5000 * 2 ** (Math.min(this.job.attempt, 4) - 1));
        return { ending: 'FAILED', error: messageOf(error), retryAfter };
      }
    } catch {
      // Even `instanceof` throws, for a proxy that is revoked.
    }
    // Another attempt would be handed the same outcome. `weir retry` runs a failed child again.
    const steps = this.job.madeSteps;
    const noRetry = error !== undefined && (error === steps?.failedWait || steps?.unfit.has(error));
    return { ending: 'FAILED', error: noRetry ? messageOf(error) : describe(error), noRetry };
  }
}

/** Text may be a Retry-After header: seconds, or a date. */
function pauseIn(value: number | string) {
  try {
    return milliseconds(typeof value === 'string' && /^\d+$/.test(value) ? `${value}s` : value);
  } catch {
    return Math.max(0, Date.parse(String(value)) - Date.now()) || 0;
  }
}
