import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';

import type { BaseJob } from './base-job.js';
import { type Call, specsOf } from './call.js';
import type { Entry } from './checkpoint.js';
import { decode, encode, type Schema } from './codec.js';
import { InvalidSignal, JobFailed, messageOf, Reject, SignalTimeout } from './errors.js';
import { digestOf, Gathers, type Plan } from './gathers.js';
import { Journal } from './journal.js';
import { type Duration, milliseconds } from './options.js';
import { Output, type StepOutput } from './output.js';
import { checkName, readSignal } from './signals.js';
import { traceparent } from './tracing.js';
import { type Children, type JobSpec, type SaveRequest, timeFrom } from './wire.js';

const CHILDREN_IN_MESSAGE = 1000;
const BYTES_IN_MESSAGE = 900_000; // With one more child of the largest size, it is under 2 MiB.
const RACE = /^.*\n.*\n(.*\n)?.*\.(race|any) \(<anonymous>\)/;

/** The step and the permits that the running code is inside of. */
export const enclosing = new AsyncLocalStorage<{
  step?: string;
  permits: { fence: number; abandon(): void }[];
}>();

/** The code that awaits this never goes on, so it has no more use for its permits. */
function park() {
  for (const { abandon } of enclosing.getStore()?.permits ?? []) abandon();
  return new Promise<never>(() => {});
}

/**
 * A promise whose work begins when it is first awaited. `onRace` is called if it is given to
 * Promise.race or Promise.any, which only the stack can tell.
 */
function onDemand<T>(work: () => Promise<T>, onRace?: () => void): Promise<T> {
  let begun: Promise<T> | undefined;
  const begin = () => (begun ??= work());
  return {
    get then(): Promise<T>['then'] {
      if (onRace && RACE.test(String(new Error().stack))) onRace();
      return (...callbacks) => begin().then(...callbacks);
    },
    catch: (callback) => begin().catch(callback),
    finally: (callback) => begin().finally(callback),
    [Symbol.toStringTag]: 'Promise',
  };
}

function textOf(what: string, value: unknown) {
  try {
    return encode(value);
  } catch (error) {
    throw new Reject(`${what} returned what can't be stored: ${messageOf(error)}`);
  }
}

/** What a wait is for, unless it is a sleep. */
interface WaitFor {
  calls?: Call[];
  plan?: () => Plan | Promise<Plan>;
  signal?: string;
}

/** The steps and waits of one attempt. */
export class Steps {
  /** What a wait has thrown. Another attempt would be handed the same. */
  failedWait?: Error;
  madeOutput?: Output;
  /** What the handler has thrown, even after it had come to a wait. */
  uncaught?: unknown;
  /** The waits that have thrown an InvalidSignal, by that. */
  readonly unfit = new Map<unknown, [key: string, entry: Entry]>();
  private madeJournal?: Journal;
  private madeGathers?: Gathers;
  /** Asked for, and not yet done. */
  private open = 0;
  private readonly unawaited = new Map<string, string>();
  /** The steps whose work is running, by what they are. */
  private readonly working = new Map<string, StepOutput>();
  private misuse?: Reject;
  private readonly running = new Set<Promise<unknown>>();
  private saving: Promise<unknown> = Promise.resolve();
  private saves = 0;
  /** The handler has ended, or has come to a wait. */
  private ending = false;
  private pending?: { children: Children; key: string; entry: Entry };

  constructor(private readonly job: BaseJob) {}

  async step(name: string, work: () => unknown) {
    const what = `the step "${name}"`;
    const [key, entry] = this.take(what);
    if (!entry && this.ending) return park();
    const after = this.journal.given;
    const run = async () => {
      if (this.job.stopped) throw this.job.stopped;
      const earlier = this.journal.errorOf(key);
      if (earlier) throw earlier;
      if (this.output.isReplayingBranches) await this.output.catchUp();
      const output = this.output.beginStep(key);
      this.working.set(what, output);
      let returned;
      try {
        returned = await enclosing.run({ permits: [], ...enclosing.getStore(), step: what }, work);
      } catch (error) {
        // The handler never hears of it, so the next run tries again.
        if (this.ending) return '';
        this.journal.noteFailure(key, error, after);
        throw error;
      } finally {
        this.working.delete(what);
      }
      const value = textOf(what, returned);
      await this.save(async () => {
        // A branch beside it may be about to emit, or to fail.
        if (this.output.isUsed) await setImmediate();
        return this.output.putStep(output, { what, value, after }, this.ending);
      });
      return value;
    };
    const stored = entry
      ? this.output.replay(key, this.journal.checkpoint.valueOf(entry))
      : this.track(run());
    const value = await stored.finally(() => this.open--);
    if (this.ending) return park();
    this.output.pass(key);
    return decode(value);
  }

  /** A callback that has lost its context, as of a shared socket, counts as the latest step's. */
  emit(chunk: unknown, hasContext: boolean) {
    const { working } = this;
    const step = hasContext
      ? working.get(enclosing.getStore()?.step ?? '')
      : [...working.values()].at(-1);
    this.output.emit(chunk, step);
  }

  gather(calls: Call[], timeout: Duration | undefined, lenient: boolean) {
    if (calls.length === 0) return Promise.resolve([]);
    const what = `a gather of ${calls.length}`;
    return this.awaited(what, digestOf(calls), async (key, entry) => {
      const gathers = (this.madeGathers ??= new Gathers(this.job, this.journal));
      const suspend = (plan: () => Plan | Promise<Plan>) =>
        this.suspend(key, what, timeout, { calls, plan });
      if (!entry) return suspend(() => gathers.plan(calls));
      const results = await gathers.read(entry, calls);
      if (!Array.isArray(results)) return suspend(() => results);
      const failure = results.find((each) => each instanceof JobFailed);
      if (failure && !lenient) throw (this.failedWait = failure);
      return results;
    });
  }

  sleep(length: number) {
    return this.awaited('a sleep', '', async (key, entry) => {
      if (!entry) await this.suspend(key, 'a sleep', length);
    });
  }

  waitForSignal(name: string, timeout?: Duration, schema?: Schema) {
    checkName(name);
    const what = `a wait for the signal "${name}"`;
    const run = async (key: string, entry?: Entry) => {
      if (!entry) return this.suspend(key, what, timeout, { signal: name });
      return readSignal(this.job, name, entry, schema).catch((error) => {
        if (error instanceof SignalTimeout) this.failedWait = error;
        if (error instanceof InvalidSignal) {
          if (entry.refused) return this.suspend(key, what, timeout, { signal: name });
          this.unfit.set(error, [key, entry]);
        }
        throw error;
      });
    };
    return this.awaited(what, '', run, () => {
      throw (this.misuse = new Reject(
        `${what} can't be in a race, as a job's waits happen one after another; give it a ` +
          '`timeout`, or send one signal whose value says what happened',
      ));
    });
  }

  /** The attempt ends only once this has. */
  track<T>(work: Promise<T>) {
    const forget = () => this.running.delete(work);
    this.running.add(work);
    work.then(forget, forget);
    return work;
  }

  /** For a handler that has returned. */
  check() {
    for (const what of this.unawaited.values()) throw new Reject(`${what} was never awaited`);
    this.madeJournal?.check();
    this.madeOutput?.giveUpMark();
  }

  /** Lets the steps end that were running beside the handler, and starts no more. */
  async settle() {
    this.ending = true;
    while (this.running.size > 0) await Promise.allSettled(this.running);
  }

  /** It enters the journal only with the ack, so that no step's checkpoint has it sooner. */
  async wait(): Promise<Children | undefined> {
    if (this.misuse) throw this.misuse;
    if (!this.pending) return this.saveRefused();
    const { children, key, entry } = this.pending;
    // A step's error may still be on its way out of the handler, as through Promise.all, and a branch
    // may be about to emit.
    if (this.journal.hasFailures || this.output.isUsed) await setImmediate();
    // The wait would keep the chunks of the code that has failed.
    if (this.uncaught !== undefined && this.output.isUsed) {
      await this.saveRefused();
      throw this.uncaught;
    }
    this.output.endWithWait(key);
    return { ...children, ...(await this.journal.putWait(key, entry, this.uncaught)) };
  }

  /** If an InvalidSignal has ended the handler, has a retry make that wait again. */
  private async saveRefused(): Promise<undefined> {
    const [key, entry] = this.unfit.get(this.uncaught) ?? [];
    if (!key || !entry) return;
    await this.save(async () => ({
      ...(await this.journal.checkpoint.put(key, { ...entry, refused: true })),
      keepOutput: this.output.kept,
    }));
  }

  private get journal() {
    return (this.madeJournal ??= new Journal(this.job));
  }

  private get output() {
    return (this.madeOutput ??= new Output(this.job, this.journal.checkpoint));
  }

  private take(what: string, digest?: string) {
    const outer = enclosing.getStore()?.step;
    if (outer) throw new Reject(`${what} can't be inside ${outer}`);
    if (this.job.isBatch) throw new Reject(`a batch task can't have ${what}`);
    const taken = this.journal.take(what, digest, this.open > 0);
    this.open++;
    return taken;
  }

  // A wait that nobody awaits would end the attempt under a handler that goes on.
  private awaited<T>(
    what: string,
    digest: string,
    run: (key: string, entry?: Entry) => Promise<T>,
    onRace?: () => void,
  ) {
    const [key, entry] = this.take(what, digest);
    const outer = enclosing.getStore() ?? { permits: [] };
    this.unawaited.set(key, what);
    const begin = async () => {
      this.unawaited.delete(key);
      try {
        return await (entry ? this.output.replay(key, run(key, entry)) : run(key));
      } finally {
        this.open--;
        if (this.ending) await park();
        if (entry) this.output.pass(key);
      }
    };
    return onDemand(() => enclosing.run(outer, begin), entry ? undefined : onRace);
  }

  /** One at a time, as a request with a lower number than the last is dropped. */
  private save(request: () => SaveRequest | Promise<SaveRequest>) {
    const { job } = this;
    const send = async () =>
      job.host.save(job, { ...(await request()), token: job.fence, number: ++this.saves });
    return (this.saving = this.saving.then(send, send));
  }

  /** Of waits that are made at the same time, the others are made by later runs. */
  private async suspend(
    key: string,
    what: string,
    timeout: Duration | undefined,
    { calls = [], plan: makePlan, signal }: WaitFor = {},
  ) {
    const { output } = this;
    output.endRead(key);
    if (output.isReplayingBranches && !this.journal.checkpoint.stored.steps[key])
      await output.catchUp();
    if (this.ending) return park();
    const length = timeout === undefined ? null : timeFrom(Math.max(milliseconds(timeout), 0.001));
    const trace = traceparent();
    let [jobs, size, staged]: [JobSpec[], number, number] = [[], 0, 0];
    let plan;
    this.ending = true;
    try {
      plan = makePlan && (await makePlan());
      const specs = await specsOf(calls, (data) => this.job.upload(data, "a child's payload"));
      for (const [position, spec] of specs.entries()) {
        if (jobs.length === CHILDREN_IN_MESSAGE || size > BYTES_IN_MESSAGE) {
          await this.save(() => ({ children: jobs, canResend: true }));
          [jobs, size, staged] = [[], 0, staged + jobs.length];
        }
        jobs.push({ ...spec, ...plan?.changes[position], traceparent: spec.traceparent || trace });
        size += calls[position]!.size;
      }
    } catch (error) {
      this.ending = false;
      throw error;
    }
    this.pending = {
      children: { jobs, staged, timeout: length, canResend: true, signal },
      key,
      entry: { what, ...plan?.entry },
    };
    this.job.onWait();
    return park();
  }
}
