import { createHash, randomUUID } from 'node:crypto';

import { Blobs } from './blobs.js';
import { type Call, specsOf } from './call.js';
import { Connection, type Endpoint } from './connection.js';
import { errorFor, Invalid } from './errors.js';
import { checkForResources } from './features.js';
import { currentJob } from './job.js';
import type { Data } from './open-file.js';
import { messageFrom } from './options.js';
import { checkName, encodeSignal, type SendOptions } from './signals.js';
import { MAX_JOBS, Submitter } from './submitter.js';
import { traceparent } from './tracing.js';
import { Turns } from './turns.js';
import { Waiter } from './waiter.js';
import { encode, type JobSpec, now, type SubmitResponseRead, typeOf } from './wire.js';

const REQUEST_BYTES = 16 << 20;
const REQUEST_ID_BYTES = 128;
const MAX_WITHIN = 32;
const REQUEST = typeOf('SubmitRequest');

export type Answer = SubmitResponseRead['answers'][number];

/** A connection with its two streams, and another for large values. */
export class Link {
  readonly connection: Connection;
  readonly blobs: Blobs;
  readonly waiter: Waiter;
  private readonly submitter: Submitter;
  private readonly declared = new Map<unknown, Promise<void>>();
  private readonly sequences = new Turns();
  private readonly signals = new Turns();

  constructor(endpoint: Required<Endpoint>, patience: number) {
    this.connection = new Connection(endpoint, patience);
    this.blobs = new Blobs(endpoint, patience);
    this.submitter = new Submitter(this.connection);
    this.waiter = new Waiter(this.connection);
  }

  close() {
    this.connection.close();
    this.blobs.close();
  }

  /** Declares the calls' tasks and checks what they need of the coordinator, once for each link. */
  async prepare(calls: Call[], began = now()) {
    const { connection, declared } = this;
    const steps = new Set(calls.map((call) => call.declare));
    if (calls.some(({ spec }) => spec.resources?.length || spec.sequence))
      steps.add(checkForResources);
    for (const declare of steps) {
      if (!declare) continue;
      await connection.patiently(() => {
        if (!declared.has(declare)) {
          declared.set(declare, declare(connection));
          declared.get(declare)!.catch(() => declared.delete(declare));
        }
        return declared.get(declare)!;
      }, began);
    }
  }

  /** Throws only if an upload fails, or if it takes one request and that fails. */
  async submit(calls: Call[], requestId = '', fresh = false): Promise<(Answer | Error)[]> {
    const size = Buffer.byteLength(requestId);
    if (size > REQUEST_ID_BYTES) {
      throw new Invalid(`requestId: ${size} bytes is over the limit of ${REQUEST_ID_BYTES}`);
    }
    let began = now();
    const [trace, within] = [traceparent(), enclosingTokens()];
    let specs = calls.map(({ spec }) => spec);
    // The submitter keeps their order, but an upload or a declaration would let later ones overtake.
    const sequences = specs.filter((spec) => spec.sequence).map((spec) => spec.sequence!);
    const turn = sequences.length > 0 ? this.sequences.take(sequences) : undefined;
    try {
      await this.prepare(calls, began);
      if (calls.some((call) => call.isLarge)) {
        specs = await specsOf(calls, (data) => this.upload(data));
        began = now();
      }
      if (turn) await turn.begun;
    } finally {
      turn?.end();
    }
    if (trace) specs = specs.map((spec) => ({ ...spec, traceparent: spec.traceparent || trace }));
    if (fresh) specs = specs.map((spec) => ({ ...spec, fresh }));
    const parts = partsOf(calls, specs);
    const answers = parts.map(async ({ jobs }, number) => {
      try {
        const request = encode(REQUEST, { jobs, requestId: idOfPart(requestId, number), within });
        if (jobs.length === 1 && request.length > REQUEST_BYTES) {
          throw new Invalid(
            `the job's options take ${request.length} bytes, far over their limits`,
          );
        }
        const { answers } = await this.submitter.submit(request, jobs.length, began);
        return answers.map((each) =>
          each.outcome === 'REFUSED' ? errorFor(each.code, each.error) : each,
        );
      } catch (error) {
        if (parts.length === 1) throw error;
        return jobs.map(() => error as Error);
      }
    });
    return (await Promise.all(answers)).flat();
  }

  /** Returns the job's id. Those of one name for one job go in the order of the calls. */
  async sendSignal(
    name: string,
    value: unknown,
    options: SendOptions & { id?: number; type?: string; key?: string; tenant?: string },
  ) {
    checkName(name, Invalid);
    const { requestId, ...job } = messageFrom<typeof options>('SendSignalRequest', options);
    if (!job.id && !(job.type && job.key))
      throw new TypeError("sendSignal() needs the job's `type` and `key`");
    const request = { ...job, name, ...encodeSignal(value), requestId: requestId || randomUUID() };
    const turn = this.signals.take([JSON.stringify([name, job.id, job.type, job.key, job.tenant])]);
    try {
      await turn.begun;
      return (await this.connection.call<{ jobId: number }>('Jobs/SendSignal', request)).jobId;
    } finally {
      turn.end();
    }
  }

  private upload(payload: Data) {
    return this.blobs.upload(payload).catch((error) => {
      throw error instanceof Invalid ? new Invalid(`payload: ${error.message}`) : error;
    });
  }
}

/** Each has one, so that sending it again makes no second job. */
function idOfPart(requestId: string, number: number) {
  if (!requestId) return randomUUID();
  return number ? createHash('sha256').update(`${requestId}+${number}`).digest('hex') : requestId;
}

/** Of the grants that this code runs within, outermost first: a command's, and then a task's. */
function enclosingTokens() {
  const { WEIR_WITHIN = '', WEIR_FENCE = '' } = process.env;
  const tokens = [...WEIR_WITHIN.split(','), WEIR_FENCE, currentJob.getStore()?.fence].map(Number);
  return [...new Set(tokens.filter((each) => each > 0 && Number.isSafeInteger(each)))].slice(
    -MAX_WITHIN,
  );
}

function partsOf(calls: Call[], specs: JobSpec[]) {
  const parts: { jobs: JobSpec[]; size: number }[] = [];
  for (const [position, call] of calls.entries()) {
    let last = parts.at(-1);
    if (!last || last.jobs.length === MAX_JOBS || last.size + call.size > REQUEST_BYTES) {
      parts.push((last = { jobs: [], size: 0 }));
    }
    last.jobs.push(specs[position]!);
    last.size += call.size;
  }
  return parts;
}
