// How a job's steps and waits are stored. What doesn't fit in the checkpoint goes into a blob, which is
// uploaded once and read only when it is needed.
import { promisify } from 'node:util';
import { deflate, deflateSync, inflate } from 'node:zlib';

import type { BaseJob } from './base-job.js';
import { textOf } from './codec.js';
import { Reject } from './errors.js';
import { MAX_INLINE_BYTES } from './sendable.js';
import type { StepError } from './step-errors.js';
import type { BlobRead } from './wire.js';

const MAX_BYTES = MAX_INLINE_BYTES - 100; // A file's job adds the file's hash.
const MAX_BLOBS = 1000;
const SAMPLE_BYTES = 1 << 16;
const QUICKLY = { level: 1, chunkSize: 1 << 18 };

/** Text is worth the time, and the base64 of media or of numbers is not. */
function isWorthCompressing(data: Buffer) {
  const sample = data.subarray(data.length >>> 1).subarray(0, SAMPLE_BYTES);
  return deflateSync(sample, QUICKLY).length < 0.7 * sample.length;
}

/** By type and tenant: the revisions of the results that a handler has been given. */
export type Given = Record<string, string>;

export interface Entry {
  what: string;
  /** A step's JSON, or the digests of a wait's children. */
  value?: string;
  /** Where the value is instead. */
  part?: [blob: number, start: number, end: number, isCompressed?: boolean];
  /** What a step may have been computed from. */
  after?: Given;
  /** A wait's number. */
  wait?: number;
  /** The source that made the wait. */
  source?: string;
  /** The waits that it has taken outcomes from. */
  took?: number[];
  /** Why the wait has been made again, each time. */
  tries?: string[];
  /** The groups of its children that are to be made again with the newest revision. */
  stale?: string[];
  /** The handler may have good reason not to ask for this wait again. */
  gone?: true;
  /** A copy of a signal's value, in base64. It is null if the wait timed out. */
  signal?: string | null;
  /** The signal's value has failed the job. Unless it now fits, the wait is made again. */
  refused?: true;
}

interface Stored {
  steps: Record<string, Entry>;
  errors?: Record<string, StepError & { after?: Given }>;
  overlaps?: true;
  /** The marks' keys, and how many kept chunks came from outside steps and from each step that failed. */
  output?: { marks: string[]; outside: number; failed?: Record<string, number> };
  /** That of the last run which waited. */
  source?: string;
  /** In a journal of an earlier release: the wait whose number only the grant has. */
  lastWait?: string;
}

export class Checkpoint {
  readonly stored: Stored = { steps: {} };
  private readonly blobs: BlobRead[] = [];
  private readonly downloads = new Map<number, Promise<Buffer>>();

  constructor(private readonly job: BaseJob) {
    if (!job.checkpoint?.length) return;
    try {
      const { lastWait, ...stored }: Stored = JSON.parse(job.checkpoint.toString());
      if (!stored.steps) throw new TypeError();
      if (lastWait) stored.steps[lastWait]!.wait = job.lastWait;
      this.stored = stored;
    } catch {
      throw new Reject('its checkpoint was saved by another kind of worker');
    }
    this.blobs = [...job.checkpointBlobs];
  }

  async valueOf({ value = '', part }: Entry): Promise<string> {
    if (!part) return value;
    const [{ job, downloads }, [blob, start, end, isCompressed]] = [this, part];
    const read = async () => {
      const data = (await job.download(job.id, this.blobs[blob]!)).subarray();
      return isCompressed ? promisify(inflate)(data, QUICKLY) : data;
    };
    if (!downloads.has(blob)) downloads.set(blob, read());
    const data = await downloads.get(blob)!;
    if (end - start === data.length) downloads.delete(blob); // Only small values share a blob.
    return textOf(data.subarray(start, end));
  }

  /** Adds an entry, and returns what to save. One call must end before the next begins. */
  async put(key: string, entry: Entry) {
    const { job, stored, blobs } = this;
    if (Buffer.byteLength(entry.value ?? '') > MAX_BYTES) await this.moveOut([entry], entry.what);
    stored.steps[key] = entry;
    let own = Buffer.from(JSON.stringify(stored));
    if (own.length > MAX_BYTES) {
      const inline = Object.values(stored.steps).filter((each) => each.value);
      // If it is the names that take the room, a blob for each few values would soon be too many.
      const size = inline.reduce((sum, each) => sum + Buffer.byteLength(each.value!), 0);
      if (size > MAX_BYTES / 4) await this.moveOut(inline, "the job's steps");
      own = Buffer.from(JSON.stringify(stored));
    }
    if (own.length <= MAX_BYTES) return { checkpoint: job.wrap(own), checkpointBlobs: [...blobs] };
    const whole = await job.upload(job.wrap(own), "the job's steps");
    return { checkpoint: Buffer.alloc(0), checkpointBlobs: [whole, ...blobs] };
  }

  private async moveOut(entries: Entry[], what: string) {
    if (this.blobs.length === MAX_BLOBS - 1) {
      throw new Reject(
        `${what}: a job's steps may have at most ${MAX_BLOBS - 1} large values; leave some of them to children`,
      );
    }
    const values = entries.map((entry) => Buffer.from(entry.value!));
    const data = values.length === 1 ? values[0]! : Buffer.concat(values);
    const isCompressed = isWorthCompressing(data);
    const stored = isCompressed ? await promisify(deflate)(data, QUICKLY) : data;
    const blob = this.blobs.push(await this.job.upload(stored, what)) - 1;
    let end = 0;
    for (const [position, entry] of entries.entries()) {
      entry.part = [blob, end, (end += values[position]!.length), isCompressed];
      delete entry.value;
    }
  }
}
