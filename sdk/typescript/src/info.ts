// What the coordinator says of jobs and schedules.
import type { State } from './options.js';
import { type JobRead, millisecondsOf, type ScheduleRead } from './wire.js';

/** What a job last gave to `job.progress`. `total` is 0 if it is not known. */
export interface Progress {
  done: number;
  total: number;
  message: string;
}

/** A job at one moment. */
export interface JobInfo {
  id: number;
  type: string;
  state: State;
  key: string;
  tenant: string;
  sequence: string;
  /** While it waits for its turn in its sequence: the job whose turn it is. */
  behind?: number;
  /** It has failed, and holds up its sequence. */
  blocksSequence: boolean;
  /** While it waits for a signal: that one's name. */
  awaitedSignal?: string;
  attempts: number;
  progress?: Progress;
  /** That of the last attempt which did not succeed. */
  error: string;
  submittedAt: Date;
  finishedAt?: Date;
  /** That of the worker which finished it. */
  revision: string;
  /** Only from `handle.info({ payload: true })`. */
  payload?: unknown;
}

/** A schedule at one moment. */
export interface ScheduleInfo {
  name: string;
  type: string;
  paused: boolean;
  /** Its next three runs. */
  next: Date[];
  /** Why its job is being refused, if it is. */
  error: string;
}

/** @internal */
export const dateOf = (time: { seconds: number; nanos: number }) => new Date(millisecondsOf(time));

/** @internal */
export function infoOf(job: JobRead): JobInfo {
  const { type, key, tenant, sequence } = job.spec!;
  return {
    id: job.id,
    type,
    state: job.state.toLowerCase() as State,
    key,
    tenant,
    sequence,
    behind: job.behind || undefined,
    blocksSequence: job.blocksSequence,
    awaitedSignal: job.awaitedSignal || undefined,
    attempts: job.attempts,
    progress: job.progress ?? undefined,
    error: job.errors.at(-1)?.error ?? '',
    submittedAt: dateOf(job.submittedAt!),
    finishedAt: job.finishedAt ? dateOf(job.finishedAt) : undefined,
    revision: job.revision,
  };
}

/** @internal */
export function scheduleInfoOf({ name, config, paused, next, error }: ScheduleRead): ScheduleInfo {
  return { name, type: config!.job!.type, paused, next: next.map(dateOf), error };
}
