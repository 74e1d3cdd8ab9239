// The options of the API, and how they become messages.
import protobuf from 'protobufjs';

import type { ResourceList } from './resource-list.js';
import { timeFrom, typeOf } from './wire.js';

/** Milliseconds, or text like "500ms", "1h30m", "7d" or "forever". */
export type Duration = number | string;

export type State =
  | 'waiting'
  | 'scheduled'
  | 'queued'
  | 'running'
  | 'succeeded'
  | 'failed'
  | 'cancelled'
  | 'superseded';

/** Settings for one job. What is left out follows its task. */
export interface JobOptions {
  /** What makes a job a duplicate. The default is a hash of the payload. */
  key?: string;
  /** Skip the job if its key's newest job had this version. */
  version?: string;
  /** Ignore what was cached before now, for this job and for all its descendants. */
  fresh?: boolean;
  /** The revision of the task that it wants. The default is the task's, or else the newest. */
  revision?: string;
  /** Higher runs first. */
  priority?: number;
  /** Whose job it is. Within a priority, tenants take turns. */
  tenant?: string;
  /**
   * A tenant's jobs with one sequence run one at a time, in order of submission. One that fails holds up
   * the rest until it is retried, cancelled or deleted. Without a `key`, equal jobs are not joined or cached.
   */
  sequence?: string;
  /** Don't be held up by failed jobs of the sequence. */
  skipFailed?: boolean;
  /** Pools beyond the task's, each like "gpu", "tokens=500" or "host:example.com". */
  pools?: readonly string[];
  /** What its worker must have loaded, beyond the task's. */
  resources?: ResourceList;
  /** Start no sooner than this long from now. */
  delay?: Duration;
  /** Start no sooner than this time. */
  at?: Date;
  /** Start once these jobs have succeeded. */
  after?: readonly (number | { id: number })[];
  /** Start once they have finished in any way. */
  evenIfFailed?: boolean;
  /** Fail unless it starts within this. */
  expires?: Duration;
  /** Fail unless it has finished within this. */
  deadline?: Duration;
  /** The longest that one attempt may run. */
  timeout?: Duration;
  maxAttempts?: number;
  /** What the task's cooldown applies to. The default is `key`. */
  cooldownKey?: string;
  /** A W3C trace context. With OpenTelemetry, the default is the active span. */
  traceparent?: string;
}

/** Settings for a task. The coordinator's config file wins over them. */
export interface TaskOptions<P = never> {
  /**
   * What each job needs, or a function from the payload to that. Workers call it too, so it holds
   * however the job was submitted.
   */
  pools?: readonly string[] | ((payload: P) => readonly string[]);
  /**
   * For pools of the task that are `perKey`: the path in the payload of the key, or of a URL whose
   * host is the key, as in `{ customer: { field: 'org.id' } }`.
   */
  poolKeys?: Record<string, { field: string } | { hostOf: string }>;
  /**
   * What a worker must have loaded for each job, or a function from the payload to that. Workers call
   * it too, so it holds however the job was submitted. At most 8.
   */
  resources?: ResourceList | ((payload: P) => ResourceList);
  /**
   * Each job's sequence, or a function from the payload to that. It applies to jobs that are submitted
   * through this task, and not by name or from another language.
   */
  sequence?: string | ((payload: P) => string);
  /** Don't let failed jobs of a sequence hold up this task's. It applies as `sequence` does. */
  skipFailed?: boolean;
  /**
   * How long a worker keeps these resources while it has jobs for them and other jobs wait. The
   * default is ten times their load time, and at least 10 s.
   */
  swapAfter?: Duration;
  /** The longest that loading them may take. The default is 10 minutes. `timeout` starts after it. */
  loadTimeout?: Duration;
  /** The longest that one attempt may run. The default is 30 minutes. */
  timeout?: Duration;
  /** How many attempts may fail. The default is 5. */
  maxAttempts?: number;
  /** How many attempts may throw Overloaded. The default is 20. */
  maxOverloads?: number;
  /** The wait before a retry doubles from `initial` (1 s) to `max` (5 min). */
  backoff?: { initial?: Duration; max?: Duration };
  /** If the key has an unfinished job: join it (the default), replace it, or run both. */
  onDuplicate?: 'join' | 'replace' | 'allow';
  /**
   * Change it when the task's results change, as with a new model. The cache then answers only with
   * the new revision's results, and no job is given results of both. At most 128 bytes.
   */
  revision?: string;
  /** Answer an equal submission with the last result, for this long. */
  cacheFor?: Duration;
  /** Skip submissions for this long after one with the same cooldown key. */
  cooldown?: Duration;
  /** Start only once the key has been quiet for this long... */
  debounce?: Duration;
  /** ...but no later than this after its first submission. */
  maxDelay?: Duration;
  /** Fail a job unless it starts within this. */
  expires?: Duration;
  /** The most unfinished jobs. */
  maxQueued?: number;
  /** How long a finished job and its result are kept. The default is a day. */
  retention?: Duration;
  failedRetention?: Duration;
  /** How long a key's version outlives its last job. */
  rememberFor?: Duration;
  /** True, the default, keeps tenants apart. With false, one may get another's job and result. */
  dedupByTenant?: boolean;
  /** A job to submit for each failure. With the type "fetch" and a `url`, it is a webhook. */
  onFailure?: { type: string; url?: string };
}

/** Which jobs share a call of the handler. */
export interface BatchOptions {
  /** The most payloads in one call. */
  max: number;
  /** How long a job may be held back for others to join it. */
  wait?: Duration;
  /** By pool, the most that the jobs' weights may come to, as in `{ tokens: 8192 }`. */
  maxWeight?: Record<string, number>;
  /** Let tenants share a batch. `job.tenants` says whose each payload is. */
  acrossTenants?: boolean;
}

/** Settings for a pool, which needs a limit, a rate or both. */
export interface PoolOptions {
  /** How much may be in use at once, in the whole fleet. */
  limit?: number;
  /** How much may start in a period, like "100/1m". */
  rate?: string;
  /** How much of the rate may go at once. No job may ask for more. */
  burst?: number;
  /** Apply the settings to each key apart, as in "host:example.com". */
  perKey?: boolean;
  /** Apply the settings to each tenant apart. A job can't name another key. */
  perTenant?: boolean;
  /** Lower the limit while the upstream is overloaded. `{}` turns it on. */
  adaptive?: { min?: number };
  /** Hold the pool while the upstream is down or asks for a pause. `{}` turns it on. */
  breaker?: { failures?: number; openFor?: Duration };
  /** Keep a permit this long after its work is cut short. */
  linger?: Duration;
}

/** When a schedule runs. It needs `cron` or `every`. */
export interface ScheduleOptions {
  /** Like "30 2 * * *". */
  cron?: string;
  /** Like "Europe/Rome". The default is UTC. */
  zone?: string;
  every?: Duration;
  /** Delay each job by a random time of up to this. */
  jitter?: Duration;
  /** What becomes of runs that were due while it was paused or down. The default is "once". */
  missed?: 'skip' | 'once' | 'all';
}

/** Selects jobs. Each field narrows it. */
export interface Filter {
  type?: string;
  state?: State;
  unfinished?: boolean;
  key?: string;
  tenant?: string;
  sequence?: string;
  /** Found anywhere in the key. */
  text?: string;
  parent?: number;
  minId?: number;
  maxId?: number;
  /** Submitted at this time or later. */
  since?: Date;
  until?: Date;
}

const UNITS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;
const FOREVER = 36_500 * 864e5;

export function milliseconds(value: Duration): number {
  if (typeof value === 'number' && value >= 0) return Math.min(value, FOREVER);
  const text = String(value).toLowerCase();
  if (text === 'forever') return FOREVER;
  if (!text || text.replace(PART, '')) {
    throw new RangeError(`"${value}" is not a duration like 500ms, 15s, 1h30m, 7d or forever`);
  }
  const parts = [...text.matchAll(PART)].map(([, number, unit]) => Number(number) * UNITS[unit!]!);
  return milliseconds(parts.reduce((sum, each) => sum + each));
}

/** A timer with a longer delay would fire at once. */
export const timerFor = (duration: Duration, callback: () => void) =>
  setTimeout(callback, Math.min(milliseconds(duration), 2 ** 31 - 1));

/** Checks options against the message that has fields of the same names, and converts them. */
export function messageFrom<T>(type: string | protobuf.Type, options: object): T {
  const { fields } = typeof type === 'string' ? typeOf(type) : type;
  const message: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options)) {
    const field = Object.hasOwn(fields, name) && fields[name];
    if (!field) throw new TypeError(`there is no option "${name}"`);
    if (value === undefined) continue;
    try {
      if (field.repeated && !Array.isArray(value)) throw new TypeError('takes an array');
      if (field.map) message[name] = convertMap(field, value);
      else
        message[name] = field.repeated
          ? value.map((each: { id?: number }) => convert(field, each?.id ?? each))
          : convert(field, value);
    } catch (error) {
      if (error instanceof Error) error.message = `${name}: ${error.message}`;
      throw error;
    }
  }
  return message as T;
}

function convertMap(field: protobuf.Field, value: unknown) {
  if (Object(value) !== value || Array.isArray(value)) throw new TypeError('takes an object');
  const convertOne = (key: string, each: unknown) => {
    const choices = (field.resolvedType as protobuf.Type | null)?.fields;
    if (choices && !(Object(each) === each && Object.keys(each as object).length === 1))
      throw new TypeError(`${key}: takes an object with one of ${Object.keys(choices).join(', ')}`);
    return [key, convert(field, each)];
  };
  return Object.fromEntries(Object.entries(value as object).map((each) => convertOne(...each)));
}

function convert({ type, resolvedType }: protobuf.Field, value: unknown): unknown {
  const need = (holds: boolean, what: string) => {
    if (!holds) throw new TypeError(`takes ${what}`);
    return value;
  };
  if (resolvedType instanceof protobuf.Enum) {
    const choices = Object.keys(resolvedType.values).slice(1);
    const choice = String(value).toUpperCase();
    need(choices.includes(choice), `one of ${choices.join(', ').toLowerCase()}`);
    return choice;
  }
  if (resolvedType?.name === 'Duration') return timeFrom(milliseconds(value as Duration));
  if (resolvedType?.name === 'Timestamp') {
    return timeFrom(Number(need(value instanceof Date && !isNaN(+value), 'a Date')));
  }
  if (resolvedType) {
    return messageFrom(resolvedType, need(Object(value) === value, 'an object') as object);
  }
  if (type === 'string') return need(typeof value === 'string' && value.isWellFormed(), 'text');
  if (type === 'bool') return need(typeof value === 'boolean', 'true or false');
  const most = type.endsWith('32') ? 2 ** 31 - 1 : Number.MAX_SAFE_INTEGER;
  const least = type.startsWith('u') ? 0 : -most;
  const fits = Number.isInteger(value) && Number(value) >= least && Number(value) <= most;
  return need(fits, `a whole number from ${least} to ${most}`);
}
