import { Reject } from './errors.js';

const MAX_BYTES = (1 << 20) - 100; // A file's job adds the file's hash.

export interface Entry {
  what: string;
  digest: string;
  /** A step's, as JSON. A wait has none. */
  value?: string;
  /** A wait's number. */
  wait?: number;
}

/**
 * What a job has done so far, kept in its checkpoint, so that its handler can run again from the top.
 * Steps and waits go by their position in the handler.
 */
export class Journal {
  private readonly stored: { steps: Record<number, Entry>; lastWait?: number } = { steps: {} };
  private next = 0;

  constructor(checkpoint: Buffer | undefined, lastWaitsNumber: number) {
    try {
      if (checkpoint?.length) this.stored = JSON.parse(checkpoint.toString());
      const { steps, lastWait } = this.stored;
      if (Object.keys(steps).length > 0 && lastWait !== undefined)
        steps[lastWait]!.wait = lastWaitsNumber;
    } catch {
      throw new Reject('its checkpoint was saved by another kind of worker');
    }
  }

  /** The next position, and what is stored there. */
  take(what: string, digest = ''): [number, Entry | undefined] {
    const entry = this.stored.steps[this.next];
    if (entry && (entry.what !== what || entry.digest !== digest)) {
      throw new Reject(
        `the handler asks for ${entry.what === what ? 'other jobs' : what} where an earlier run of this ` +
          `job had ${entry.what}. Either the code has changed, or it depends on something that differs ` +
          'from run to run, which belongs in job.step()',
      );
    }
    return [this.next++, entry];
  }

  /** Returns the checkpoint. */
  put(position: number, entry: Entry): Buffer {
    this.stored.steps[position] = entry;
    if (entry.value === undefined) this.stored.lastWait = position;
    const checkpoint = Buffer.from(JSON.stringify(this.stored));
    if (checkpoint.length <= MAX_BYTES) return checkpoint;
    throw new Reject(
      `with ${entry.what}, the job's steps have returned ${checkpoint.length} bytes, over the limit of ` +
        `${MAX_BYTES}; store large values elsewhere, and return their names`,
    );
  }
}
