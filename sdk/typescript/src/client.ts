import type { Call } from './call.js';
import type { Schema } from './codec.js';
import { completed, type Connection, type Endpoint } from './connection.js';
import { deleteJobs, type Deletion } from './deletion.js';
import { SomeRefused } from './errors.js';
import { checkForResources } from './features.js';
import { Handle } from './handle.js';
import { infoOf, type JobInfo, type ScheduleInfo, scheduleInfoOf } from './info.js';
import { currentJob } from './job.js';
import { type Answer, Link } from './link.js';
import {
  type Duration,
  type Filter,
  messageFrom,
  milliseconds,
  type ScheduleOptions,
} from './options.js';
import { hold, type Permit, type PermitOptions } from './permit.js';
import type { SendOptions } from './signals.js';
import { submitting } from './tracing.js';
import type { JobRead, ScheduleRead } from './wire.js';

export interface ClientOptions extends Endpoint {
  /** How long a call goes on trying while the coordinator is away: 30 s, or up to 5 minutes. */
  patience?: Duration;
}

const linked = new Set<Client>();

/** Then each reads WEIR_ADDRESS again. @internal */
export const closeAll = () => linked.forEach((client) => client.close());

/** Submits jobs and follows them. One is enough for a process, which it doesn't keep from exiting. */
export class Client {
  readonly #options: ClientOptions;
  readonly #patience: number;
  #link?: Link;

  constructor(options: ClientOptions = {}) {
    this.#options = options;
    this.#patience = milliseconds(options.patience ?? '30s');
    // The coordinator remembers a request for twice that.
    if (this.#patience > 300_000) throw new RangeError('patience: the most is 5 minutes');
  }

  /**
   * Submits a job, and returns once it is on disk. `task.submit(payload)` is short for this.
   *
   * It is sent again while the coordinator restarts, which never makes a second job. To be as safe
   * when your own code repeats it within 10 minutes, give a `requestId`.
   */
  async submit<R>(call: Call<R>, options: { requestId?: string } = {}): Promise<Handle<R>> {
    try {
      return (await this.submitMany([call], options))[0]!;
    } catch (error) {
      throw error instanceof SomeRefused ? error.answers[0] : error;
    }
  }

  /** Submits many jobs at little more than the cost of one. It may throw SomeRefused. */
  async submitMany<R>(
    calls: Iterable<Call<R>>,
    options: { requestId?: string } = {},
  ): Promise<Handle<R>[]> {
    const all = [...calls];
    const { requestId } = messageFrom<typeof options>('SubmitRequest', options);
    if (!all[0]) return [];
    return submitting(all[0].spec.type!, all.length, async () => {
      const answers = (await this.link.submit(all, requestId)).map((answer, position) =>
        answer instanceof Error ? answer : new Handle(this, answer.id, all[position]!, answer),
      );
      if (answers.some((each) => each instanceof Error)) throw new SomeRefused(answers);
      return answers as Handle<R>[];
    });
  }

  /** The job with this id. */
  handle<R = unknown>(id: number, result?: Schema<unknown, R>): Handle<R> {
    return new Handle(this, id, { result });
  }

  /** As `handle.sendSignal`, to the unfinished job that has this type and key. */
  async sendSignal(
    name: string,
    value: unknown,
    options: SendOptions & { type: string; key: string; tenant?: string },
  ): Promise<number> {
    return this.link.sendSignal(name, value, options);
  }

  /** The jobs that match, newest first. Use it with `for await`. */
  async *jobs(filter: Filter = {}): AsyncGenerator<JobInfo> {
    for await (const page of this.#pages<{ jobs: JobRead[] }>('List', filter))
      yield* page.jobs.map(infoOf);
  }

  /** How many jobs match. */
  count(filter: Filter = {}): Promise<number> {
    return this.#sum<{ count: number }>('Count', filter, (page) => page.count);
  }

  /** Cancels the unfinished jobs that match, and returns how many. Later ones are left alone. */
  cancelAll(filter: Filter): Promise<number> {
    return this.#sum<{ count: number }>('Cancel', filter, (page) => page.count);
  }

  /** Retries the failed jobs that match, or those of `state: 'cancelled'`. Returns how many. */
  retryAll(filter: Filter, { fromStart = false } = {}): Promise<number> {
    const retried = (page: { answers: Answer[] }) =>
      page.answers.filter((each) => each.outcome !== 'REFUSED').length;
    return this.#sum('Retry', filter, retried, { fromStart });
  }

  /**
   * Cancels the jobs that match, and removes them with their values, logs, cache entries and the
   * descendants that nobody else wants. It returns once they are gone. `purge` also wipes them from
   * the coordinator's files, which needs the role admin.
   *
   * ```ts
   * await client.delete({ tenant: 'acme' }, { purge: true });
   * ```
   */
  async delete(filter: Filter, { purge = false } = {}): Promise<Deletion> {
    if (Object.keys(filter).length === 0)
      throw new TypeError('delete() needs a filter; `{ minId: 1 }` selects all');
    const { connection } = this.link;
    return deleteJobs(connection, { filter: await filterFrom(filter, connection) }, purge);
  }

  /** As the function `permit`, on this client's coordinator. */
  async permit<T>(
    wanted: string | PermitOptions,
    work: (permit: Permit) => T | Promise<T>,
  ): Promise<T> {
    return hold(this.endpoint, wanted, work, this.#patience);
  }

  /**
   * Changes a pool's limit or rate at run time, which needs the role admin. With a `key`, it changes
   * only that key or tenant of a pool that is `perKey` or `perTenant`. It outlasts restarts.
   *
   * ```ts
   * await client.setPool('tokens', { key: 'acme', rate: '1000/1m' });
   * ```
   */
  async setPool(name: string, to: { key?: string; limit?: number; rate?: string }): Promise<void> {
    if (to.limit === 0) throw new RangeError('limit: must be at least 1');
    if (!to.limit && !to.rate) throw new TypeError(`pool ${name}: needs a limit or a rate`);
    await this.#changePool('SetPool', name, to);
  }

  /** Undoes `setPool`, for the pool itself or for one key. */
  async resetPool(name: string, which: { key?: string } = {}): Promise<void> {
    await this.#changePool('ResetPool', name, which);
  }

  /** Adds or changes a schedule at run time, which needs the role admin. */
  async setSchedule(name: string, call: Call, when: ScheduleOptions): Promise<ScheduleInfo> {
    const job = { ...call.spec, revision: undefined }; // It outlasts deploys.
    const config = { ...messageFrom<object>('ScheduleConfig', when), job };
    await this.link.prepare([call]);
    const response = await this.link.connection.call<{ schedule: ScheduleRead }>(
      'Admin/SetSchedule',
      { name, config },
    );
    return scheduleInfoOf(response.schedule);
  }

  /** All of them, in order of name. */
  async schedules(): Promise<ScheduleInfo[]> {
    const all = [];
    const pages = this.link.connection.pages<{ schedules: ScheduleRead[] }>(
      'Admin/ListSchedules',
      {},
    );
    for await (const page of pages) all.push(...page.schedules.map(scheduleInfoOf));
    return all;
  }

  /** It submits nothing until it is resumed. */
  async pauseSchedule(name: string): Promise<void> {
    await this.#control(name, 'PAUSE');
  }

  /** Undoes `pauseSchedule`. */
  async resumeSchedule(name: string): Promise<void> {
    await this.#control(name, 'RESUME');
  }

  /** Submits its job now. */
  async runSchedule(name: string): Promise<Handle> {
    return this.handle((await this.#control(name, 'RUN')).schedule.last!.id);
  }

  /** Undoes `setSchedule`. */
  async removeSchedule(name: string): Promise<void> {
    await this.#control(name, 'REMOVE');
  }

  /** Ends its calls and waits. If it is used again, it connects again. */
  close(): void {
    this.#link?.close();
    this.#link = undefined;
    linked.delete(this);
  }

  /** @internal */
  get endpoint() {
    return completed(this.#options);
  }

  /** @internal */
  get link() {
    if (!this.#link) linked.add(this);
    return (this.#link ??= new Link(this.endpoint, this.#patience));
  }

  async #changePool(method: string, name: string, options: { key?: string }) {
    // A variable that is not set must not change everybody's limit.
    if ('key' in options && !options.key)
      throw new TypeError('key: is empty; leave it out to change the whole pool');
    const request = messageFrom<object>(`${method}Request`, { ...options, name });
    const { connection } = this.link;
    await connection.patiently(async () => {
      if (options.key) await checkForResources(connection);
      await connection.once(`Admin/${method}`, request);
    });
  }

  #control(name: string, action: string) {
    return this.link.connection.once<{ schedule: ScheduleRead }>('Admin/ControlSchedule', {
      name,
      action,
    });
  }

  async #sum<T>(method: string, filter: Filter, count: (page: T) => number, more = {}) {
    let sum = 0;
    for await (const page of this.#pages<T>(method, filter, more)) sum += count(page);
    return sum;
  }

  async *#pages<T>(method: string, given: Filter, more = {}) {
    const { connection } = this.link;
    const filter = await filterFrom(given, connection);
    yield* connection.pages<T>(`Jobs/${method}`, { filter, ...more });
  }
}

async function filterFrom(filter: Filter, connection: Connection) {
  for (const [name, value] of Object.entries(filter)) {
    // A variable that is not set must not widen a cancel or a delete.
    if (
      value === undefined ||
      (!value && ['type', 'key', 'sequence', 'text', 'parent'].includes(name))
    ) {
      throw new TypeError(`${name}: is empty; leave it out to select all`);
    }
  }
  if (filter.sequence) await connection.patiently(() => checkForResources(connection));
  return messageFrom('Filter', filter);
}

/**
 * Lets any code share a pool's limit with the jobs that use it.
 *
 * ```ts
 * const text = await permit('gpu', () => transcribe(file));
 * ```
 *
 * It waits its turn, holds the permit until `work` has settled, and needs the role work. If the
 * permit is lost meanwhile, it throws PermitLost.
 */
export async function permit<T>(
  wanted: string | PermitOptions,
  work: (permit: Permit) => T | Promise<T>,
): Promise<T> {
  return hold(currentJob.getStore()?.host.endpoint ?? completed({}), wanted, work);
}
