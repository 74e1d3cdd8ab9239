import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';

import type { Endpoint } from './connection.js';
import {
  Invalid,
  NotAllowed,
  NotFound,
  PermitLost,
  TimedOut,
  Unavailable,
  WeirError,
} from './errors.js';
import type { News, Order } from './holder.js';
import { currentJob } from './job.js';
import { type Duration, messageFrom, timerFor } from './options.js';

export interface PermitOptions {
  /** Each like "gpu", "db=2" or "host:example.com". They come all at once. */
  pools: readonly string[];
  priority?: number;
  tenant?: string;
  /** How long to wait, before it throws TimedOut. */
  timeout?: Duration;
}

export interface Permit {
  /** Rises with every permit. A resource that refuses lower ones than it has seen is safe. */
  readonly fence: number;
  /** Aborts if the permit is being taken back. End the work then. */
  readonly signal: AbortSignal;
}

// The permits that enclose this code. One that could only come after them is refused.
const held = new AsyncLocalStorage<number[]>();
const listeners = new Map<number, (news: News) => void>();
let thread: Worker | undefined;
let lastId = 0;

function order(message: Order) {
  thread ??= new Worker(join(__dirname, 'holder.js'), { execArgv: [] }).on(
    'message',
    (news: News) => listeners.get(news.id)?.(news),
  );
  thread.ref();
  thread.postMessage(message);
}

function errorOf({ name, message }: NonNullable<News['error']>) {
  const kind = [Invalid, NotAllowed, NotFound, Unavailable].find((each) => each.name === name);
  return new (kind ?? WeirError)(message);
}

/** @internal */
export async function hold<T>(
  endpoint: Required<Endpoint>,
  wanted: string | PermitOptions,
  work: (permit: Permit) => T | Promise<T>,
): Promise<T> {
  const { timeout, ...options } = typeof wanted === 'string' ? { pools: [wanted] } : wanted;
  const job = currentJob.getStore();
  const outer = held.getStore() ?? [];
  const spec = {
    ...messageFrom<object>('PermitSpec', options),
    within: job ? [...outer, job.fence] : outer,
  };
  const [id, lost, what] = [
    ++lastId,
    new AbortController(),
    `permit for ${options.pools.join(', ')}`,
  ];
  let timer: NodeJS.Timeout | undefined;
  let onReleased = () => {};
  let releasing: Promise<void> | undefined;
  const release = () =>
    (releasing ??= new Promise<void>((resolve) => {
      onReleased = resolve;
      order({ id });
    }).then(() => {
      listeners.delete(id);
      if (listeners.size === 0) thread?.unref();
    }));

  job?.signal.throwIfAborted();
  const granted = new Promise<number>((resolve, reject) => {
    if (timeout !== undefined)
      timer = timerFor(timeout, () => reject(new TimedOut(`no ${what} came in time`)));
    job?.signal.addEventListener('abort', () => reject(job.signal.reason));
    listeners.set(id, (news) => {
      if (news.fence) resolve(news.fence);
      if (news.error) reject(errorOf(news.error));
      if (news.lost) lost.abort(new PermitLost(`the ${what} ended before its work did`));
      if (news.released) onReleased();
    });
    order({ id, ask: { endpoint, spec } });
  });
  // A handler that waits for children never comes back here.
  if (listeners.has(id)) job?.onWait.push(release);
  let result: T;
  try {
    const fence = await granted.finally(() => clearTimeout(timer));
    result = await held.run([...outer, fence], work, { fence, signal: lost.signal });
  } finally {
    if (listeners.has(id)) await release();
  }
  lost.signal.throwIfAborted();
  return result;
}
