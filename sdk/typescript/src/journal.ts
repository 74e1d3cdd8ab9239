import { Reject } from './errors.js';

const MAX_BYTES = (1 << 20) - 100; // A file's job adds the file's hash.

export interface Entry {
  what: string;
  /** A step's, as JSON. A wait has none. */
  value?: string;
  /** A wait's number. */
  wait?: number;
}

/**
 * What a job has done so far, kept in its checkpoint, so that its handler can run again from the top.
 * Steps go by their names, and waits by what they are for. Their order counts only while they come one
 * after another, as that of others differs in a replay.
 */
export class Journal {
  private readonly stored: { steps: Record<string, Entry>; lastWait?: string; overlaps?: true } = {
    steps: {},
  };
  private readonly unasked: Map<string, Entry>;
  private readonly asked = new Map<string, number>();
  private firstNew = '';

  constructor(checkpoint: Buffer | undefined, lastWaitsNumber: number) {
    try {
      if (checkpoint?.length) this.stored = JSON.parse(checkpoint.toString());
      const { steps, lastWait } = this.stored;
      this.unasked = new Map(Object.entries(steps));
      if (lastWait) steps[lastWait]!.wait = lastWaitsNumber;
    } catch {
      throw new Reject('its checkpoint was saved by another kind of worker');
    }
  }

  /** Returns its key, and what is stored under that. A step has no digest. */
  take(what: string, digest: string | undefined, overlaps: boolean): [string, Entry | undefined] {
    const name = what + (digest ?? '');
    const times = (this.asked.get(name) ?? 0) + 1;
    if (digest === undefined && times > 1)
      throw new Reject(`${what} comes twice; give each step of a job a name of its own`);
    this.asked.set(name, times);
    const key = `${name}#${times}`;
    if (overlaps) this.stored.overlaps = true;
    if (!this.unasked.delete(key)) {
      this.firstNew ||= what;
      if (!this.stored.overlaps) this.check();
    }
    return [key, this.stored.steps[key]];
  }

  /** Throws if this run has done something new in place of what an earlier one did. */
  check() {
    const [earlier] = this.unasked.values();
    if (!earlier || !this.firstNew) return;
    throw new Reject(
      `the handler asks for ${earlier.what === this.firstNew ? 'other jobs' : this.firstNew} where an earlier run of ` +
        `this job had ${earlier.what}. Either the code has changed, or it depends on something that ` +
        'differs from run to run, which belongs in job.step()',
    );
  }

  /** Returns the checkpoint. */
  put(key: string, entry: Entry): Buffer {
    this.stored.steps[key] = entry;
    if (entry.value === undefined) this.stored.lastWait = key;
    const checkpoint = Buffer.from(JSON.stringify(this.stored));
    if (checkpoint.length <= MAX_BYTES) return checkpoint;
    throw new Reject(
      `with ${entry.what}, the job's steps have returned ${checkpoint.length} bytes, over the limit of ` +
        `${MAX_BYTES}; store large values elsewhere, and return their names`,
    );
  }
}
