// Reaching the coordinator.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

import type { Address } from './dial.js';
import { Invalid, Unavailable, WeirError } from './errors.js';
import { hiddenKey } from './key.js';
import { contextOf } from './tls.js';
import { Rpc, Transport } from './transport.js';
import { methodOf, now } from './wire.js';

/** Where the coordinator is. What is left out comes from the environment. */
export interface Endpoint {
  /** HOST:PORT, or a cluster's with commas. The default is WEIR_ADDRESS, or 127.0.0.1:7430. */
  address?: string;
  /** The default is WEIR_API_KEY. */
  apiKey?: string;
  /** Paths of PEM files. The defaults are WEIR_TLS_CA, WEIR_TLS_CERT and WEIR_TLS_KEY. */
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
}

const ADDRESS = /^(?:\[([\w:.%-]+)\]|([\w.-]+))(?::(\d{1,5}))?$/;
const WARN_AFTER = 1000;

export function completed(given: Endpoint): Required<Endpoint> {
  const or = (value: string | undefined, name: string) => (value || process.env[name] || '').trim();
  const endpoint = {
    address: or(given.address, 'WEIR_ADDRESS') || '127.0.0.1:7430',
    apiKey: or(given.apiKey, 'WEIR_API_KEY') || hiddenKey().trim(),
    tlsCa: or(given.tlsCa, 'WEIR_TLS_CA'),
    tlsCert: or(given.tlsCert, 'WEIR_TLS_CERT'),
    tlsKey: or(given.tlsKey, 'WEIR_TLS_KEY'),
  };
  addressesIn(endpoint.address);
  if (/[^ -~]/.test(endpoint.apiKey)) throw new Invalid('apiKey: must be printable ASCII');
  if (!endpoint.tlsCert !== !endpoint.tlsKey) throw new Invalid('tlsCert and tlsKey go together');
  // A logger that is given a job would come upon the key.
  const shown = { value: () => ({ address: endpoint.address }) };
  return Object.defineProperties(endpoint, { [inspect.custom]: shown, toJSON: shown });
}

function addressesIn(list: string): Address[] {
  return (list.match(/[^,\s]+/g) ?? [list]).map((text) => {
    const [, ipv6, host = ipv6, port = 443] = ADDRESS.exec(text) ?? [];
    if (host && Number(port) <= 65535) return { host, port: Number(port) };
    // The rest of a URL may have a key.
    throw new Invalid(`address: write "${text.replace(/[^/]*@|\?.*/g, '')}" as HOST:PORT`);
  });
}

export const pause = (failures: number) =>
  sleep((0.5 + Math.random() / 2) * Math.min(50 * 2 ** failures, 1000));

export interface Stream {
  /** Takes a message, or its bytes. */
  send(message: object, isLast?: boolean): void;
  /** Its listener is then told that it has ended. */
  cancel(): void;
  /** Whether it keeps Node from exiting, as it does at first. */
  keepAlive(keeps: boolean): void;
  /** When part of a message last arrived, at either end. */
  movedAt(): number;
}

/** Connects when a call needs it, and again after a break. Its calls throw WeirError. */
export class Connection {
  closed = false;
  reached = false;
  readonly #endpoint: Required<Endpoint>;
  /** The last takes new calls. Any others are finishing theirs. */
  #transports: Transport[] = [];
  private hasChoice: boolean;
  private hasWarned = false;

  constructor(
    endpoint: Required<Endpoint>,
    private readonly patience = 30_000,
  ) {
    this.#endpoint = endpoint;
    this.hasChoice = endpoint.address.includes(',');
  }

  close() {
    this.closed = true;
    for (const transport of this.#transports) transport.abort(closedError());
  }

  /** Takes a message, or its bytes. */
  async once<T>(method: string, request: object, timeout = Infinity): Promise<T> {
    const { write, read } = methodOf(method);
    let timer: NodeJS.Timeout | undefined;
    const answer = await new Promise<Buffer | WeirError>((resolve) => {
      const rpc = this.start(method, resolve, [write(request)].values(), timeout);
      const giveUp = () => rpc.end(new Unavailable('it did not answer in time'));
      if (timeout < Infinity) timer = setTimeout(giveUp, timeout);
    });
    clearTimeout(timer);
    if (answer instanceof Error) throw this.explain(answer);
    return read<T>(answer);
  }

  /** A call whose request or answer is many messages. It goes on for as long as they move. */
  async transfer(
    method: string,
    requests: Iterator<Uint8Array, void>,
    signal?: AbortSignal,
    onPart?: (message: Buffer) => void,
  ): Promise<Buffer> {
    signal?.throwIfAborted();
    let rpc: Rpc;
    const abort = () => rpc.end(closedError());
    const answer = await new Promise<Buffer | WeirError>((resolve) => {
      rpc = this.start(method, resolve, requests, Infinity, onPart);
      signal?.addEventListener('abort', abort);
    });
    signal?.removeEventListener('abort', abort);
    signal?.throwIfAborted();
    if (!(answer instanceof Error)) return answer;
    // If the coordinator has been reached, it may be its bucket that is down.
    if (!(this.reached && answer instanceof Unavailable)) throw this.explain(answer);
    throw new Unavailable(`a value over 1 MiB could not be moved: ${answer.message}`);
  }

  /** For a call that is safe to repeat while the coordinator restarts. */
  call<T>(method: string, request: object) {
    return this.patiently(() => this.once<T>(method, request));
  }

  async *pages<T>(method: string, request: object) {
    let pageToken = '';
    do {
      const page = await this.call<T & { nextPageToken: string }>(method, {
        ...request,
        pageToken,
      });
      yield page;
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  stream<T>(
    method: string,
    onMessage: (message: T) => void,
    onEnd: (error: WeirError) => void,
    read = methodOf(method).read<T>,
  ): Stream {
    const { write } = methodOf(method);
    const rpc = this.start(method, (item) =>
      item instanceof Error ? onEnd(this.explain(item)) : onMessage(read(item)),
    );
    return {
      send: (message, isLast) => rpc.send(write(message), isLast),
      cancel: () => rpc.end(new Unavailable('the stream was closed')),
      keepAlive: (keeps) => rpc.keepAlive(keeps),
      movedAt: () => rpc.movedAt,
    };
  }

  async patiently<T>(attempt: () => Promise<T>, began = now()): Promise<T> {
    for (let failures = 1; ; await this.pause(failures++)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof Unavailable && this.hasPatience(began, error))) throw error;
      }
    }
  }

  /** Whether to try again. There may be no coordinator at all, so it soon says what is wrong. */
  hasPatience(began: number, error: Error) {
    const waited = now() - began;
    if (waited >= WARN_AFTER && waited < this.patience && !this.reached && !this.hasWarned) {
      this.hasWarned = true;
      console.warn(`weir: ${error.message}; trying for ${this.patience / 1000} s`);
    }
    return waited < this.patience;
  }

  /** It is short while another replica may be about to take over. */
  pause(failures: number) {
    return pause(this.hasChoice ? Math.min(failures, 2) : failures);
  }

  private start(
    method: string,
    listener: (item: Buffer | WeirError) => void,
    requests?: Iterator<Uint8Array, void>,
    timeout = Infinity,
    onPart?: (message: Buffer) => void,
  ) {
    if (this.closed) throw closedError();
    const { address, apiKey, tlsCa, tlsCert, tlsKey } = this.#endpoint;
    if (!this.#transports.at(-1)?.takesCalls) {
      const context = tlsCa || tlsCert ? contextOf(tlsCa, tlsCert, tlsKey) : undefined;
      const transport = new Transport(addressesIn(address), context, (hasChoice) => {
        [this.reached, this.hasChoice] = [true, hasChoice];
      });
      this.#transports = [...this.#transports.filter((each) => !each.hasEnded), transport];
    }
    const headers: Record<string, string> = {};
    if (apiKey) headers['x-api-key'] = apiKey;
    if (timeout < Infinity) headers['grpc-timeout'] = `${Math.ceil(timeout)}m`;
    const rpc = new Rpc(method, headers, listener, requests, onPart);
    this.#transports.at(-1)!.start(rpc);
    return rpc;
  }

  private explain(error: WeirError) {
    if (this.closed) return closedError();
    if (!(error instanceof Unavailable)) return error;
    const advice = /ECONNREFUSED|cannot look up/.test(error.message)
      ? 'start one with `weir dev`, or set WEIR_ADDRESS'
      : 'in a cluster, `weir cluster status` says why; ' +
        'otherwise check WEIR_ADDRESS, and WEIR_TLS_CA if it uses TLS';
    return new Unavailable(
      `cannot reach the coordinator at ${this.#endpoint.address}; ${advice} (${error.message})`,
    );
  }
}

const closedError = () => new WeirError('the client is closed');
