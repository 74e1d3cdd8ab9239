// The resources with a size that one process has loaded. It makes room before each load.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

import { parse } from './claims.js';
import { timerFor } from './options.js';

const MAX_LOADED = 1000;

export interface Loader {
  isKeyed: boolean;
  sizeOf(key: string): number;
  load(key: string): unknown;
  unload?(value: unknown, key: string): unknown;
}

/** A load or an unload, of "NAME[:KEY]". */
export interface Change {
  name: string;
  isUnload: boolean;
}

export interface Observer {
  /** The longest that an unload may take. */
  patience: number;
  /** Around the app's code. */
  during<T>(change: Change, work: () => Promise<T>): Promise<T>;
  /** `resources` is as in the message Loaded. */
  report(resources: string[], load?: { resource: string; took: number }): void;
  /** Nothing more will be loaded in this process. */
  onBroken(error: UnloadFailed): void;
}

export class LoadFailed extends Error {
  constructor(
    readonly resource: string,
    cause: unknown,
  ) {
    super(`the resource ${resource} could not be loaded`, { cause });
  }
}

/** It is not known how much room there is. */
export class UnloadFailed extends Error {}

/** The resource that the running code is loading or unloading, or was started by. */
export const currentLoad = new AsyncLocalStorage<Entry>();

class Entry {
  value: unknown;
  /** The names of those that its loader has used. */
  readonly needs = new Set<string>();

  constructor(
    readonly name: string,
    readonly size: number,
    readonly key: string,
    readonly loader: Loader | undefined,
    private readonly earlier: (name: string) => Entry | undefined,
  ) {}

  use(name: string) {
    const entry = this.earlier(name);
    if (entry) this.needs.add(name);
    return entry;
  }
}

/** One job's claim on its resources, none of which is unloaded until it is released. */
export class Hold {
  /** By name, in the order of loading. */
  readonly sizes: Map<string, number>;
  /** It fits beside the others. */
  isAdmitted = false;
  isReleased = false;

  constructor(
    resources: string[],
    private readonly entries: Map<string, Entry>,
  ) {
    this.sizes = new Map(resources.map(parse));
  }

  entryOf(name: string) {
    return this.sizes.has(name) && !this.isReleased ? this.entries.get(name) : undefined;
  }
}

/** It does one load or unload at a time. */
export class Loaded {
  /** Those that are ready, least lately used first. */
  private readonly entries = new Map<string, Entry>();
  /** What the admitted holds need, loaded or not. */
  private readonly inUse = new Map<string, { size: number; holds: number }>();
  private readonly waiting = new Map<Hold, { signal: AbortSignal; wake?: () => void }>();
  /** The load, or the unload that makes room for it. */
  private step?: { name: string; failure?: LoadFailed };
  private broken?: UnloadFailed;
  /** A load outlives the job that it was for, and so does what it starts. */
  private readonly outsideJobs = new AsyncResource('weir.Loaded');

  /** With a `capacity` of 0, it holds one job's resources at a time. */
  constructor(
    private readonly loaders: Map<string, Loader>,
    readonly capacity = 0,
    private readonly observer?: Observer,
  ) {}

  /** A job that was submitted by name, or before a deploy, may give one too little. */
  withTrueSizes(resources: string[]) {
    return resources.map(parse).map(([name, size]) => {
      const [kind, key] = split(name);
      const loader = this.loaders.get(kind);
      return `${name}=${Math.max(size, loader?.isKeyed === Boolean(key) ? loader.sizeOf(key) : 0)}`;
    });
  }

  /** Takes a grant's `resources`. */
  hold(resources: string[]) {
    const hold = new Hold(resources, this.entries);
    this.admit(hold);
    return hold;
  }

  /**
   * Returns once they are all loaded. If `signal` aborts during a load that no other job waits for,
   * it throws only when that has ended, so that one which hangs is ended as any stopped work is.
   */
  async load(hold: Hold, signal: AbortSignal) {
    const waiter: { signal: AbortSignal; wake?: () => void } = { signal };
    const wake = () => waiter.wake?.();
    if (this.waiting.size > 0) this.wakeAll(); // A stopped job may now leave its load to this one.
    this.waiting.set(hold, waiter);
    signal.addEventListener('abort', wake);
    try {
      for (;;) {
        if (signal.aborted && !this.isLastFor(hold)) throw signal.reason;
        const missing = this.firstMissing(hold);
        const isAdmitted = this.admit(hold);
        if (isAdmitted && !missing) return this.touch(hold);
        if (this.broken) throw this.broken;
        if (isAdmitted && !this.step)
          this.outsideJobs.runInAsyncScope(() => void this.takeStep(hold, missing!));
        const { step } = this;
        await new Promise<void>((resolve) => (waiter.wake = resolve));
        if (step?.failure && hold.sizes.has(step.name)) throw step.failure;
      }
    } finally {
      signal.removeEventListener('abort', wake);
      this.waiting.delete(hold);
    }
  }

  /** All of the job's work has ended. */
  release(hold: Hold) {
    hold.isReleased = true;
    if (!hold.isAdmitted) return;
    for (const name of hold.sizes.keys())
      if (--this.inUse.get(name)!.holds === 0) this.inUse.delete(name);
    this.touch(hold);
    this.wakeAll();
  }

  /** For when no job is left. */
  async unloadAll() {
    for (let entry; !this.broken && (entry = this.spare());) await this.unload(entry);
  }

  private firstMissing({ sizes }: Hold) {
    for (const name of sizes.keys()) {
      const entry = this.entries.get(name);
      if (!entry) return name;
      for (const need of entry.needs)
        if (!sizes.has(need)) throw new Error(`resources: ${name} needs ${need} listed before it`);
    }
  }

  private isLastFor(hold: Hold) {
    const { step } = this;
    if (!step || !hold.sizes.has(step.name)) return false;
    return [...this.waiting].every(
      ([{ sizes }, { signal }]) => signal.aborted || !sizes.has(step.name),
    );
  }

  private admit(hold: Hold) {
    if (hold.isAdmitted) return true;
    const { inUse } = this;
    if (inUse.size > 0 && !this.fitsBesideOthers(hold)) return false;
    for (const [name, size] of hold.sizes) {
      const use = inUse.get(name) ?? { size, holds: 0 };
      inUse.set(name, { size: Math.max(size, use.size), holds: use.holds + 1 });
    }
    return (hold.isAdmitted = true);
  }

  private fitsBesideOthers({ sizes }: Hold) {
    const all = new Map(sizes);
    for (const [name, { size }] of this.inUse) all.set(name, Math.max(size, all.get(name) ?? 0));
    if (!this.capacity) return all.size === Math.max(sizes.size, this.inUse.size);
    return this.fits([...all].map(([name, size]) => this.entries.get(name)?.size ?? size));
  }

  private fits(sizes: number[]) {
    return sizes.length <= MAX_LOADED && sizes.reduce((sum, x) => sum + x, 0) <= this.capacity;
  }

  /** The next to unload: no other needs it, and nor does any job, unless `evenInUse`. */
  private spare(evenInUse = false) {
    const entries = [...this.entries.values()];
    const needed = new Set(entries.flatMap(({ needs }) => [...needs]));
    return entries.find(({ name }) => !needed.has(name) && (evenInUse || !this.inUse.has(name)));
  }

  /** Loads one of the hold's resources, or else makes some room for them. */
  private async takeStep(hold: Hold, name: string) {
    const step: typeof this.step = (this.step = { name });
    const sizes = new Map(hold.sizes);
    for (const entry of this.entries.values()) sizes.set(entry.name, entry.size);
    const isFull = this.capacity > 0 && !this.fits([...sizes.values()]);
    let spare = isFull || !this.capacity ? this.spare() : undefined;
    // Its own may have been loaded with larger sizes than it asks for.
    const isAlone = () =>
      [...this.inUse].every(([each, { holds }]) => holds === 1 && hold.sizes.has(each));
    if (isFull && !spare && isAlone()) spare = this.spare(true);
    try {
      if (spare) await this.unload(spare);
      else if (!isFull) await this.loadOne(hold, name);
      else await Promise.reject(new Error(`there is no room in a capacity of ${this.capacity}`));
    } catch (error) {
      step.failure = new LoadFailed(name, error);
      await collectGarbage();
    }
    // Adapters come and go too often for that, and their own step frees them.
    if (spare?.loader && !(spare.loader.isKeyed && spare.loader.unload)) await collectGarbage();
    this.step = undefined;
    this.wakeAll();
  }

  private async loadOne({ sizes }: Hold, name: string) {
    const [kind, key] = split(name);
    const loader = this.loaders.get(kind);
    if (loader && loader.isKeyed !== Boolean(key))
      throw new TypeError(`${kind} ${key ? 'takes no key' : `needs a key, as in "${kind}:KEY"`}`);
    const names = [...sizes.keys()];
    const earlier = names.slice(0, names.indexOf(name));
    const entry = new Entry(name, sizes.get(name)!, key, loader, (each) =>
      earlier.includes(each) ? this.entries.get(each) : undefined,
    );
    const began = performance.now();
    await this.call(entry, false, async () => void (entry.value = await loader?.load(key)));
    this.entries.set(name, entry);
    this.report({ resource: name, took: performance.now() - began });
  }

  private async unload(entry: Entry) {
    const { name, loader, key } = entry;
    const patience = this.observer?.patience ?? Infinity;
    this.entries.delete(name);
    let timer;
    try {
      await new Promise((resolve, reject) => {
        timer = timerFor(patience, () => reject(new Error(`it took over ${patience / 1000}s`)));
        this.call(entry, true, async () => void (await loader?.unload?.(entry.value, key))).then(
          resolve,
          reject,
        );
      });
    } catch (cause) {
      this.broken = new UnloadFailed(`the resource ${name} could not be unloaded`, { cause });
      this.observer?.onBroken(this.broken);
    }
    clearTimeout(timer);
    entry.value = undefined;
    this.report();
  }

  private async call(entry: Entry, isUnload: boolean, work: () => Promise<void>) {
    const run = () => currentLoad.run(entry, work);
    if (entry.loader) await (this.observer?.during({ name: entry.name, isUnload }, run) ?? run());
  }

  /** The first of a list is the last to be unloaded. */
  private touch({ sizes }: Hold) {
    for (const name of [...sizes.keys()].reverse()) {
      const entry = this.entries.get(name);
      if (entry && this.entries.delete(name)) this.entries.set(name, entry);
    }
  }

  private report(load?: { resource: string; took: number }) {
    const resources = Array.from(this.entries.values(), ({ name, size }) => `${name}=${size}`);
    this.observer?.report(resources, load);
  }

  private wakeAll() {
    for (const { wake } of this.waiting.values()) wake?.();
  }
}

/** Takes "NAME[:KEY]". */
function split(name: string) {
  const [, kind, key = ''] = /^([^:]*)(?::(.*))?$/s.exec(name)!;
  return [kind!, key] as const;
}

let gc: (() => void) | undefined;

/** V8 doesn't know how much memory a native object stands for, so it may keep one for long. */
async function collectGarbage() {
  if (!gc) setFlagsFromString('--expose-gc');
  gc ??= runInNewContext('gc') as () => void;
  await setImmediate();
  gc();
  await setImmediate(); // Finalizers run in a turn of their own.
}
