import type { BaseJob } from './base-job.js';
import { Checkpoint, type Entry, type Given } from './checkpoint.js';
import { Reject } from './errors.js';
import { errorFrom, recordOf } from './step-errors.js';
import type { JobSpec, OutcomeRead } from './wire.js';

/**
 * What a job has done so far, so that its handler can run again from the top. Steps go by their names,
 * and waits by what they are for. With the same source files, a handler must ask for the same waits.
 */
export class Journal {
  readonly checkpoint;
  /** In this run so far. It is replaced, and never changed. */
  given?: Given;
  private readonly stored;
  /** The waits that this run has yet to ask for. */
  private readonly unasked: Map<string, Entry>;
  private readonly asked = new Map<string, number>();
  private readonly failures = new Map<string, { error: unknown; after?: Given }>();
  private firstNew = '';

  constructor(private readonly job: BaseJob) {
    this.checkpoint = new Checkpoint(job);
    this.stored = this.checkpoint.stored;
    this.unasked = new Map(Object.entries(this.stored.steps).filter(([, entry]) => entry.wait));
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
    if (digest !== undefined && !this.unasked.delete(key)) {
      this.firstNew ||= what;
      // What runs side by side comes in another order in a replay.
      if (!this.stored.overlaps) this.check();
    }
    if (digest === undefined) this.dropIfStale(key);
    return [key, this.stored.steps[key]];
  }

  /** The handler goes on with these outcomes. */
  give(specs: JobSpec[], outcomes: OutcomeRead[]) {
    const given = { ...this.given };
    for (const [position, { state, revision }] of outcomes.entries()) {
      const { type, tenant = '' } = specs[position]!;
      if (state === 'SUCCEEDED') given[`${type} ${tenant}`] = revision;
    }
    this.given = given;
  }

  /** Throws if this run has come to a new wait in place of one that the same code made. */
  check() {
    const earlier = this.firstNew && [...this.unasked.values()].find((x) => this.isExpected(x));
    if (!earlier) return;
    throw new Reject(
      `the handler asks for ${earlier.what === this.firstNew ? 'other jobs' : this.firstNew} where an earlier run of ` +
        `this job had ${earlier.what}. The code has not changed, so it depends on something that ` +
        'differs from run to run, which belongs in job.step()',
    );
  }

  /** The waits whose place a new one may be taking, the latest first. */
  get replaced() {
    const waits = [...this.unasked.values()].filter((entry) => !this.isExpected(entry));
    return waits.sort((a, b) => b.wait! - a.wait!);
  }

  /** What this step threw in a run that went on to wait. Without it, the step runs again. */
  errorOf(key: string): Error | undefined {
    const record = this.stored.errors?.[key];
    const error = record && errorFrom(record);
    if (record && !error) {
      delete this.stored.errors![key];
      delete this.stored.source; // The handler may now go another way.
    }
    return error;
  }

  get hasFailures() {
    return this.failures.size > 0;
  }

  noteFailure(key: string, error: unknown, after?: Given) {
    this.failures.set(key, { error, after });
  }

  /** For a run that ends in this wait. `uncaught` is what its handler has thrown meanwhile. */
  putWait(key: string, entry: Entry, uncaught: unknown) {
    const { stored, job } = this;
    const { source } = job.host;
    // Other code, or other outcomes of a wait, may lead to other waits.
    const mayDiffer = stored.source !== source || key in stored.steps;
    for (const [each, earlier] of Object.entries(stored.steps)) {
      if (!this.unasked.has(each)) delete earlier.gone;
      else if (mayDiffer) earlier.gone = true;
    }
    for (const [step, { error, after }] of this.failures) {
      const record = error !== uncaught && recordOf(error);
      if (record) (stored.errors ??= {})[step] = { ...record, after };
    }
    // A branch that fails before its first step or wait shows in no other way.
    if (uncaught !== undefined) stored.overlaps = true;
    stored.source = source;
    return this.checkpoint.put(key, { ...entry, source, wait: job.lastWait + 1 });
  }

  /** A step runs again if the results that came before it are now another revision's. */
  private dropIfStale(key: string) {
    const { stored, given } = this;
    const { after = {} } = stored.steps[key] ?? stored.errors?.[key] ?? {};
    if (Object.entries(after).every(([group, was]) => (given?.[group] ?? was) === was)) return;
    delete stored.steps[key];
    delete stored.errors?.[key];
    delete stored.source; // The handler may now go another way.
  }

  private isExpected(wait: Entry) {
    return this.stored.source === this.job.host.source && !wait.gone;
  }
}
