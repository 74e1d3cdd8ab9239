import { randomUUID } from 'node:crypto';

import { type Connection, IDLE, pause, type Stream } from './connection.js';
import { isPassing } from './errors.js';
import { type JobSpec, now, type SubmitResponseRead } from './wire.js';

export const MAX_JOBS = 10_000;
const MESSAGE_BYTES = 250_000;

interface Pending {
  request: { jobs: JobSpec[]; requestId: string };
  size: number;
  began: number;
  resolve(response: SubmitResponseRead): void;
  reject(error: unknown): void;
}

/**
 * Sends requests on one stream. Those that arrive while a message is on its way share the next.
 * Each gets an id, so that sending it again makes no second job.
 */
export class Submitter {
  private pending: Pending[] = [];
  private running = false;
  private stream?: Stream;
  private idle?: NodeJS.Timeout;
  private answer?: { resolve(responses: SubmitResponseRead[]): void; reject(error: unknown): void };

  constructor(private readonly connection: Connection) {}

  submit(jobs: JobSpec[], size: number, requestId: string): Promise<SubmitResponseRead> {
    return new Promise((resolve, reject) => {
      const request = { jobs, requestId: requestId || randomUUID() };
      this.pending.push({ request, size: size + 400, began: now(), resolve, reject });
      if (!this.running) void this.run();
    });
  }

  private async run() {
    this.running = true;
    clearTimeout(this.idle);
    for (let failures = 0; this.pending.length > 0;) {
      let batch: Pending[] = [];
      try {
        const features = await this.connection.features();
        batch = this.take();
        await (features.includes('APPS') ? this.send(batch) : this.sendWithoutIds(batch));
        failures = 0;
      } catch (error) {
        this.fail(batch.length > 0 ? batch : this.take(), error);
        if (this.pending.length > 0) await pause(++failures);
      }
    }
    this.running = false;
    this.idle = setTimeout(() => this.stream?.cancel(), IDLE).unref();
  }

  private take() {
    let [count, size, jobs] = [0, 0, 0];
    for (const each of this.pending) {
      size += each.size;
      jobs += each.request.jobs.length;
      if (count > 0 && (size > MESSAGE_BYTES || jobs > MAX_JOBS)) break;
      count++;
    }
    return this.pending.splice(0, count);
  }

  private async send(batch: Pending[]) {
    const first = batch[0]!;
    if (first.size > MESSAGE_BYTES) {
      return first.resolve(await this.connection.once('Jobs/Submit', first.request));
    }
    const responses = await new Promise<SubmitResponseRead[]>((resolve, reject) => {
      this.answer = { resolve, reject };
      this.stream ??= this.connection.stream<{ responses: SubmitResponseRead[] }>(
        'Jobs/SubmitStream',
        (message) => this.answer?.resolve(message.responses),
        (error) => {
          this.stream = undefined;
          this.answer?.reject(error);
        },
      );
      this.stream.send({ requests: batch.map((each) => each.request) });
    });
    batch.forEach((each, position) => each.resolve(responses[position]!));
  }

  /** An older coordinator knows no ids, so these are not sent again. */
  private async sendWithoutIds(batch: Pending[]) {
    for (const { request, resolve, reject } of batch) {
      await this.connection.once<SubmitResponseRead>('Jobs/Submit', request).then(resolve, reject);
    }
  }

  private fail(batch: Pending[], error: unknown) {
    const giveUpBefore = now() - this.connection.patience;
    this.pending = [...batch, ...this.pending].filter((each, position) => {
      const lost = isPassing(error) ? each.began <= giveUpBefore : position < batch.length;
      if (lost) each.reject(error);
      return !lost;
    });
  }
}
