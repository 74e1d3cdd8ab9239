// gRPC on one HTTP/2 connection.
import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from 'node:http2';
import { unescape } from 'node:querystring';
import type { SecureContext } from 'node:tls';

import { type Address, Dialer, type Line } from './dial.js';
import { errorFor, NotAllowed, Unavailable, WeirError } from './errors.js';
import { now } from './wire.js';

// It pings after two ticks of silence, and gives up after seven. A ping waits behind all that was sent
// before it, so one also goes after so many bytes: on a slow link, answers then keep coming while the
// data arrives. With replicas to choose from, a silent one is left within 2 seconds.
const PINGS = { tick: 3000, bytes: 1 << 17 };
const PINGS_WITH_CHOICE = { tick: 200, bytes: 1 << 15 };
const [PING_AT, GIVE_UP_AT] = [2, 7];
// An unused connection is closed, as its client may have been dropped.
const IDLE = 30_000;
const NO_MEMORY = 'it has no memory for the requests that are arriving';

const BY_HTTP_STATUS: Record<string, typeof WeirError> = {
  401: NotAllowed,
  403: NotAllowed,
  429: Unavailable,
  502: Unavailable,
  503: Unavailable,
  504: Unavailable,
};

/**
 * One call. Its listener is told each message, and then an error, as a stream never ends well. With
 * `requests` it is one that ends, and its listener is told just one thing. Those are taken no faster
 * than they can be sent. `onPart` takes an answer that comes in many messages. If either throws, that
 * ends the call.
 */
export class Rpc {
  transport!: Transport;
  /** When its bytes were last known to arrive, at either end. */
  movedAt = 0;
  private stream?: ClientHttp2Stream;
  private readonly outbox: Uint8Array[] = [];
  private isWriting = false;
  private hasLast = false;
  private received: Buffer[] = [];
  private size = 0;
  private needed = 5;
  private response?: Buffer;
  private hasEnded = false;

  constructor(
    private readonly method: string,
    private readonly headers: Record<string, string>,
    private readonly listener: (item: Buffer | WeirError) => void,
    private readonly requests?: Iterator<Uint8Array, void>,
    private readonly onPart?: (message: Buffer) => void,
  ) {
    if (onPart) this.response = Buffer.alloc(0);
  }

  send(message: Uint8Array, isLast = false) {
    if (this.hasEnded) return;
    this.hasLast = isLast;
    this.enqueue(message);
    this.write();
  }

  /** Whether it keeps Node from exiting, as it does at first. */
  keepAlive(keeps: boolean) {
    if (!this.hasEnded) this.transport.keepAlive(this, keeps);
  }

  end(ending: Buffer | WeirError) {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.stream?.close(constants.NGHTTP2_CANCEL);
    this.outbox.length = 0;
    this.transport.forget(this);
    this.listener(ending);
  }

  begin({ session }: Line) {
    const stream = (this.stream = session.request({
      ':method': 'POST',
      ':path': `/weir.v1.${this.method}`,
      te: 'trailers',
      'content-type': 'application/grpc',
      ...this.headers,
    }));
    let last: IncomingHttpHeaders = {};
    stream.on('response', (headers) => {
      last = headers;
      if (headers[':status'] !== 200) this.end(this.ending(last));
    });
    stream.on('trailers', (trailers: IncomingHttpHeaders) => (last = trailers));
    stream.on('data', (data: Buffer) => this.read(data));
    stream.on('error', ({ message }) => {
      const isShed = stream.rstCode === constants.NGHTTP2_ENHANCE_YOUR_CALM;
      this.end(new Unavailable(isShed ? NO_MEMORY : message));
    });
    for (const event of ['end', 'close']) stream.on(event, () => this.end(this.ending(last)));
    this.takeRequest();
    this.write();
  }

  private enqueue(message: Uint8Array) {
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    this.outbox.push(prefix, message);
  }

  private takeRequest() {
    try {
      const next = this.outbox.length === 0 ? this.requests?.next().value : undefined;
      if (next) this.enqueue(next);
    } catch (error) {
      this.end(error as Error);
    }
  }

  private takePart(message: Buffer) {
    try {
      this.onPart!(message);
    } catch (error) {
      this.end(error as Error);
    }
  }

  /** A piece at a time, so that pings can go between. */
  private write() {
    const { stream, outbox } = this;
    if (!stream?.writable || this.isWriting || outbox.length === 0) return;
    let [count, size] = [0, 0];
    const most = this.transport.pings.bytes;
    while (count < outbox.length && size < most) size += outbox[count++]!.length;
    const parts = outbox.splice(0, count);
    if (size > most) outbox.unshift(parts.at(-1)!.subarray(most - size));
    const piece = Buffer.concat(parts, Math.min(size, most));
    this.takeRequest();
    if (this.hasEnded) return;
    if ((this.requests || this.hasLast) && outbox.length === 0) return void stream.end(piece);
    this.isWriting = true;
    stream.write(piece, () => {
      this.isWriting = false;
      this.transport.wrote(this, piece.length);
      this.write();
    });
  }

  private read(data: Buffer) {
    this.movedAt = now();
    this.received.push(data);
    if ((this.size += data.length) < this.needed) return;
    let rest = this.received.length === 1 ? data : Buffer.concat(this.received);
    while (rest.length >= (this.needed = 5 + (rest.length < 5 ? 0 : rest.readUInt32BE(1)))) {
      const message = rest.subarray(5, this.needed);
      rest = rest.subarray(this.needed);
      if (this.hasEnded) return;
      if (this.onPart) this.takePart(message);
      else if (this.requests) this.response = message;
      else this.listener(message);
    }
    [this.received, this.size] = [rest.length > 0 ? [rest] : [], rest.length];
  }

  private ending(headers: IncomingHttpHeaders) {
    const { ':status': http = '200', 'grpc-status': status, 'grpc-message': text = '' } = headers;
    if (status === undefined) {
      if (Number(http) === 200) return new Unavailable('it has cut the call short');
      const kind = BY_HTTP_STATUS[String(http)] ?? WeirError;
      return new kind(`${this.method} was answered with HTTP ${http}, and not with gRPC`);
    }
    if (status === '0') return this.response ?? new Unavailable('it has ended the stream');
    const message = unescape(String(text)) || `${this.method} failed with gRPC status ${status}`;
    return errorFor(Number(status), message);
  }
}

export class Transport {
  pings = PINGS;
  hasEnded = false;
  private readonly dialer: Dialer;
  private readonly rpcs = new Set<Rpc>();
  private readonly keepers = new Set<Rpc>();
  private line?: Line;
  private ticker?: NodeJS.Timeout;
  private sincePing = 0;
  private usedAt = 0;

  /** `onConnect` is told whether there were replicas to choose from. */
  constructor(
    addresses: Address[],
    context: SecureContext | undefined,
    onConnect: (hasChoice: boolean) => void,
  ) {
    this.dialer = new Dialer(addresses, context, (outcome) => {
      if (outcome instanceof Error) return this.abort(outcome);
      onConnect(this.dialer.hasChoice);
      this.serve(outcome);
    });
  }

  /** After a GOAWAY, the calls that have begun may still finish. */
  get takesCalls() {
    const session = this.line?.session;
    return !this.hasEnded && !session?.closed && !session?.destroyed;
  }

  start(rpc: Rpc) {
    rpc.transport = this;
    this.rpcs.add(rpc);
    this.keepAlive(rpc, true);
    if (this.line) rpc.begin(this.line);
  }

  abort(error: WeirError) {
    this.hasEnded = true;
    clearInterval(this.ticker);
    this.dialer.abort();
    this.line?.socket.destroy();
    for (const rpc of this.rpcs) rpc.end(error);
  }

  forget(rpc: Rpc) {
    this.rpcs.delete(rpc);
    this.keepAlive(rpc, false);
  }

  keepAlive(rpc: Rpc, keeps: boolean) {
    this.usedAt = now();
    this.keepers[keeps ? 'add' : 'delete'](rpc);
    const socket = this.line?.socket;
    // A closed socket would add a listener for each call, and warn of a leak.
    if (socket && !socket.destroyed) socket[this.keepers.size > 0 ? 'ref' : 'unref']();
  }

  wrote(rpc: Rpc, size: number) {
    if ((this.sincePing += size) >= this.pings.bytes) this.ping(rpc);
  }

  private ping(afterDataOf?: Rpc) {
    this.sincePing = 0;
    if (this.line!.session.destroyed) return;
    this.line!.session.ping((error) => {
      if (afterDataOf && !error) afterDataOf.movedAt = now();
    });
  }

  private serve(line: Line) {
    const { socket, session } = (this.line = line);
    const onClose = () => this.abort(new Unavailable('it has closed the connection'));
    if (!this.takesCalls) return onClose();
    session.on('close', onClose);
    // A coordinator that is stopping would wait for idle streams.
    session.on('goaway', () => this.keepers.size === 0 && onClose());
    if (this.keepers.size === 0) socket.unref();
    if (this.dialer.hasChoice) this.pings = PINGS_WITH_CHOICE;
    // Ticks, and not the clock: while the event loop is blocked, nothing can be heard.
    let [heard, silence] = [socket.bytesRead, 0];
    this.ticker = setInterval(() => {
      [heard, silence] = [socket.bytesRead, socket.bytesRead === heard ? silence + 1 : 0];
      if (this.keepers.size === 0 && now() - this.usedAt > IDLE) return onClose();
      if (silence === PING_AT) this.ping();
      if (silence === GIVE_UP_AT) this.abort(new Unavailable('it has stopped answering'));
    }, this.pings.tick).unref();
    for (const rpc of this.rpcs) rpc.begin(line);
  }
}
