// What one run of a handler emits, so that no replay repeats a chunk and no retry loses a saved step's.
//
// The coordinator *keeps* the output up to the job's last wait or saved step, which is its *mark*. Code
// that runs side by side may have one in each branch. A run *replays* until it has passed a mark, and
// meanwhile sends nothing from outside steps. If it ends or comes to a new wait first, a deploy may have
// removed the mark, so it sends the chunks beyond the number that were kept. Python's rule is the same.
import { setImmediate } from 'node:timers/promises';

import type { BaseJob } from './base-job.js';
import type { Checkpoint, Entry } from './checkpoint.js';
import { type Chunk, ChunkEncoder, weightOf } from './chunks.js';
import { Reject } from './errors.js';

const MAX_OUTPUT_BYTES = 64 << 20;

/** A step that is running. */
export interface StepOutput {
  key: string;
  encoder?: ChunkEncoder;
  chunks: Chunk[];
  /** How many it has emitted, with those that were skipped. */
  count: number;
  /** How many had been emitted outside steps when it began. */
  outside: number;
}

/** The entry for the chunks of a step that was saved when they could not be kept. */
const copyKey = (step: string) => `the output of ${step}`;

export class Output {
  sent = 0;
  kept = 0;
  private bytes;
  private isClosed = false;
  private readonly stored;
  private readonly encoder = new ChunkEncoder();
  /** How many chunks the handler has emitted outside steps. */
  private outside = 0;
  private keptOutside;
  private marks;
  /** The stored steps and waits that this run is not past. */
  private readonly unpassed;
  /** Set while it replays. They are new only if the mark never comes. */
  private held?: Chunk[];
  /** Steps that have emitted and are running or have failed. They would emit again in a retry. */
  private readonly unsaved = new Set<StepOutput>();
  /** By key, what ends the wait for a stored step or wait that the replay is reading. */
  private readonly reads = new Map<string, { done: Promise<void>; end(): void }>();
  /** Since the output was last kept. */
  private readonly copiesSent: string[] = [];

  constructor(
    private readonly job: BaseJob,
    private readonly checkpoint: Checkpoint,
  ) {
    this.stored = checkpoint.stored;
    this.bytes = job.grant.outputBytes;
    const { steps, output, overlaps } = this.stored;
    const keys = Object.keys(steps).filter((key) => !key.startsWith(copyKey('')));
    this.unpassed = new Set(keys);
    // A job stores no marks until it emits. With branches, the last wait may not be the only one.
    const isLastWait = (key: string) => !overlaps && steps[key]!.wait === job.lastWait;
    this.marks = new Set(output?.marks ?? keys.filter(isLastWait));
    this.keptOutside = output?.outside ?? 0;
    if (this.marks.size > 0) this.held = [];
  }

  get isUsed() {
    return this.sent > 0 || this.stored.output !== undefined;
  }

  emit(value: unknown, step?: StepOutput) {
    const chunk = (step ? (step.encoder ??= new ChunkEncoder()) : this.encoder).encode(value);
    if (!chunk) return;
    if (step) {
      if (++step.count <= (this.stored.output?.failed?.[step.key] ?? 0)) return;
      this.send(chunk);
      step.chunks.push(chunk);
      this.unsaved.add(step);
      return;
    }
    this.outside++;
    if (!this.held) this.send(chunk);
    else if (this.outside > this.keptOutside) this.held.push(chunk);
  }

  /** Whether other branches may have to catch up. */
  get isReplayingBranches() {
    return Boolean(this.held && this.stored.overlaps);
  }

  /** Gives the handler a stored step or wait, which `reading` reads. */
  replay<T>(key: string, reading: Promise<T>): Promise<T> {
    const copy = this.stored.steps[copyKey(key)];
    if (!this.isReplayingBranches && !copy) return reading;
    let end!: () => void;
    const done = new Promise<void>((resolve) => (end = resolve));
    this.reads.set(key, { done, end });
    return reading
      .finally(async () => {
        if (this.marks.has(key)) await this.catchUp(true);
        if (copy) await this.sendCopy(key, copy);
      })
      .finally(() => this.endRead(key));
  }

  endRead(key: string) {
    this.reads.get(key)?.end();
    this.reads.delete(key);
  }

  /** Lets the other branches replay up to their marks, or past them. */
  async catchUp(toMarks = false) {
    while (this.isReplayingBranches) {
      await setImmediate();
      const reads = [...this.reads].filter(([key]) => !(toMarks && this.marks.has(key)));
      if (reads.length === 0) return;
      await Promise.all(reads.map(([, { done }]) => done));
    }
  }

  /** The handler goes on after this step or wait. */
  pass(key: string) {
    this.unpassed.delete(key);
    if (this.marks.has(key)) this.held = undefined;
  }

  /** The handler has returned, or has come to a new wait. */
  giveUpMark() {
    const { held } = this;
    if (!held || this.outside < this.keptOutside) return;
    this.held = undefined;
    for (const chunk of held) this.send(chunk);
  }

  beginStep(key: string): StepOutput {
    delete this.stored.steps[copyKey(key)];
    return { key, chunks: [], count: 0, outside: this.outside };
  }

  /** Adds a finished step to the checkpoint, and returns what to save. */
  async putStep(step: StepOutput, entry: Entry, hasHandlerEnded: boolean) {
    const { key, chunks } = step;
    this.unsaved.delete(step);
    this.unpassed.add(key);
    // A retry must start again any code beside it that has failed, or is still emitting.
    if (!hasHandlerEnded && this.unsaved.size === 0 && this.outside === step.outside) {
      this.keep();
      const hasMore = this.sent > this.kept;
      this.kept = this.sent;
      if (hasMore) await this.job.host.flushOutput(this.job);
    } else if (this.isUsed) {
      if (this.marks.size > 0 && !this.held) this.marks.add(key);
      this.store();
      if (chunks.length > 0) {
        const value = JSON.stringify(
          chunks.map(({ kind, data }) => [kind, data.toString('base64')]),
        );
        await this.checkpoint.put(copyKey(key), { what: copyKey(entry.what), value });
        this.copiesSent.push(key);
      }
    }
    return { ...(await this.checkpoint.put(key, entry)), keepOutput: this.kept };
  }

  /** The run ends in this wait, which keeps all of its output. */
  endWithWait(key: string) {
    if (!this.stored.steps[key]) this.giveUpMark();
    this.unpassed.add(key);
    this.keep();
    for (const { key, count } of this.unsaved) (this.stored.output!.failed ??= {})[key] = count;
    this.close();
  }

  /** What callbacks emit from now on is dropped. */
  close() {
    this.isClosed = true;
  }

  private keep() {
    if (!this.isUsed) return;
    if (!this.held) [this.marks, this.keptOutside] = [new Set(this.unpassed), this.outside];
    this.store();
    for (const key of this.copiesSent.splice(0)) delete this.stored.steps[copyKey(key)];
  }

  private store() {
    const { stored } = this;
    stored.output = { ...stored.output, marks: [...this.marks], outside: this.keptOutside };
  }

  private async sendCopy(key: string, copy: Entry) {
    const chunks: [number, string][] = JSON.parse(await this.checkpoint.valueOf(copy));
    for (const [kind, text] of chunks) this.send({ kind, data: Buffer.from(text, 'base64') });
    this.copiesSent.push(key);
  }

  private send(chunk: Chunk) {
    if (this.isClosed) return;
    if (this.bytes + weightOf(chunk) > MAX_OUTPUT_BYTES)
      throw new Reject(
        `job.emit(): the job's output is over its limit of ${MAX_OUTPUT_BYTES} bytes`,
      );
    this.bytes += weightOf(chunk);
    this.sent++;
    this.job.host.emit(this.job, chunk);
  }
}
