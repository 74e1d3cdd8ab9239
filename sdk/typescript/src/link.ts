import type { Call } from './call.js';
import { Connection, type Endpoint } from './connection.js';
import { errorFor } from './errors.js';
import { MAX_JOBS, Submitter } from './submitter.js';
import { traceparent } from './tracing.js';
import { Waiter } from './waiter.js';
import type { SubmitResponseRead } from './wire.js';

const REQUEST_BYTES = 16 << 20;

export type Answer = SubmitResponseRead['answers'][number];

/** A connection with its two streams. */
export class Link {
  readonly connection: Connection;
  readonly waiter: Waiter;
  private readonly submitter: Submitter;
  private readonly declared = new Map<unknown, Promise<void>>();

  constructor(endpoint: Required<Endpoint>, patience: number) {
    this.connection = new Connection(endpoint, patience);
    this.submitter = new Submitter(this.connection);
    this.waiter = new Waiter(this.connection);
  }

  /** Declares the calls' tasks, and checks that the coordinator can take them. */
  async prepare(calls: Call[], requestId?: string) {
    const { connection, declared } = this;
    for (const declare of new Set(calls.map((call) => call.declare))) {
      if (declare && !declared.has(declare)) {
        declared.set(declare, declare(connection));
        declared.get(declare)!.catch(() => declared.delete(declare));
      }
      await declared.get(declare);
    }
    if (connection.knows('APPS') || (await connection.has('APPS'))) return;
    if (requestId) await connection.require('APPS', 'request ids');
    for (const { spec } of calls) {
      if (spec.after?.length || spec.evenIfFailed || spec.at || spec.deadline) {
        await connection.require('PIPELINES', '`after`, `at` and `deadline`');
      }
      if (spec.traceparent) await connection.require('TEAMS', 'traces');
    }
  }

  /** Throws only if it takes one request, and that fails. */
  async submit(calls: Call[], requestId = ''): Promise<(Answer | Error)[]> {
    await this.prepare(calls, requestId);
    const trace = this.connection.knows('TEAMS') ? traceparent() : '';
    const parts = partsOf(calls);
    const answers = parts.map(async ({ calls, size }, number) => {
      const jobs = calls.map(({ spec }) =>
        trace && !spec.traceparent ? { ...spec, traceparent: trace } : spec,
      );
      try {
        const id = requestId && number ? `${requestId}+${number}` : requestId;
        const { answers } = await this.submitter.submit(jobs, size, id);
        return answers.map((each) =>
          each.outcome === 'REFUSED' ? errorFor(each.code, each.error) : each,
        );
      } catch (error) {
        if (parts.length === 1) throw error;
        return calls.map(() => error as Error);
      }
    });
    return (await Promise.all(answers)).flat();
  }
}

function partsOf(calls: Call[]) {
  const parts: { calls: Call[]; size: number }[] = [];
  for (const call of calls) {
    let last = parts.at(-1);
    if (!last || last.calls.length === MAX_JOBS || last.size > REQUEST_BYTES) {
      parts.push((last = { calls: [], size: 0 }));
    }
    last.calls.push(call);
    last.size += call.size;
  }
  return parts;
}
