// Reading a job's output.
import protobuf from 'protobufjs';

import { type Chunk, valueOf, weightOf } from './chunks.js';
import type { Connection, Stream } from './connection.js';
import { isPassing, JobFailed, NotFound } from './errors.js';
import { type JobRead, now, typeOf } from './wire.js';

const RESPONSE = typeOf('ReadOutputResponse');
const STATES = RESPONSE.lookupEnum('Job.State').valuesById;
// A reader that is further behind hangs up, and asks again once it has caught up.
const BUFFER_BYTES = 4 << 20;

/** In a job's output: a retry has dropped chunks that you have had. Forget them all, as all comes again. */
export class Restart {
  // So that no JSON value has this type.
  declare private readonly brand: never;
}

interface Response {
  restarted: boolean;
  output: { token: protobuf.Long; first: number; chunks: Chunk[] }[];
  state: number;
}

interface Source {
  connection: Connection;
  id: number;
  /** The job may have gone, though its result is there. */
  isCached: boolean;
  signal?: AbortSignal;
}

/** A job's output. Use it with `for await`. A second loop goes on where the first stopped. */
export class OutputStream<C = unknown> implements AsyncIterable<C | Restart> {
  /** Give it to `handle.stream` to go on after the last chunk that this has yielded. */
  cursor: string;
  readonly #source: () => Source;

  /** @internal */
  constructor(source: () => Source, cursor: string) {
    this.#source = source;
    this.cursor = cursor;
  }

  [Symbol.asyncIterator](): AsyncIterator<C | Restart, undefined> {
    return new Reader(this, this.#source()) as AsyncIterator<C | Restart, undefined>;
  }
}

/** It is no generator, as that could not be closed while it waits for a chunk. */
class Reader implements AsyncIterator<unknown, undefined> {
  /** Each with the cursor that follows it. One with no chunk is a restart. */
  private received: { chunk?: Chunk; cursor: string }[] = [];
  private position = 0;
  private size = 0;
  private stream?: Stream;
  private state?: string;
  private error?: Error;
  private isClosed = false;
  private readonly began = now();
  private arrival?: Promise<void>;
  private wake = () => {};

  constructor(
    private readonly output: { cursor: string },
    private readonly source: Source,
  ) {}

  async next(): Promise<IteratorResult<unknown, undefined>> {
    try {
      while (!this.isClosed) {
        this.source.signal?.throwIfAborted();
        if (this.position < this.received.length) return { value: this.take() };
        if (this.state === 'SUCCEEDED') break;
        await (this.arrival ??= this.more().finally(() => (this.arrival = undefined)));
      }
    } catch (error) {
      void this.return();
      if (!(error instanceof NotFound && this.source.isCached)) throw error;
    }
    return this.return();
  }

  async return(): Promise<IteratorResult<unknown, undefined>> {
    this.isClosed = true;
    this.hangUp();
    return { done: true, value: undefined };
  }

  private take() {
    const { chunk, cursor } = this.received[this.position++]!;
    if (this.position === this.received.length)
      this.received.length = this.position = this.size = 0;
    this.output.cursor = cursor;
    return chunk ? valueOf(chunk) : new Restart();
  }

  /** Returns once there may be something new. Only meanwhile does it keep Node from exiting. */
  private async more() {
    const { connection } = this.source;
    const { error } = this;
    this.error = undefined;
    if (this.state) throw await this.failure();
    if (error) {
      // Once the coordinator has been reached, it goes on however long that is away.
      if (isPassing(error) && (connection.reached || connection.hasPatience(this.began, error)))
        return connection.pause(2);
      throw error;
    }
    (this.stream ?? this.open()).keepAlive(true);
    await new Promise<void>((resolve) => (this.wake = resolve));
    this.stream?.keepAlive(false);
  }

  private open() {
    const { connection, id, signal } = this.source;
    const stream = (this.stream = connection.stream<Response>(
      'Jobs/ReadOutput',
      (response) => this.receive(response),
      (error) => {
        if (this.stream !== stream) return;
        this.error = error;
        this.hangUp();
      },
      (data) => RESPONSE.decode(data) as unknown as Response,
    ));
    stream.send({ id, cursor: this.output.cursor, follow: true }, true);
    signal?.addEventListener('abort', this.hangUp);
    return stream;
  }

  private receive({ restarted, output, state }: Response) {
    if (restarted) this.received.push({ cursor: '' });
    for (const emitted of output) {
      const token = protobuf.util.LongBits.from(emitted.token).toNumber(true);
      let count = emitted.first;
      for (const chunk of emitted.chunks) {
        this.received.push({ chunk, cursor: `${token}-${++count}` });
        this.size += weightOf(chunk);
      }
    }
    if (state) this.state = STATES[state];
    if (state || this.size > BUFFER_BYTES) this.hangUp();
    else this.wake();
  }

  private readonly hangUp = () => {
    const { stream } = this;
    this.stream = undefined;
    stream?.cancel();
    this.source.signal?.removeEventListener('abort', this.hangUp);
    this.wake();
  };

  private async failure() {
    const get = async (id: number): Promise<JobRead> => {
      const request = { id, readsBlobs: true };
      const { job } = await this.source.connection.call<{ job: JobRead }>('Jobs/Get', request);
      return job.supersededBy ? get(job.supersededBy) : job;
    };
    const { id, errors } = await get(this.source.id);
    const error = this.state === 'FAILED' ? errors.at(-1)?.error : '';
    return new JobFailed(id, this.state!.toLowerCase(), error ?? '');
  }
}
