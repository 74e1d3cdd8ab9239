// What an app says of the things that are slow to load, and how its code gets their values.
import { currentJob } from './job.js';
import { currentLoad, type Loader } from './loaded.js';
import { type KeyedResource, type Resource, texts } from './resource-list.js';

const MAX_SIZE = 1e9;

export interface ResourceOptions<T> {
  /**
   * How much of a worker's `--capacity` it takes, in a unit of your choice. With a size, it is loaded
   * for the jobs that list it in `resources`. With none, it is loaded at the start and kept.
   */
  size?: number;
  /** It may call the resources that are listed before it. */
  load(): T | Promise<T>;
  /** Frees it. If this throws, or takes longer than `--grace`, the worker's process is replaced. */
  unload?(value: T): unknown;
}

export interface KeyedResourceOptions<T> {
  /** How much of a worker's `--capacity` each key takes. */
  size: number | ((key: string) => number);
  /** It may call the resources that are listed before it, and is then unloaded before them. */
  load(key: string): T | Promise<T>;
  /** Frees it. If this throws, or takes longer than `--grace`, the worker's process is replaced. */
  unload?(value: T, key: string): unknown;
}

function check(name: string, options: object) {
  const { load, unload = () => {} } = { ...options } as ResourceOptions<unknown>;
  const unknown = Object.keys({ ...options }).find((x) => !['size', 'load', 'unload'].includes(x));
  if (unknown) throw new TypeError(`resource ${name}: there is no option "${unknown}"`);
  for (const [field, value] of Object.entries({ load, unload }))
    if (typeof value !== 'function')
      throw new TypeError(`resource ${name}: ${field}: takes a function`);
}

function checkSize(name: string, size: number) {
  if (Number.isInteger(size) && size >= 1 && size <= MAX_SIZE) return size;
  throw new TypeError(`resource ${name}: size: takes a whole number from 1 to ${MAX_SIZE}`);
}

function valueOf<T>(name: string, loader: Loader) {
  const [job, load] = [currentJob.getStore(), currentLoad.getStore()];
  const entry = job ? job.hold?.entryOf(name) : load?.use(name);
  if (entry?.loader === loader) return entry.value as T;
  let why = 'only a task that lists it in `resources` may use it';
  if (entry) why = 'it is a resource of another app';
  else if (job?.hold?.isReleased) why = `job ${job.id} has ended`;
  else if (job) why = `add it to the \`resources\` of the task ${job.type}`;
  else if (load) why = `list it before ${load.name} in the task's \`resources\``;
  throw new Error(`the resource ${name} is not loaded for this code: ${why}`);
}

/** The resources of one app. @internal */
export class Resources {
  /** Of those with a size. */
  readonly loaders = new Map<string, Loader>();
  private readonly unsized: (ResourceOptions<unknown> & { got?: [unknown] })[] = [];

  add<T>(name: string, options: ResourceOptions<T>): Resource<T> {
    check(name, options);
    const { size, load, unload } = options;
    if (size === undefined) return this.addUnsized({ load, unload });
    const loader: Loader = {
      isKeyed: false,
      sizeOf: () => size,
      load: () => load(),
      unload: unload && ((value) => unload(value as T)),
    };
    const resource = () => valueOf<T>(name, loader);
    texts.set(resource, [`${name}=${checkSize(name, size)}`]);
    this.loaders.set(name, loader);
    return resource;
  }

  addKeyed<T>(name: string, options: KeyedResourceOptions<T>): KeyedResource<T> {
    check(name, options);
    const { size, load, unload } = options;
    if (typeof size !== 'function') checkSize(name, size);
    const sizeOf = (key: string) =>
      typeof size === 'function' ? checkSize(`${name}:${key}`, size(key)) : size;
    const loader: Loader = { isKeyed: true, sizeOf, load, unload };
    this.loaders.set(name, loader);
    const nameOf = (key: string) => {
      if (typeof key === 'string' && key) return `${name}:${key}`;
      throw new TypeError(`resource ${name}: its key must be text, and not empty`);
    };
    return Object.assign((key: string) => valueOf<T>(nameOf(key), loader), {
      of: (key: string) => `${nameOf(key)}=${sizeOf(key)}`,
    });
  }

  async loadUnsized() {
    for (const each of this.unsized) each.got ??= [await (0, each.load)()];
  }

  async unloadUnsized() {
    for (const { got, unload } of this.unsized.toReversed()) if (got) await unload?.(got[0]);
  }

  private addUnsized<T>(options: ResourceOptions<T>) {
    const kept = this.unsized[this.unsized.push(options) - 1]!;
    const resource = () => {
      if (kept.got) return kept.got[0] as T;
      throw new Error('a resource is loaded only by a worker, or by `run` of weir-sdk/testing');
    };
    texts.set(resource, []);
    return resource;
  }
}
