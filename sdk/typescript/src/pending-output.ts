import { type Chunk, weightOf } from './chunks.js';

const WINDOW_BYTES = 4 << 20;
const REQUEST_BYTES = 1 << 20;
const TURN_BYTES = 64 << 10;

interface Queue {
  /** Those that are not yet stored. */
  chunks: Chunk[];
  // These count from the grant's first chunk.
  stored: number;
  sent: number;
  /** How many it has in all, once its work has ended. Some may still be on their way here. */
  total?: number;
  flush?: { count: number; onStored(): void };
}

const endOf = ({ chunks, stored }: Queue) => stored + chunks.length;

/** The chunks that a session's grants have emitted, until they are on the coordinator's disk. */
export class PendingOutput {
  private readonly queues = new Map<number, Queue>();
  /** Those with chunks to send. They take turns, so that a flood holds up no other job's. */
  private readonly ready = new Map<number, Queue>();
  private inFlight = 0;
  private wantsFlush = false;

  get isEmpty() {
    return this.queues.size === 0;
  }

  add(token: number, chunk: Chunk) {
    const queue = this.queueOf(token);
    queue.chunks.push(chunk);
    this.ready.set(token, queue);
  }

  /** Has the grant's chunks so far stored without delay. */
  flush(token: number, onStored: () => void) {
    const queue = this.queueOf(token);
    if (queue.chunks.length === 0) return onStored();
    queue.flush = { count: endOf(queue), onStored };
    this.wantsFlush ||= queue.sent === endOf(queue);
  }

  /** The grant's work has ended, and had emitted at least so many. */
  end(token: number, total = 0) {
    if (total > 0) this.queueOf(token).total = total;
  }

  expectsMore(token: number) {
    const queue = this.queues.get(token);
    return queue !== undefined && endOf(queue) < (queue.total ?? 0);
  }

  /** Whether its ack may go. */
  isSent(token: number) {
    return !this.ready.has(token) && !this.expectsMore(token);
  }

  /** The fields for the next request, if there is anything to say. */
  take() {
    if (!this.wantsFlush && (this.ready.size === 0 || this.inFlight >= WINDOW_BYTES)) return;
    const output = [];
    const most = Math.min(this.inFlight + REQUEST_BYTES, WINDOW_BYTES);
    for (const [token, queue] of this.ready) {
      if (this.inFlight >= most) break;
      const [first, turnEnd] = [queue.sent, Math.min(this.inFlight + TURN_BYTES, most)];
      const chunks = [];
      while (queue.sent < endOf(queue) && this.inFlight < turnEnd) {
        chunks.push(queue.chunks[queue.sent++ - queue.stored]!);
        this.inFlight += weightOf(chunks.at(-1)!);
      }
      output.push({ token, first, chunks });
      this.ready.delete(token);
      if (queue.sent < endOf(queue)) this.ready.set(token, queue);
      this.wantsFlush ||= queue.flush !== undefined && queue.sent >= queue.flush.count;
    }
    const flushOutput = this.wantsFlush || this.inFlight >= WINDOW_BYTES;
    this.wantsFlush = false;
    return { output, flushOutput };
  }

  onStored(token: number, count: number) {
    const queue = this.queues.get(token);
    if (!queue || count <= queue.stored) return;
    for (const chunk of queue.chunks.splice(0, count - queue.stored))
      if (queue.stored++ < queue.sent) this.inFlight -= weightOf(chunk);
    queue.sent = Math.max(queue.sent, queue.stored);
    if (queue.sent === endOf(queue)) this.ready.delete(token);
    const { flush } = queue;
    if (!flush || queue.stored < flush.count) return;
    queue.flush = undefined;
    flush.onStored();
  }

  onConfirmed(token: number) {
    this.onStored(token, Infinity);
    this.queues.delete(token);
  }

  /** For a new stream. */
  rewind() {
    this.inFlight = 0;
    for (const [token, queue] of this.queues) {
      queue.sent = queue.stored;
      if (queue.chunks.length > 0) this.ready.set(token, queue);
    }
  }

  private queueOf(token: number) {
    if (!this.queues.has(token)) this.queues.set(token, { chunks: [], stored: 0, sent: 0 });
    return this.queues.get(token)!;
  }
}
