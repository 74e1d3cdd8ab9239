// Reaching the coordinator.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

import * as grpc from '@grpc/grpc-js';

import { errorFor, Invalid, messageOf, TooOld, Unavailable, WeirError } from './errors.js';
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

export type Feature = 'PIPELINES' | 'TEAMS' | 'APPS';

const CHANNEL_OPTIONS = {
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 1000,
  'grpc.dns_min_time_between_resolutions_ms': 1000,
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 10_000,
  'grpc.max_receive_message_length': 64 << 20,
  'grpc-node.max_session_memory': Number.MAX_SAFE_INTEGER,
};
// With several replicas to choose from, a silent one is given up within 2 seconds.
const LIST_OPTIONS = {
  ...CHANNEL_OPTIONS,
  'grpc.max_reconnect_backoff_ms': 200,
  'grpc.keepalive_time_ms': 500,
  'grpc.keepalive_timeout_ms': 900,
};
// A coordinator that has never answered is more likely not there than restarting.
const FIRST_PATIENCE = 1500;

export function completed(given: Endpoint): Required<Endpoint> {
  const or = (value: string | undefined, name: string) => (value || process.env[name] || '').trim();
  const endpoint = {
    address: or(given.address, 'WEIR_ADDRESS') || '127.0.0.1:7430',
    apiKey: or(given.apiKey, 'WEIR_API_KEY'),
    tlsCa: or(given.tlsCa, 'WEIR_TLS_CA'),
    tlsCert: or(given.tlsCert, 'WEIR_TLS_CERT'),
    tlsKey: or(given.tlsKey, 'WEIR_TLS_KEY'),
  };
  if (endpoint.address.includes('://')) {
    throw new Invalid(`address: write "${endpoint.address}" as HOST:PORT`);
  }
  if (/[^ -~]/.test(endpoint.apiKey)) throw new Invalid('apiKey: must be printable ASCII');
  if (!endpoint.tlsCert !== !endpoint.tlsKey) throw new Invalid('tlsCert and tlsKey go together');
  return endpoint;
}

function credentialsOf({ tlsCa, tlsKey, tlsCert }: Required<Endpoint>) {
  if (!tlsCa && !tlsCert) return grpc.credentials.createInsecure();
  try {
    const [ca, key, cert] = [tlsCa, tlsKey, tlsCert].map((path) =>
      path ? readFileSync(path) : null,
    );
    return grpc.credentials.createSsl(ca, key, cert);
  } catch (error) {
    throw new Invalid(`cannot read a TLS file: ${messageOf(error)}`);
  }
}

export const pause = (failures: number) =>
  sleep((0.5 + Math.random() / 2) * Math.min(50 * 2 ** failures, 1000));

export interface Stream {
  send(message: object): void;
  /** Its listener is then told that it has ended. */
  cancel(): void;
}

/** One channel for each address. Its calls throw WeirError. */
export class Connection {
  closed = false;
  reached = false;
  private readonly clients: grpc.Client[];
  private readonly metadata = new grpc.Metadata();
  private readonly calls = new Set<{ cancel(): void }>();
  private known?: Feature[];

  constructor(
    readonly endpoint: Required<Endpoint>,
    private readonly longest = 30_000,
  ) {
    const { address } = endpoint;
    const addresses = (!address.startsWith('ipv') && address.match(/[^,\s]+/g)) || [address];
    const options = addresses.length > 1 ? LIST_OPTIONS : CHANNEL_OPTIONS;
    this.clients = addresses.map((one) => new grpc.Client(one, credentialsOf(endpoint), options));
    if (endpoint.apiKey) this.metadata.set('x-api-key', endpoint.apiKey);
  }

  close() {
    this.closed = true;
    for (const call of this.calls) call.cancel();
    for (const client of this.clients) client.close();
  }

  /** Of several, one that is connected: a call on another could wait long for a frozen host. */
  private client(): grpc.Client | undefined {
    if (this.clients.length === 1) return this.clients[0];
    const states = this.clients.map((client) => client.getChannel().getConnectivityState(true));
    return this.clients[states.indexOf(grpc.connectivityState.READY)];
  }

  async once<T>(
    name: string,
    request: object,
    timeout = Infinity,
    signal?: AbortSignal,
  ): Promise<T> {
    for (let left = 50; left > 0 && !this.closed && !this.client(); left--) await sleep(20);
    return new Promise((resolve, reject) => {
      this.checkOpen();
      const { path, write, read } = methodOf(name);
      const options = { deadline: Date.now() + timeout };
      const client = this.client();
      if (!client) throw this.unreachable('no replica answers');
      const call = client.makeUnaryRequest(
        path,
        write,
        read<T>,
        request,
        this.metadata,
        options,
        (error, response) => {
          this.calls.delete(call);
          this.reached ||= !error;
          if (error) reject(this.explain(error, name));
          else resolve(response!);
        },
      );
      this.calls.add(call);
      signal?.addEventListener('abort', () => call.cancel());
    });
  }

  /** For a call that is safe to repeat while the coordinator restarts. */
  call<T>(name: string, request: object) {
    return this.patiently(() => this.once<T>(name, request));
  }

  async *pages<T>(name: string, request: object) {
    let pageToken = '';
    do {
      const page = await this.call<T & { nextPageToken: string }>(name, { ...request, pageToken });
      yield page;
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  stream<T>(
    name: string,
    onMessage: (message: T) => void,
    onEnd: (error: WeirError) => void,
    read = methodOf(name).read<T>,
  ): Stream {
    this.checkOpen();
    const { path, write } = methodOf(name);
    const client = this.client();
    if (!client) {
      setImmediate(onEnd, this.unreachable('no replica answers'));
      return { send: () => undefined, cancel: () => undefined };
    }
    const call = client.makeBidiStreamRequest(path, write, read, this.metadata);
    let open = true;
    const end = (error: WeirError) => {
      this.calls.delete(call);
      if (open) onEnd(error);
      open = false;
    };
    this.calls.add(call);
    call.on('data', (message: T) => open && onMessage(message));
    call.on('error', (error: grpc.ServiceError) => end(this.explain(error, name)));
    call.on('end', () => end(new Unavailable('the coordinator has ended the stream')));
    return {
      send: (message) => void call.write(message),
      cancel: () => {
        end(new Unavailable('the stream was closed'));
        call.cancel();
      },
    };
  }

  get patience() {
    return this.reached ? this.longest : Math.min(this.longest, FIRST_PATIENCE);
  }

  async patiently<T>(attempt: () => Promise<T>): Promise<T> {
    for (let failures = 1, began = now(); ; await pause(failures++)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof Unavailable) || now() - began >= this.patience) throw error;
      }
    }
  }

  /** Makes one attempt, unless they are known. */
  async features(): Promise<Feature[]> {
    try {
      this.known ??= (await this.once<{ features: Feature[] }>('Jobs/GetFeatures', {})).features;
    } catch (error) {
      if (!(error instanceof TooOld)) throw error;
      this.reached = true;
      this.known = [];
    }
    return this.known;
  }

  /** Makes no call. */
  knows(feature: Feature) {
    return this.known?.includes(feature) ?? false;
  }

  async has(feature: Feature) {
    return (await this.patiently(() => this.features())).includes(feature);
  }

  /** An older coordinator would drop the fields that it doesn't know. */
  async require(feature: Feature, what: string) {
    if (!(await this.has(feature))) throw this.tooOld(what);
  }

  private checkOpen() {
    if (this.closed) throw new WeirError('the client is closed');
  }

  private tooOld(what: string) {
    return new TooOld(
      `the coordinator at ${this.endpoint.address} is too old for ${what}; upgrade it`,
    );
  }

  private explain({ code, details }: grpc.ServiceError, method: string) {
    if (this.closed) return new WeirError('the client is closed');
    // That is how grpc-js reports some broken connections.
    const broke = code === grpc.status.INTERNAL && /RST_STREAM|ECONN|EPIPE/.test(details);
    const error = errorFor(broke ? grpc.status.UNAVAILABLE : code, details);
    if (error instanceof TooOld) return this.tooOld(method);
    if (!(error instanceof Unavailable)) return error;
    if (code !== grpc.status.CANCELLED) this.known = undefined; // It may come back as another release.
    return this.unreachable(details);
  }

  private unreachable(details: string) {
    return new Unavailable(
      `cannot reach the coordinator at ${this.endpoint.address}; start one with \`weir dev\`, or set ` +
        `WEIR_ADDRESS, and WEIR_TLS_CA if it uses TLS (${details})`,
    );
  }
}

/** An open stream keeps Node from exiting, so one that has been idle this long is closed. */
export const IDLE = 200;
