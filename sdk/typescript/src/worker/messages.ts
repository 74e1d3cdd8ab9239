// What the supervisor, a runner and its guardian say to each other.
import type { Endpoint } from '../connection.js';
import type { Change } from '../loaded.js';
import type { Ending, Log } from '../sendable.js';
import type { Finished } from '../session.js';
import type { DeclareRequest } from '../wire.js';

/** Where a runner has the file of its Begun. */
export const BEGUN_DESCRIPTOR = 4;

export interface ToRunner {
  /** In the first message. */
  start?: {
    app: string;
    instance: string;
    roots: Record<string, string>;
    slots: number;
    capacity: number;
    grace: number;
    hidesKey: boolean;
  };
  /** `response` is a WorkResponse. */
  grants?: { beginBy: number; response: Buffer };
  /** Before the first grants, and when it changes. */
  publicUrl?: string;
  /** This grant's output has been flushed. */
  stored?: number;
  stop?: { token: number; reason: Ending };
  ping?: true;
}

export interface Ready {
  endpoint: Required<Endpoint>;
  types: string[];
  batchTypes: string[];
  revisions: Record<string, string>;
  declaration: DeclareRequest;
  needsResources: boolean;
}

export interface FromRunner {
  /** Once its resources with no size are loaded. */
  ready?: Ready;
  finished?: Finished[];
  reports?: { token: number; log: Log }[];
  spawned?: { pid: number; token: number };
  /** A stopped handler has ended, perhaps before something else of its job's. */
  returned?: number;
  /** A stray error has stopped a job. This is how it ends, once its work has. */
  failing?: Finished;
  /** Before a load or an unload, and null after it. */
  change?: Change | null;
  loaded?: { resources: string[]; load?: { resource: string; took: number } };
  /** This grant has its resources. */
  started?: number;
  /** An unload has failed, so the runner must be replaced. */
  broken?: string;
  pong?: true;
}

/** Each message adds to what the guardian knows. */
export interface ToGuardian {
  pid?: number;
  mark?: number;
  killAt?: number;
  leave?: { endpoint: Required<Endpoint>; instance: string };
}

// A URL's user and query, and a bearer token. The worker's own log never passes the coordinator.
const CREDENTIALS = /(?<=:\/\/)[^\s/?#]+(?=@)|(?<=Bearer )\S+|([?&][\w.-]+=)[^\s&'"]+/g;

export function log(level: 'info' | 'warn' | 'error', message: string) {
  const text = message.replace(CREDENTIALS, '$1***');
  process.stderr.write(`${new Date().toISOString()} ${level.toUpperCase()} weir: ${text}\n`);
}
