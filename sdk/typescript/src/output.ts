// What one run of a handler emits, so that no replay repeats a chunk and no retry loses a saved step's.
//
// The coordinator *keeps* the output up to the last wait, or to a step that was saved with
// `keep_output`. Then the steps and waits that the handler had got past are marked as `passed`. A
// replay is silent outside steps until it gets past one that is not marked.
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
  private kept = 0;
  private bytes;
  private isClosed = false;
  private readonly stored;
  private readonly encoder = new ChunkEncoder();
  /** How many chunks the handler has emitted outside steps. */
  private outside = 0;
  /** Set while it replays: those beyond what earlier runs emitted, in case a deploy has ended the replay. */
  private held?: Chunk[];
  /** Steps that have emitted and are running or have failed. They would emit again in a retry. */
  private readonly unsaved = new Set<StepOutput>();
  private readonly replays = new Set<Promise<unknown>>();
  // Since the output was last kept.
  private readonly passed: string[] = [];
  private readonly copiesSent: string[] = [];

  constructor(
    private readonly job: BaseJob,
    private readonly checkpoint: Checkpoint,
  ) {
    this.stored = checkpoint.stored;
    this.bytes = job.grant.outputBytes;
    if (this.stored.output) this.held = [];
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
    else if (this.outside > this.stored.output!.outside) this.held.push(chunk);
  }

  /** Gives the handler a stored step or wait, which `reading` reads. */
  replay<T>(key: string, entry: Entry, reading: Promise<T>): Promise<T> {
    if (this.held) this.held = [];
    const copy = this.stored.steps[copyKey(key)];
    if (!this.held && !copy) return reading;
    const replay = reading.finally(async () => {
      // Side by side, what had been passed must come first again, or what follows it would be repeated.
      while (this.held && !entry.passed) {
        await Promise.allSettled(this.replays);
        await setImmediate();
        if (this.replays.size === 0) this.held = undefined;
      }
      if (copy) await this.sendCopy(key, copy);
    });
    if (!entry.passed) return replay;
    this.replays.add(replay);
    return replay.finally(() => this.replays.delete(replay));
  }

  /** The handler goes on after this step or wait. */
  pass(key: string) {
    this.passed.push(key);
  }

  /** The handler does what no earlier run did, so a deploy may have removed the replay's end. */
  leaveReplay() {
    const { held } = this;
    if (!held || this.outside < this.stored.output!.outside) return;
    this.held = undefined;
    for (const chunk of held) this.send(chunk);
  }

  beginStep(key: string): StepOutput {
    this.leaveReplay();
    delete this.stored.steps[copyKey(key)];
    return { key, chunks: [], count: 0, outside: this.outside };
  }

  /** Adds a finished step to the checkpoint, and returns what to save. */
  async putStep(step: StepOutput, entry: Entry) {
    const { key, chunks } = step;
    this.unsaved.delete(step);
    if (this.held) entry.passed = true;
    if (this.unsaved.size === 0 && this.outside === step.outside) {
      this.keep();
      const hasMore = this.sent > this.kept;
      this.kept = this.sent;
      if (hasMore) await this.job.host.flushOutput(this.job);
    } else if (chunks.length > 0) {
      const value = JSON.stringify(chunks.map(({ kind, data }) => [kind, data.toString('base64')]));
      await this.checkpoint.put(copyKey(key), { what: copyKey(entry.what), value });
      this.copiesSent.push(key);
    }
    return { ...(await this.checkpoint.put(key, entry)), keepOutput: this.kept };
  }

  /** The run ends in this wait, which keeps all of its output. */
  endWithWait(key: string, entry: Entry) {
    const earlier = this.stored.steps[key];
    if (!earlier) this.leaveReplay();
    if (earlier ? earlier.passed : this.held) entry.passed = true;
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
    const { stored } = this;
    if (!this.held) stored.output = { ...stored.output, outside: this.outside };
    for (const key of this.passed.splice(0)) stored.steps[key]!.passed = true;
    for (const key of this.copiesSent.splice(0)) delete stored.steps[copyKey(key)];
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
