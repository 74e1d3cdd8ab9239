// A worker's or a holder's side of the protocol. The numbers are those of the rules in workers.proto.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

import { Connection, type Endpoint, pause, type Stream } from './connection.js';
import { isPassing, Unavailable } from './errors.js';
import {
  type Ack,
  decode,
  type Hello,
  leanTypeOf,
  millisecondsOf,
  now,
  type PermitSpec,
  type WorkRequest,
  type WorkResponseRead,
} from './wire.js';

export const TICK = 50;
const PARTING = 2000;
const MESSAGE_BYTES = 200_000;

export type Ending = Extract<Ack['ending'], string>;

/** An ack, and about how many bytes it takes. */
export interface Finished {
  ack: Ack & { token: number; ending: Ending };
  size: number;
}

export interface Listener {
  /** For a worker, `response` is the whole WorkResponse. */
  onGrants(tokens: number[], response: Buffer): void;
  onStop(token: number, reason: Ending): void;
  /** All work must have ended by then. */
  onLease?(killAt: number): void;
  /** Before each stream is opened. */
  onConnect?(connection: Connection): Promise<void>;
  log?(level: 'info' | 'warn', message: string): void;
}

/** One instance, on one stream after another. */
export class Session {
  readonly running = new Set<number>();
  readonly stopping = new Map<number, { reason: Ending; since: number }>();
  connected = false;
  /** It has given up. */
  error?: Error;
  /** Why its last stream ended. */
  outage?: Error;
  private readonly unconfirmed = new Map<number, Finished>();
  /** By token, until that is confirmed. */
  private readonly jobOf = new Map<number, number>();
  private readonly ticker = setInterval(() => this.tick(), TICK);
  private connection?: Connection;
  private stream?: Stream;
  private streams = 0;
  private draining = false;
  private closed = false;
  private onConfirmed?: () => void;
  private heard = 0;
  private length = 0;
  private stopAt = -Infinity;
  private heartbeatAt = Infinity;
  private silentAt = Infinity;

  constructor(
    private readonly endpoint: Required<Endpoint>,
    private readonly hello: Hello,
    private readonly listener: Listener,
    private readonly permit?: PermitSpec,
  ) {
    hello.instance ||= randomUUID(); // 1
    hello.name ||= `${hostname().slice(0, 100)}:${process.pid}`;
    void this.run();
  }

  get hasLease() {
    return now() < this.stopAt;
  }

  /** Passes on the acks of work that has really ended (4), and returns them. */
  finish(all: Finished[]) {
    this.checkLease();
    const finished = all.filter(({ ack }) => this.running.delete(ack.token));
    for (const each of finished) {
      const { token, used, log } = each.ack;
      const ending = this.stopping.get(token)?.reason;
      // Work that was told to stop may claim success without having done its job.
      if (!ending) continue;
      const error = ending === 'LOST' ? 'the worker could not renew its lease' : '';
      each.ack = { token, ending, error, interrupted: true, used, log };
      this.stopping.delete(token);
    }
    this.acknowledge(finished);
    return finished.map(({ ack }) => ack);
  }

  send(work: WorkRequest) {
    this.stream?.send(this.permit ? { work } : work);
  }

  stopAll(reason: Ending) {
    for (const token of this.running) this.stop(token, reason);
  }

  drain() {
    if (!this.draining) this.send({ draining: true });
    this.draining = true;
  }

  /** Its work has ended. It waits a little for its last acks to be confirmed, or while it has time. */
  async close(hasTime = () => false) {
    const giveUpAt = now() + PARTING;
    while (this.unconfirmed.size > 0 && !this.error && (now() < giveUpAt || hasTime())) {
      await Promise.race([
        sleep(TICK),
        new Promise<void>((resolve) => (this.onConfirmed = resolve)),
      ]);
    }
    this.closed = true;
    clearInterval(this.ticker);
    if (this.connected) {
      const request = { instance: this.hello.instance, crashed: this.unconfirmed.size > 0 };
      await this.connection?.once('Workers/Leave', request, PARTING).catch(() => {});
    }
    this.connection?.close();
  }

  private tick() {
    this.checkLease();
    if (now() >= this.heartbeatAt) this.heartbeat();
    if (now() >= this.silentAt) this.connection?.close(); // 6
  }

  private async run() {
    for (let failures = 0; !this.closed; await pause(failures)) {
      const error = await this.converse().catch((error: Error) => error);
      this.outage = this.connection?.closed ? new Unavailable('the coordinator is silent') : error;
      failures = this.connected ? 0 : failures + 1;
      this.connected = false;
      this.stream = undefined;
      this.heartbeatAt = this.silentAt = Infinity;
      if (this.closed) return;
      this.connection?.close();
      this.connection = undefined;
      if (!isPassing(this.outage)) return void (this.error = error);
      if (failures <= 1) this.listener.log?.('warn', `reconnecting: ${this.outage.message}`);
    }
  }

  /** Returns why the stream ended. */
  private async converse() {
    // A new channel looks the name up again, and never reuses a dead socket.
    const connection = (this.connection = new Connection(this.endpoint, 0));
    this.silentAt = now() + 10_000;
    await this.listener.onConnect?.(connection);
    return new Promise<Error>((onEnd) => {
      const { permit, draining, running, unconfirmed } = this;
      const type = leanTypeOf(permit ? 'HoldResponse' : 'WorkResponse');
      const receive = (data: Buffer) => {
        const response = decode<WorkResponseRead & { work?: WorkResponseRead }>(type, data);
        this.receive(response.work ?? response, data);
      };
      this.stream = connection.stream(
        permit ? 'Permits/Hold' : 'Workers/Work',
        receive,
        onEnd,
        (data) => data,
      );
      const held = [...running, ...unconfirmed.keys()];
      const heldJobs = held.map((token) => this.jobOf.get(token) ?? 0);
      const hello = {
        ...this.hello,
        streamNumber: ++this.streams,
        held,
        namesJobs: true,
        heldJobs,
      };
      const work = { hello, draining };
      this.stream.send(
        permit ? { work, permit: running.size > 0 || draining ? null : permit } : work,
      );
      this.acknowledge([...unconfirmed.values()]);
    });
  }

  private acknowledge(finished: Finished[]) {
    let [acks, size]: [Ack[], number] = [[], 0];
    for (const each of finished) {
      this.unconfirmed.set(each.ack.token, each);
      acks.push(each.ack);
      if ((size += each.size) < MESSAGE_BYTES) continue;
      this.send({ acks });
      [acks, size] = [[], 0];
    }
    if (acks.length > 0) this.send({ acks });
  }

  private receive({ lease, confirmed, grants, stops }: WorkResponseRead, data: Buffer) {
    this.checkLease();
    if (lease) this.renew(lease);
    for (const token of confirmed) if (this.unconfirmed.delete(token)) this.jobOf.delete(token);
    for (const { token, jobId } of grants) this.jobOf.set(token, jobId);
    if (this.unconfirmed.size === 0) this.onConfirmed?.();
    if (grants.length > 0 && (!this.hasLease || this.draining)) {
      this.acknowledge(
        grants.map(({ token }) => ({ ack: { token, ending: 'HANDED_BACK' }, size: 20 })),
      ); // 3
      if (this.permit && !this.draining) this.stream?.cancel(); // A new stream asks again.
    } else if (grants.length > 0) {
      for (const { token } of grants) this.running.add(token);
      this.listener.onGrants(
        grants.map(({ token }) => token),
        data,
      );
    }
    for (const { token, reason } of stops) this.stop(token, reason); // 5
  }

  private renew({ number, sentAt, length }: NonNullable<WorkResponseRead['lease']>) {
    this.heard = number;
    if (!length) return this.heartbeat(); // 2
    if (!this.connected)
      this.listener.log?.('info', `connected to the coordinator at ${this.endpoint.address}`);
    this.connected = true;
    this.length = millisecondsOf(length);
    this.stopAt = sentAt + 0.8 * this.length; // 3
    this.heartbeatAt = sentAt + this.length / 8;
    this.silentAt = Infinity;
    this.listener.onLease?.(sentAt + 0.9 * this.length);
    this.checkLease();
  }

  private heartbeat() {
    this.heartbeatAt = Infinity;
    // A stream's first answer waits for the disk, so it gets longer.
    this.silentAt =
      now() + Math.max(Math.min(this.length / 4, 10_000), this.connected ? 1000 : 5000);
    this.send({ heartbeat: { heard: this.heard, sentAt: Math.floor(now()) } });
  }

  private checkLease() {
    if (this.stopping.size === this.running.size || this.hasLease) return;
    this.listener.log?.('warn', 'stopping all work, because the lease could not be renewed');
    this.stopAll('LOST');
  }

  private stop(token: number, reason: Ending) {
    if (!this.running.has(token) || this.stopping.has(token)) return;
    this.stopping.set(token, { reason, since: now() });
    this.listener.onStop(token, reason);
  }
}
