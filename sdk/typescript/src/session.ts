// A worker's or a holder's side of the protocol in workers.proto.
import type { Chunk } from './chunks.js';
import { PendingOutput } from './pending-output.js';
import { appendLog, type Ending, type Log, makeSendable, sizeOf } from './sendable.js';
import {
  type Ack,
  entriesOf,
  type Hello,
  millisecondsOf,
  timeFrom,
  type WorkRequest,
  type WorkResponseRead,
} from './wire.js';

const REQUEST_BYTES = 2 << 20;
const REPORT_EVERY = 200;

/** `chunks` is how many its work has emitted. The ack goes after them. */
export type Finished = Ack & { token: number; ending: Ending; chunks?: number };

interface Running {
  jobId: number;
  grantedAt: number;
  timeout: number;
  timeoutAt: number;
  /** Its resources, until it has them. Its timeout starts then. */
  awaits?: string[];
  stopped?: Ending;
}

/** What the owner must do after a call. */
interface Orders {
  stop: number[];
  /** The stops are because no renewal came in time. */
  lapsed?: boolean;
}

const sorted = (map: Map<number, unknown>) => [...map.keys()].sort((a, b) => a - b);

/**
 * What it holds, its lease, and what to send. tests/sessions has its behaviour.
 *
 * It has no timer or clock of its own. Times are in milliseconds, and `open`, `receive` and `finish`
 * first act on any deadline that has passed.
 */
export class Session {
  readonly running = new Map<number, Running>();
  /** Clearing it takes a new stream. */
  draining = false;
  lapsed = true;
  publicUrl = '';
  readonly output = new PendingOutput();
  private orders?: Orders;
  /** No work times out sooner. */
  private nextTimeout = Infinity;
  private readonly unreported = new Map<number, Log>();
  /** The loads since the last report, if a report is due. */
  private loads?: object[];
  private reportAt = Infinity;
  // By token, and in the order of sending.
  private readonly sent = new Map<number, { ack: Finished; jobId: number }>();
  private unsent: { ack: Finished; jobId: number }[] = [];
  private leaseStart = 0;
  private leaseLength = 0;
  private stopAt = Infinity;
  private streams = 0;
  // For the current stream.
  private saidDraining = false;
  private leaseNumber = 0;
  private heartbeatAt = Infinity;
  /** When it last sent something that is still unanswered. */
  private askedAt = Infinity;

  constructor(readonly hello: Hello) {}

  /** Starts a stream, and returns its first message. Older ones must not be read any more. */
  open(now: number): WorkRequest {
    this.advance(now);
    this.unsent = [...this.sent.values(), ...this.unsent];
    this.sent.clear();
    this.output.rewind();
    const running = sorted(this.running);
    const hello = {
      ...this.hello,
      ...(this.loads && { loaded: this.takeLoaded() }),
      streamNumber: ++this.streams,
      namesJobs: true,
      held: [...running, ...this.unsent.map(({ ack }) => ack.token)],
      heldJobs: [...running.map((token) => this.running.get(token)!), ...this.unsent].map(
        ({ jobId }) => jobId,
      ),
    };
    this.saidDraining = this.draining;
    [this.leaseNumber, this.heartbeatAt, this.askedAt] = [0, Infinity, now];
    return { hello, draining: this.draining };
  }

  /** Returns the grants that the owner must start, before it takes the orders. */
  receive({ lease, confirmed, stored, grants, stops }: WorkResponseRead, now: number) {
    this.advance(now);
    if (lease) this.renew(lease, now);
    if (lease && !lease.length) this.publicUrl = lease.publicUrl;
    for (const token of confirmed) {
      this.sent.delete(token);
      this.output.onConfirmed(token);
    }
    for (const [token, count] of entriesOf(stored)) this.output.onStored(token, count);
    const refuses = this.lapsed || this.draining;
    for (const { token, jobId, timeout: length, resources } of grants) {
      if (refuses) {
        this.unsent.push({ ack: { token, ending: 'HANDED_BACK' }, jobId });
        continue;
      }
      // The coordinator sends a Stop too, but perhaps over a broken stream.
      const timeout = length ? millisecondsOf(length) : Infinity;
      const awaits = resources;
      this.running.set(token, { jobId, grantedAt: now, timeout, timeoutAt: Infinity, awaits });
      if (resources.length === 0) this.startTimeout(token, now);
    }
    // With work to lose it renews twice as often, to outlast a longer outage.
    if (this.running.size > 0 && this.heartbeatAt < Infinity) {
      const sooner = Math.max(now, this.leaseStart + this.leaseLength / 8);
      this.heartbeatAt = Math.min(this.heartbeatAt, sooner);
    }
    for (const { token, reason } of stops) this.stop(token, reason);
    return refuses ? [] : grants;
  }

  /** The next message for the stream, if there is one. */
  takeRequest(now: number): WorkRequest | undefined {
    const { draining, unreported, output } = this;
    const [loaded, emitted] = [this.loads && this.takeLoaded(), output.take()];
    const unsent = output.isEmpty
      ? this.unsent
      : this.unsent.filter(({ ack }) => output.isSent(ack.token));
    const hasNews = unsent.length > 0 || loaded || emitted || draining !== this.saidDraining;
    if (!hasNews && now < this.sendAt) return;
    this.saidDraining = draining;
    const [acks, reports]: [Ack[], { token: number; log: Log }[]] = [[], []];
    for (let size = 0; acks.length < unsent.length && size < REQUEST_BYTES;) {
      const next = unsent[acks.length]!;
      this.sent.set(next.ack.token, next);
      acks.push(next.ack);
      // These may have a field for every few bytes, and a request may have only so many.
      size += sizeOf(next.ack) * (next.ack.wait || next.ack.batch ? 32 : 1);
    }
    if (unsent === this.unsent) unsent.splice(0, acks.length);
    else this.unsent = this.unsent.filter(({ ack }) => !this.sent.has(ack.token));
    let size = 0;
    for (const token of this.reportAt <= now ? sorted(unreported) : []) {
      const log = unreported.get(token)!;
      unreported.delete(token);
      reports.push({ token, log });
      if ((size += sizeOf({ log })) >= REQUEST_BYTES) break;
    }
    if (unreported.size === 0) this.reportAt = Infinity;
    const request = { draining, acks, reports, loaded, ...emitted } as WorkRequest;
    if (now < this.heartbeatAt) return request;
    [this.heartbeatAt, this.askedAt] = [Infinity, now];
    const heartbeat = { heard: this.leaseNumber, sentAt: Math.round(now * 1000) };
    return { ...request, heartbeat };
  }

  /** `resources` is as in the message Loaded. It goes out no later than the next ack. */
  setLoaded(resources: string[], load?: { resource: string; took: number }) {
    this.hello.loaded = { resources };
    this.loads ??= [];
    if (load) this.loads.push({ resource: load.resource, took: timeFrom(load.took) });
  }

  /** The grant has its resources. */
  startTimeout(token: number, now: number) {
    const work = this.running.get(token);
    if (!work) return;
    [work.awaits, work.timeoutAt] = [undefined, now + work.timeout];
    this.nextTimeout = Math.min(this.nextTimeout, work.timeoutAt);
  }

  /** Adds to a running grant's log, which goes out with others in a moment, or with its ack. */
  report(token: number, more: Log, now: number) {
    if (!this.unreported.has(token)) this.unreported.set(token, { offset: 0, text: '' });
    appendLog(this.unreported.get(token)!, more);
    this.reportAt = Math.min(this.reportAt, now + REPORT_EVERY);
  }

  /** It may come after `finish`, if that has counted it. */
  emit(token: number, chunk: Chunk) {
    if (this.running.has(token) || this.output.expectsMore(token)) this.output.add(token, chunk);
  }

  /** The work of a started grant has ended. Returns the ending that will be reported. */
  finish(claimed: Finished, now: number): Ending {
    this.advance(now);
    const { token } = claimed;
    const { jobId, stopped, timeout, awaits } = this.running.get(token)!;
    this.running.delete(token);
    // Work that was told to stop may claim success without having done its job.
    const ack = stopped ? interrupted(claimed, stopped, timeout) : claimed;
    if (awaits) this.loads ??= []; // The coordinator may take it that they were loaded.
    if (this.unreported.has(token)) ack.log = this.unreported.get(token);
    this.unreported.delete(token);
    makeSendable(ack);
    this.output.end(token, ack.chunks);
    this.unsent.push({ ack, jobId });
    return ack.ending;
  }

  stopAll(reason: Ending) {
    for (const token of sorted(this.running)) this.stop(token, reason);
  }

  advance(now: number) {
    if (this.nextTimeout <= now) {
      this.nextTimeout = Infinity;
      for (const token of sorted(this.running)) {
        const { timeoutAt } = this.running.get(token)!;
        if (timeoutAt <= now) this.stop(token, 'TIMED_OUT');
        else this.nextTimeout = Math.min(this.nextTimeout, timeoutAt);
      }
    }
    if (now < this.stopAt) return;
    [this.lapsed, this.stopAt] = [true, Infinity];
    if (this.running.size > 0) (this.orders ??= { stop: [] }).lapsed = true;
    this.stopAll('LOST');
  }

  takeOrders() {
    const { orders } = this;
    this.orders = undefined;
    return orders;
  }

  get unconfirmed() {
    return this.sent.size + this.unsent.length;
  }

  /** When `advance` may next have something to do. */
  get nextDeadline() {
    return Math.min(this.nextTimeout, this.stopAt);
  }

  /** When there will next be a request, if nothing else happens. */
  get sendAt() {
    return Math.min(this.heartbeatAt, this.reportAt);
  }

  /** When to give up on the stream: soon enough to try another or two within the lease. */
  get silentAt() {
    const least = this.lapsed || this.leaseNumber === 0 ? 5000 : 1000; // A Hello waits for the disk.
    const patience = Math.max(Math.min(this.leaseLength / 4, 10_000), least);
    return Math.min(this.askedAt, this.heartbeatAt) + patience;
  }

  /** By when any work that is still running must be killed. */
  get killAt() {
    return this.leaseStart + (this.leaseLength * 9) / 10;
  }

  private takeLoaded() {
    const loaded = { ...this.hello.loaded, loads: this.loads };
    this.loads = undefined;
    return loaded;
  }

  private renew({ number, sentAt, length }: NonNullable<WorkResponseRead['lease']>, now: number) {
    [this.leaseNumber, this.askedAt, this.heartbeatAt] = [number, Infinity, now];
    if (!length) return;
    [this.leaseStart, this.leaseLength] = [sentAt / 1000, millisecondsOf(length)];
    this.lapsed = false;
    // Counted from when the heartbeat was sent, so this comes before the coordinator's expiry.
    this.stopAt = this.leaseStart + (this.leaseLength * 8) / 10;
    this.heartbeatAt = this.leaseStart + this.leaseLength / 4;
    this.advance(now);
  }

  private stop(token: number, reason: Ending) {
    const work = this.running.get(token);
    if (!work || work.stopped) return;
    work.stopped = reason;
    (this.orders ??= { stop: [] }).stop.push(token);
  }
}

function interrupted(claimed: Finished, ending: Ending, timeout: number): Finished {
  const { token, used, noRetry, runAlone } = claimed;
  const ack: Finished = { token, ending, interrupted: true, used, noRetry, runAlone };
  if (ending === 'TIMED_OUT') ack.error = `timed out after ${formatDuration(timeout)}`;
  if (ending === 'LOST') ack.error = 'the worker could not renew its lease';
  return ack;
}

const UNITS = [
  [864e5, 'd', 36e5, 'h'],
  [36e5, 'h', 6e4, 'm'],
  [6e4, 'm', 1e3, 's'],
] as const;

function formatDuration(length: number) {
  if (length === Infinity) return 'forever';
  for (const [unit, name, part, partName] of UNITS) {
    const parts = Math.floor((length % unit) / part);
    if (length >= unit)
      return `${Math.floor(length / unit)}${name}${parts ? parts + partName : ''}`;
  }
  return length >= 999.5 ? `${+(length / 1000).toPrecision(3)}s` : `${+length.toPrecision(3)}ms`;
}
