// Stands in for the coordinator, under `run` of weir-sdk/testing.
import type { App, Definition } from './app.js';
import { Attempt } from './attempt.js';
import type { BaseJob, Host } from './base-job.js';
import { completed } from './connection.js';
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

type Ended = Omit<OutcomeRead, 'position' | 'job' | 'resend'> & { thrown: unknown };

export class Local implements Host {
  readonly endpoint = completed({});
  readonly source = 'local';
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

  constructor(private readonly apps: App[]) {}

  async run(jobs: JobSpec[]): Promise<Ended[]> {
    const ended: Ended[] = [];
    const left = new Set(jobs.keys());
    for (const first of left) {
      const task = this.taskOf(jobs[first]!);
      const positions = [];
      for (const position of left) {
        if (jobs[position]!.type === jobs[first]!.type) positions.push(position);
        if (positions.length >= (task.settings.batch?.max ?? 1)) break;
      }
      const endings = await this.runTogether(
        task,
        positions.map((position) => jobs[position]!),
      );
      for (const [n, position] of positions.entries()) {
        ended[position] = endings[n]!;
        left.delete(position);
      }
    }
    return ended;
  }

  async save(job: BaseJob, { children = [] }: SaveRequest) {
    this.staged.set(job.fence, [...(this.staged.get(job.fence) ?? []), ...children]);
  }

  async outcomes(job: BaseJob, wait: number) {
    return { page: this.waits.get(`${job.id}/${wait}`) } as unknown as OutcomesRead;
  }

  report() {}

  private taskOf({ type }: JobSpec) {
    const task = this.apps.map((app) => app.tasks.get(type!)).find(Boolean);
    if (!task) throw new Error(`no app here has the task "${type}"; give its app in \`apps\``);
    return task.definition;
  }

  private async runTogether(task: Definition, jobs: JobSpec[]): Promise<Ended[]> {
    // It has no pools, so there are no claims to add.
    const batch = jobs.map((job) => ({
      jobId: ++this.last,
      attempt: 1,
      job: { ...job, claimsAdded: true },
    }));
    for (let waits = 0, saved = {}; ; waits++) {
      const fields = { token: ++this.last, waits, ...saved, ...(batch[1] ? { batch } : batch[0]) };
      const attempt = new Attempt(task, decode<GrantRead>(GRANT, encode(GRANT, fields)), this, {});
      const ack = await attempt.run();
      if (!ack.wait) {
        return batch.map(({ jobId }, position) => ({
          ...outcomeOf(ack.batch?.[position] ?? ack),
          jobId,
          revision: task.revision ?? '',
          thrown: attempt.error,
        }));
      }
      await this.wait(attempt.job, waits + 1, ack.wait);
      saved = { checkpoint: ack.wait.checkpoint, checkpointBlobs: ack.wait.checkpointBlobs };
    }
  }

  private async wait({ id, fence, tenant }: BaseJob, number: number, { jobs = [] }: Children) {
    const children = [...(this.staged.get(fence) ?? []), ...jobs];
    const fresh = children.filter(({ keeps }) => !keeps).map((child) => ({ tenant, ...child }));
    const ended = (await this.run(fresh)).reverse();
    const outcomes = children.map(({ keeps }) =>
      keeps ? this.waits.get(`${id}/${keeps.wait}`)![keeps.position!]! : ended.pop()!,
    );
    this.waits.set(`${id}/${number}`, outcomes);
  }
}

const outcomeOf = ({ ending, result = '', resultBlob, error = '' }: Ack) => ({
  state: ending === 'SUCCEEDED' ? ending : ('FAILED' as const),
  result: Buffer.from(result),
  resultBlob: resultBlob as BlobRead,
  error,
});
