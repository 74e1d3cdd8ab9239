import { Call } from './call.js';
import { compute } from './claims.js';
import { Client, type ClientOptions } from './client.js';
import type { Schema } from './codec.js';
import type { Connection } from './connection.js';
import { Invalid, NotAllowed } from './errors.js';
import { checkForResources } from './features.js';
import type { WatchedFile } from './files.js';
import { Handle } from './handle.js';
import type { Job } from './job.js';
import {
  type BatchOptions,
  type Duration,
  type JobOptions,
  messageFrom,
  type PoolOptions,
  type ScheduleOptions,
  type TaskOptions,
} from './options.js';
import { keyClaims } from './pool-keys.js';
import { type KeyedResource, type Resource, textsOf } from './resource-list.js';
import { type KeyedResourceOptions, type ResourceOptions, Resources } from './resources.js';
import type { SendOptions } from './signals.js';
import type { DeclareRequest } from './wire.js';

const MAX_REVISION_BYTES = 128;

type Handler<P, R> = (payload: P, job: Job) => R | Promise<R>;

interface Schemas<In, P, R> {
  /** Checks each payload on the worker. One that doesn't fit is rejected, with the field's name. */
  payload?: Schema<In, P>;
  /** Checks the result where it is read. */
  result?: Schema<unknown, R>;
}

interface Batching {
  /** A number is short for `{ max }`. */
  batch: number | BatchOptions;
  /** Short for the batch's `wait`. */
  batchWait?: Duration;
}

/** @internal */
export interface Definition {
  kind: 'plain' | 'batch' | 'file';
  handler(payload: never, job: Job): unknown;
  payload?: Schema;
  result?: Schema;
  pools?(payload: never): readonly string[];
  resources?(payload: never): readonly string[];
  revision?: string;
  sequence?(payload: never): unknown;
  skipFailed?: boolean;
  /** What the SDK needs of the settings that it declares. */
  settings: Pick<TaskOptions, 'poolKeys' | 'cacheFor'> & {
    batch?: BatchOptions;
    pools?: readonly string[];
    resources?: string[];
  };
}

/** A function that workers run. `app.task` makes one. It takes a `P`, and gives an `R`. */
export class Task<P = unknown, R = unknown> {
  /** @internal */
  readonly definition: Definition;

  /** @internal */
  constructor(
    readonly app: App,
    readonly name: string,
    definition: Definition,
  ) {
    this.definition = definition;
  }

  /** A job for `job.gather` or `client.submitMany`. This submits nothing. */
  call(payload: P, options: JobOptions = {}): Call<R> {
    const { result, kind, payload: schema = null, revision, settings } = this.definition;
    const { pools, resources, sequence, skipFailed } = this.definition;
    let all = options;
    if (sequence && all.sequence === undefined) {
      all = { ...all, sequence: sequence(payload as never) as string };
      if (typeof all.sequence !== 'string')
        throw new TypeError('sequence: the function must return text');
    }
    if (skipFailed && all.sequence) all = { ...all, skipFailed: all.skipFailed ?? true };
    // Only a worker knows the path that it has a file at.
    if (pools && kind !== 'file')
      all = { ...all, pools: [...(all.pools ?? []), ...compute('pools', pools, payload)] };
    const computed = resources && kind !== 'file' ? compute('resources', resources, payload) : [];
    if (computed.length > 0)
      all = { ...all, resources: [...computed, ...textsOf(all.resources ?? [])] };
    const call = new Call(this.name, payload, all, result as Schema<unknown, R>, schema);
    const { spec } = call;
    if (computed.length > 0) spec.resourcesFromPayload = spec.resources!.length === computed.length;
    if (revision) spec.revision ??= revision;
    if (call.isLarge && settings.poolKeys) {
      const given = spec.pools ?? [];
      spec.pools = [...given, ...keyClaims(settings.poolKeys, payload, given)];
    }
    call.isCached = settings.cacheFor !== undefined && (!spec.sequence || Boolean(spec.key));
    call.declare = this.app.declareIfNew;
    return call;
  }

  /**
   * Submits a job, and returns once it is on disk.
   *
   * ```ts
   * const handle = await caption.submit('cat.png', { priority: 5 });
   * console.log(await handle.result({ timeout: '1m' }));
   * ```
   */
  async submit(payload: P, options?: JobOptions): Promise<Handle<R>> {
    return this.app.client.submit(this.call(payload, options));
  }

  /** Submits a job for each payload, at little more than the cost of one. */
  async submitMany(payloads: Iterable<P>, options?: JobOptions): Promise<Handle<R>[]> {
    return this.app.client.submitMany(Array.from(payloads, (each) => this.call(each, options)));
  }

  /**
   * As `handle.sendSignal`, to this task's unfinished job with this key.
   *
   * ```ts
   * await order.sendSignal('paid', receipt, { key: 'order-17' });
   * ```
   */
  async sendSignal(
    name: string,
    value: unknown,
    options: SendOptions & { key: string; tenant?: string },
  ): Promise<number> {
    return this.app.client.sendSignal(name, value, { ...options, type: this.name });
  }

  /** The job of this task that has this id. */
  handle(id: number): Handle<R> {
    const { result, payload } = this.definition;
    return new Handle(this.app.client, id, {
      result: result as Schema<unknown, R>,
      payloadSchema: payload,
    });
  }
}

/** A set of tasks, with their pools, resources and schedules. `weir-worker FILE` runs it. */
export class App {
  readonly client: Client;
  /** @internal */
  readonly tasks = new Map<string, Task<never>>();
  /** @internal */
  readonly resources = new Resources();
  /** It uses what only a coordinator with the feature RESOURCES has. @internal */
  needsResources = false;
  readonly #pools = new Map<string, object>();
  readonly #types = new Map<string, object>();
  readonly #schedules = new Map<string, object>();
  readonly #resources = new Map<string, object>();

  /**
   * Its settings are declared to the coordinator when a worker starts, and by the first submission if
   * they are not there yet.
   */
  constructor(options?: ClientOptions) {
    this.client = new Client(options);
  }

  /**
   * Declares something scarce. Its limit holds across all workers.
   *
   * ```ts
   * app.pool('gpu', { limit: 1 });
   * app.pool('tokens', { rate: '90000/1m', burst: 8000 });
   * ```
   */
  pool(name: string, options: PoolOptions): void {
    const config = messageFrom<object>('PoolConfig', options);
    if (!options.limit && !options.rate)
      throw new TypeError(`pool ${name}: needs a limit or a rate`);
    add('pool', this.#pools, name, config);
  }

  /**
   * Makes a task. Its payload and result travel as JSON.
   *
   * ```ts
   * const caption = app.task('caption', { pools: ['gpu'], payload: z.string() }, async (path, job) => '...');
   * ```
   */
  task<P = void, R = void, In = P>(
    name: string,
    options: TaskOptions<NoInfer<In>> & Schemas<In, P, R>,
    handler: Handler<P, R>,
  ): Task<In, R>;
  task<P = void, R = void>(name: string, handler: Handler<P, R>): Task<P, R>;
  task(name: string, options: object, handler?: Handler<never, unknown>) {
    return handler
      ? this.#add('plain', name, options, handler)
      : this.#add('plain', name, {}, options as Handler<never, unknown>);
  }

  /**
   * Makes a task whose handler takes many jobs at a time, and returns a result for each. An Error among
   * them fails just its job. Jobs are still submitted one by one.
   */
  batchTask<P, R, In = P>(
    name: string,
    { batch, batchWait, ...options }: Batching & TaskOptions<NoInfer<In>> & Schemas<In, P, R>,
    handler: Handler<P[], (R | Error)[]>,
  ): Task<In, R> {
    const given = typeof batch === 'object' ? batch : { max: batch };
    return this.#add('batch', name, { ...options, batch: { wait: batchWait, ...given } }, handler);
  }

  /**
   * Makes a task for the files of `weir watch --type NAME`. It is not run for a file whose content is
   * what it last succeeded with.
   */
  fileTask<R = void>(
    name: string,
    options: TaskOptions<WatchedFile>,
    handler: Handler<WatchedFile, R>,
  ): Task<WatchedFile, R> {
    return this.#add('file', name, options, handler);
  }

  /**
   * Has each worker process call `load` once, before it takes jobs. Returns a function that gives
   * that value.
   *
   * ```ts
   * const model = app.resource(() => loadModel());
   * ```
   */
  resource<T>(load: () => T | Promise<T>): Resource<T>;
  /**
   * With a `size`, it is loaded when a job needs it, and unloaded when its room is needed.
   *
   * ```ts
   * const whisper = app.resource('whisper', { size: 10, load: loadModel, unload: (x) => x.close() });
   * app.task('transcribe', { resources: [whisper] }, (path: string) => whisper().run(path));
   * ```
   */
  resource<T>(name: string, options: ResourceOptions<T>): Resource<T>;
  resource(name: string | (() => unknown), options?: ResourceOptions<unknown>) {
    if (typeof name === 'function') return this.resources.add('', { load: name });
    add('resource', this.#resources, name, {});
    return this.resources.add(name, options!);
  }

  /**
   * Makes a resource that has a value for each key, such as each customer's adapter.
   *
   * ```ts
   * const lora = app.keyedResource('lora', { size: 1, load: (org) => base().adapter(org) });
   * app.task('chat', { resources: ({ org }) => [base, lora.of(org)] }, (ask: Ask) => lora(ask.org).run(ask));
   * ```
   */
  keyedResource<T>(name: string, options: KeyedResourceOptions<T>): KeyedResource<T> {
    add('resource', this.#resources, name, {});
    return this.resources.addKeyed(name, options);
  }

  /**
   * Runs one of this app's tasks again and again. For a payload, give `task.call(payload)`. The
   * coordinator keeps the time, so no other process is needed. `name` defaults to the task's.
   *
   * ```ts
   * app.schedule(reindex, { cron: '30 2 * * *', zone: 'Europe/Rome' });
   * ```
   */
  schedule(job: Task<void> | Call, { name, ...when }: ScheduleOptions & { name?: string }): void {
    const { spec } = job instanceof Call ? job : job.call();
    if (!this.tasks.has(spec.type!)) throw new TypeError(`${spec.type} is not a task of this app`);
    if (!when.cron === !when.every)
      throw new TypeError('a schedule needs either `cron` or `every`');
    this.needsResources ||= Boolean(spec.resources?.length || spec.sequence);
    add('schedule', this.#schedules, name ?? spec.type!, {
      ...messageFrom<object>('ScheduleConfig', when),
      job: { ...spec, revision: undefined }, // It outlasts deploys.
    });
  }

  /** @internal */
  get declaration(): DeclareRequest {
    const [pools, types, schedules] = [this.#pools, this.#types, this.#schedules].map((each) =>
      Object.fromEntries(each),
    );
    return { pools, types, schedules };
  }

  /** @internal */
  readonly declareIfNew = async (connection: Connection) => {
    if (this.needsResources) await checkForResources(connection);
    try {
      await declare(connection, { ...this.declaration, onlyIfNew: true });
    } catch (error) {
      // Then it is for the workers to declare, and they take no job until that is done.
      if (!(error instanceof NotAllowed)) throw error;
    }
  };

  #add<P, R>(
    kind: Definition['kind'],
    name: string,
    options: object,
    handler: Definition['handler'],
  ) {
    const { payload, result, revision = '', ...given } = options as Partial<Definition>;
    const { pools, resources, sequence, skipFailed, ...rest } = given as TaskOptions;
    if (typeof handler !== 'function') throw new TypeError(`task ${name}: needs a handler`);
    if (typeof revision !== 'string' || !revision.isWellFormed())
      throw new TypeError("revision: takes text, such as '2'");
    if (Buffer.byteLength(revision) > MAX_REVISION_BYTES)
      throw new RangeError(`revision: takes at most ${MAX_REVISION_BYTES} bytes`);
    if (kind !== 'batch' && 'batch' in rest) throw new TypeError('batch: is for app.batchTask()');
    if (kind === 'file' && sequence) throw new TypeError("sequence: a file task can't have one");
    messageFrom('JobSpec', {
      sequence: typeof sequence === 'function' ? '' : sequence,
      skipFailed,
    });
    const settings: Definition['settings'] = {
      ...rest,
      pools: typeof pools === 'function' ? undefined : pools,
      resources: typeof resources === 'function' ? undefined : resources && textsOf(resources),
    };
    add('task', this.#types, name, messageFrom('TypeConfig', settings));
    this.needsResources ||= Boolean(
      sequence ||
      typeof resources === 'function' ||
      settings.resources?.length ||
      settings.batch?.maxWeight ||
      settings.batch?.acrossTenants,
    );
    const task = new Task<P, R>(this, name, {
      kind,
      handler,
      payload,
      result,
      pools: typeof pools === 'function' ? pools : undefined,
      resources: typeof resources === 'function' ? (each) => textsOf(resources(each)) : undefined,
      revision,
      sequence: typeof sequence === 'string' ? () => sequence : sequence,
      skipFailed,
      settings,
    });
    this.tasks.set(name, task);
    return task;
  }
}

function add(kind: string, all: Map<string, object>, name: string, config: object) {
  if (!/^[\w.-]{1,128}$/.test(name)) {
    throw new TypeError(`${kind} "${name}": a name is 1 to 128 letters, digits, '_', '-' or '.'`);
  }
  if (all.has(name)) throw new TypeError(`this app already has a ${kind} named "${name}"`);
  all.set(name, config);
}

/** Returns the fields for which the coordinator keeps its own value. @internal */
export async function declare(connection: Connection, request: DeclareRequest): Promise<string[]> {
  try {
    return (await connection.once<{ overruled: string[] }>('Admin/Declare', request)).overruled;
  } catch (error) {
    if (error instanceof Invalid && error.message.includes('no pool named'))
      error.message += '; app.pool() declares one';
    throw error;
  }
}
