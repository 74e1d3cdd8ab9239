// Gives a Session its clock and its streams.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

import protobuf from 'protobufjs';

import { Connection, type Endpoint, pause, type Stream } from './connection.js';
import { isPassing, Unavailable } from './errors.js';
import { schema } from './generated/schema.js';
import type { Ending, Log } from './sendable.js';
import { type Finished, Session } from './session.js';
import {
  decode,
  type GrantRead,
  type Hello,
  now,
  type PermitSpec,
  typeOf,
  type WorkResponseRead,
} from './wire.js';
import type { Frame } from './worker/output-pipe.js';

export const TICK = 50;
const CONNECT = 10_000;
const QUIET = 1000;
const PARTING = 2000;
const REQUEST = typeOf('WorkRequest');

export interface Listener {
  /** For a worker, `response` is the whole WorkResponse. */
  onGrants(grants: Pick<GrantRead, 'token'>[], response: Buffer): void;
  onStop(token: number, reason: Ending): void;
  /** All work must have ended by then. */
  onLease?(killAt: number): void;
  /** Before a new connection's first stream. */
  onConnect?(connection: Connection): Promise<void>;
  log?(level: 'info' | 'warn', message: string): void;
}

/** Of a grant, it reads only what a session needs. The runner reads the rest. */
function leanTypeOf(name: string) {
  const root = protobuf.Root.fromJSON(schema);
  const grant = root.lookupType('weir.v1.Grant');
  for (const field of [...grant.fieldsArray])
    if (!['token', 'jobId', 'timeout', 'resources'].includes(field.name)) grant.remove(field);
  return root.lookupType(`weir.v1.${name}`);
}

const leanTypes: Record<string, protobuf.Type> = {};

/** One instance, on one stream after another. */
export class Engine {
  readonly session: Session;
  connected = false;
  /** It has given up. */
  error?: Error;
  /** Why its last stream ended. */
  outage?: Error;
  private readonly ticker = setInterval(() => this.tick(), TICK);
  private connection?: Connection;
  private stream?: Stream;
  private connectBy = Infinity;
  private resuming = false;
  private closed = false;
  private onConfirmed?: () => void;

  constructor(
    private readonly endpoint: Required<Endpoint>,
    hello: Hello,
    private readonly listener: Listener,
    private readonly permit?: PermitSpec,
  ) {
    hello.instance ||= randomUUID();
    hello.name ||= `${hostname().slice(0, 100)}:${process.pid}`;
    this.session = new Session(hello);
    void this.run();
  }

  /** Takes reports, and the acks of work that has really ended. Returns their endings. */
  finish(acks: Finished[], reports: { token: number; log: Log }[] = []) {
    const [time, { session }] = [now(), this];
    for (const { token, log } of reports)
      if (session.running.has(token)) session.report(token, log, time);
    const endings: Ending[] = [];
    for (const ack of acks)
      if (session.running.has(ack.token)) endings.push(session.finish(ack, time));
    this.carryOut(time);
    return endings;
  }

  /** Takes chunks, and requests to flush them. */
  emit(frames: Frame[], onStored: (token: number) => void) {
    const { session } = this;
    for (const { token, chunk } of frames) {
      if (chunk) session.emit(token, chunk);
      else if (session.running.has(token)) session.output.flush(token, () => onStored(token));
    }
    // A reader is waiting, and these need none of the conversions of a whole request.
    for (let emitted; this.stream && (emitted = session.output.take());)
      this.stream.send(REQUEST.encode(emitted).finish());
    if (session.unconfirmed > 0) this.carryOut(now());
  }

  /** Tells the coordinator what is loaded now. */
  setLoaded(...change: Parameters<Session['setLoaded']>) {
    this.session.setLoaded(...change);
    this.carryOut(now());
  }

  stopAll(reason: Ending) {
    this.session.stopAll(reason);
    this.carryOut(now());
  }

  drain() {
    this.session.draining = true;
    this.carryOut(now());
  }

  /** Takes grants again, after a drain. */
  resume() {
    const { stream } = this;
    this.session.draining = false;
    [this.stream, this.resuming] = [undefined, stream !== undefined];
    stream?.cancel();
  }

  /** Its work has ended. It waits a little for its last acks to be confirmed, or while it has time. */
  async close(hasTime = () => false) {
    const [giveUpAt, { session }] = [now() + PARTING, this];
    while (session.unconfirmed > 0 && !this.error && (now() < giveUpAt || hasTime())) {
      await Promise.race([
        sleep(TICK),
        new Promise<void>((resolve) => (this.onConfirmed = resolve)),
      ]);
    }
    this.closed = true;
    clearInterval(this.ticker);
    if (this.connected) {
      const request = { instance: session.hello.instance, crashed: session.unconfirmed > 0 };
      await this.connection?.once('Workers/Leave', request, PARTING).catch(() => {});
    }
    this.connection?.close();
  }

  private tick() {
    const time = now();
    this.session.advance(time);
    this.carryOut(time);
    // On a slow link, a lease may wait behind other messages.
    const silentAt = this.stream && Math.max(this.session.silentAt, this.stream.movedAt() + QUIET);
    if (time >= (silentAt ?? this.connectBy)) this.connection?.close();
  }

  private async run() {
    for (let failures = 0; !this.closed; await pause(failures)) {
      const error = await this.converse().catch((error: Error) => error);
      this.outage = this.connection?.closed ? new Unavailable('the coordinator is silent') : error;
      failures = this.connected ? 0 : failures + 1;
      this.connected = false;
      this.stream = undefined;
      if (this.closed) return;
      this.connection?.close();
      this.connection = undefined;
      if (!isPassing(this.outage)) return void (this.error = error);
      if (failures <= 1) this.listener.log?.('warn', `reconnecting: ${this.outage.message}`);
    }
  }

  /** Returns why its last stream ended. */
  private async converse() {
    // A new connection looks the name up again, and never reuses a dead socket.
    const connection = (this.connection = new Connection(this.endpoint, 0));
    this.connectBy = now() + CONNECT;
    await this.listener.onConnect?.(connection);
    for (;;) {
      const error = await new Promise<Error>((onEnd) => this.serve(connection, onEnd));
      if (!this.resuming) return error;
    }
  }

  private serve(connection: Connection, onEnd: (error: Error) => void) {
    const { permit, session } = this;
    const name = permit ? 'HoldResponse' : 'WorkResponse';
    const type = (leanTypes[name] ??= leanTypeOf(name));
    const receive = (data: Buffer) => {
      const response = decode<WorkResponseRead & { work?: WorkResponseRead }>(type, data);
      this.receive(response.work ?? response, data);
    };
    [this.resuming, this.connectBy] = [false, Infinity];
    const method = permit ? 'Permits/Hold' : 'Workers/Work';
    this.stream = connection.stream(method, receive, onEnd, (data) => data);
    const work = session.open(now());
    const asks = session.running.size > 0 || session.draining ? null : permit;
    this.stream.send(permit ? { work, permit: asks } : work);
    this.carryOut(now());
  }

  private receive(response: WorkResponseRead, data: Buffer) {
    const [time, { session, listener }] = [now(), this];
    const grants = session.receive(response, time);
    if (response.lease?.length) {
      if (!this.connected)
        listener.log?.('info', `connected to the coordinator at ${this.endpoint.address}`);
      this.connected = true;
      listener.onLease?.(session.killAt);
    }
    if (grants.length > 0) listener.onGrants(grants, data);
    if (session.unconfirmed === 0) this.onConfirmed?.();
    this.carryOut(time);
  }

  private carryOut(time: number) {
    const { session, listener, stream } = this;
    const orders = session.takeOrders();
    if (orders?.lapsed)
      listener.log?.('warn', 'stopping all work, because the lease could not be renewed');
    for (const token of orders?.stop ?? []) {
      const reason = session.running.get(token)?.stopped;
      if (reason) listener.onStop(token, reason);
    }
    for (let work; stream && (work = session.takeRequest(time));)
      stream.send(this.permit ? { work } : work);
  }
}
