// Stands in for the coordinator, under `run` of weir-sdk/testing.
import type { App, Task } from './app.js';
import { Attempt } from './attempt.js';
import type { BaseJob, Host } from './base-job.js';
import { type Chunk, valueOf } from './chunks.js';
import { parse } from './claims.js';
import { encodeResult } from './codec.js';
import { completed } from './connection.js';
import { Loaded, LoadFailed, UnloadFailed } from './loaded.js';
import type { Data } from './open-file.js';
import {
  type Ack,
  type BlobRead,
  type Children,
  decode,
  encode,
  type GrantRead,
  type JobSpec,
  type OutcomeRead,
  type OutcomesRead,
  type SaveRequest,
  typeOf,
} from './wire.js';

const GRANT = typeOf('Grant');

type Ended = Omit<OutcomeRead, 'position' | 'job' | 'resend'> & { thrown: unknown; ack: Ack };

/** They stay loaded from one `run` to the next, as on a worker with no capacity. */
const loaded = new WeakMap<App, Loaded>();

export class Local implements Host {
  readonly endpoint = completed({});
  readonly source = 'local';
  readonly publicUrl = 'http://weir.invalid';
  readonly blobs = {
    upload: async (data: Data) => {
      const id = String(this.values.push(Buffer.from(data.subarray())) - 1);
      return { id, size: data.length } as BlobRead;
    },
    download: async (_: number, { id }: BlobRead) => Buffer.from(this.values[Number(id)]!),
  };
  private last = 0;
  private readonly values: Buffer[] = [];
  private readonly staged = new Map<number, JobSpec[]>();
  private readonly waits = new Map<string, Ended[]>();

  private readonly signals;

  /** Any job may take the `signals`. The first job's chunks go into `output`. */
  constructor(
    private readonly apps: App[],
    signals: Record<string, readonly unknown[]>,
    private readonly output: unknown[],
  ) {
    this.signals = new Map(Object.entries(signals).map(([name, values]) => [name, [...values]]));
  }

  async run(jobs: JobSpec[]): Promise<Ended[]> {
    const ended: Ended[] = [];
    const left = new Set(jobs.keys());
    while (left.size > 0) {
      const [first] = left;
      const task = this.taskOf(jobs[first!]!);
      const positions = batchOf(task, jobs, left);
      const endings = await this.runTogether(
        task,
        positions.map((position) => jobs[position]!),
      );
      for (const [n, position] of positions.entries()) {
        const { ending, claims = [], resources = [] } = (ended[position] = endings[n]!).ack;
        const job = jobs[position]!;
        if (ending !== 'HANDED_BACK') left.delete(position);
        else
          jobs[position] = {
            ...job,
            pools: [...(job.pools ?? []), ...claims],
            resources: [...resources, ...(job.resources ?? [])],
            claimsAdded: true,
          };
      }
    }
    return ended;
  }

  async save(job: BaseJob, { children = [] }: SaveRequest) {
    this.staged.set(job.fence, [...(this.staged.get(job.fence) ?? []), ...children]);
  }

  async outcomes(job: BaseJob, wait: number) {
    const page = this.waits.get(`${job.id}/${wait}`)!;
    return { page, timedOut: page.length === 0 } as unknown as OutcomesRead;
  }

  emit({ id }: BaseJob, chunk: Chunk) {
    if (id === 1) this.output.push(valueOf(chunk));
  }

  async flushOutput() {}

  report() {}

  onLoaded() {}

  private taskOf({ type }: JobSpec) {
    const task = this.apps.map((app) => app.tasks.get(type!)).find(Boolean);
    if (!task) throw new Error(`no app here has the task "${type}"; give its app in \`apps\``);
    return task;
  }

  private async runTogether(
    { app, definition: task }: Task<never>,
    jobs: JobSpec[],
  ): Promise<Ended[]> {
    if (!loaded.has(app)) loaded.set(app, new Loaded(app.resources.loaders));
    const batch = jobs.map((job) => ({ jobId: ++this.last, attempt: 1, job }));
    const resources = [...(task.settings.resources ?? []), ...(jobs[0]!.resources ?? [])];
    for (let waits = 0, saved = {}; ; waits++) {
      const fields = {
        token: ++this.last,
        waits,
        resources,
        callbackKey: Buffer.alloc(32),
        ...saved,
        ...(batch[1] ? { batch } : batch[0]),
      };
      const grant = decode<GrantRead>(GRANT, encode(GRANT, fields));
      const attempt = new Attempt(task, grant, this, {}, loaded.get(app)!);
      const ack = await attempt.run();
      attempt.release();
      if (attempt.error instanceof UnloadFailed) {
        loaded.delete(app);
        throw attempt.error;
      }
      if (!ack.wait) {
        return batch.map(({ jobId }, position) => ({
          ...outcomeOf(ack.batch?.[position] ?? ack),
          jobId,
          revision: task.revision ?? '',
          thrown: attempt.error instanceof LoadFailed ? attempt.error.cause : attempt.error,
          ack: ack.batch?.[position] ?? ack,
        }));
      }
      await this.wait(attempt.job, waits + 1, ack.wait);
      saved = { checkpoint: ack.wait.checkpoint, checkpointBlobs: ack.wait.checkpointBlobs };
    }
  }

  private async wait(
    { id, fence, tenant }: BaseJob,
    number: number,
    { jobs = [], signal, timeout }: Children,
  ) {
    if (signal) return void this.waits.set(`${id}/${number}`, this.takeSignal(signal, !timeout));
    const children = [...(this.staged.get(fence) ?? []), ...jobs];
    const fresh = children.filter(({ keeps }) => !keeps).map((child) => ({ tenant, ...child }));
    const ended = (await this.run(fresh)).reverse();
    const outcomes = children.map(({ keeps }) =>
      keeps ? this.waits.get(`${id}/${keeps.wait}`)![keeps.position!]! : ended.pop()!,
    );
    this.waits.set(`${id}/${number}`, outcomes);
  }

  /** With none left, the wait times out. */
  private takeSignal(name: string, isEndless: boolean) {
    const values = this.signals.get(name)?.splice(0, 1) ?? [];
    if (values.length === 0 && isEndless)
      throw new Error(`the job would wait for ever for "${name}"; give its values in \`signals\``);
    return values.map((value) => ({ result: encodeResult(value) }) as Ended);
  }
}

/** The positions of the first job that is left, and of those that may share its batch. */
function batchOf({ definition: { settings } }: Task<never>, jobs: JobSpec[], left: Set<number>) {
  const { max = 1, maxWeight = {}, acrossTenants } = settings.batch ?? {};
  const kindOf = ({ type, tenant, resources }: JobSpec) =>
    JSON.stringify([type, (!acrossTenants && tenant) || '', resources ?? []]);
  const positions: number[] = [];
  const sequences = new Set<string | undefined>();
  let room = Object.entries(maxWeight);
  for (const position of left) {
    const job = jobs[position]!;
    if (job.sequence && sequences.has(job.sequence)) continue;
    sequences.add(job.sequence);
    if (positions.length > 0 && kindOf(job) !== kindOf(jobs[positions[0]!]!)) continue;
    const claims = [...(settings.pools ?? []), ...(job.pools ?? [])].map(parse);
    const weightOf = (pool: string) =>
      Math.max(0, ...claims.map(([name, weight]) => (name.split(':')[0] === pool ? weight : 0)));
    room = room.map(([pool, most]) => [pool, most - weightOf(pool)]);
    if (positions.length > 0 && room.some(([, most]) => most < 0)) break;
    if (positions.push(position) >= max) break;
  }
  return positions;
}

const outcomeOf = ({ ending, result = '', resultBlob, error = '' }: Ack) => ({
  state: ending === 'SUCCEEDED' ? ending : ('FAILED' as const),
  result: Buffer.from(result),
  resultBlob: resultBlob as BlobRead,
  error,
});
