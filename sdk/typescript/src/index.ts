/**
 * Tasks, pipelines and fleet-wide limits, on a Weir coordinator.
 *
 * ```ts
 * export const app = new App();
 * app.pool('gpu', { limit: 1 });
 * const caption = app.task('caption', { pools: ['gpu'] }, async (path: string) => '...');
 * ```
 *
 * `weir-worker FILE` runs the tasks.
 * @module
 */
export { App, type Task } from './app.js';
export { call, type Call } from './call.js';
export { Client, permit, type ClientOptions } from './client.js';
export { bytes, fileHandle, type Schema, type Stored } from './codec.js';
export type { Deletion } from './deletion.js';
export {
  Invalid,
  InvalidSignal,
  JobFailed,
  NoRoom,
  NotAllowed,
  NotFound,
  Overloaded,
  PermitLost,
  Reject,
  SignalTimeout,
  SomeRefused,
  TimedOut,
  Unavailable,
  WeirError,
} from './errors.js';
export type { WatchedFile } from './files.js';
export { Handle } from './handle.js';
export type { JobInfo, Progress, ScheduleInfo } from './info.js';
export type { Job } from './job.js';
export { Failure } from './notice.js';
export type {
  BatchOptions,
  Duration,
  Filter,
  JobOptions,
  PoolOptions,
  ScheduleOptions,
  State,
  TaskOptions,
} from './options.js';
export type { Permit, PermitOptions } from './permit.js';
export type { KeyedResource, Resource, ResourceList } from './resource-list.js';
export type { KeyedResourceOptions, ResourceOptions } from './resources.js';
export type { SendOptions } from './signals.js';
export { type OutputStream, Restart } from './stream.js';
