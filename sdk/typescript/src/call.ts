import { decode, encodePayload, type Schema } from './codec.js';
import type { Connection } from './connection.js';
import { messageOf, WeirError } from './errors.js';
import { type Data, OpenFile } from './open-file.js';
import { type JobOptions, messageFrom } from './options.js';
import { textsOf } from './resource-list.js';
import { MAX_INLINE_BYTES } from './sendable.js';
import { type BlobRead, type JobSpec, typeOf } from './wire.js';

const SPEC = typeOf('JobSpec');
const UPLOADS_AT_ONCE = 4;

/** A job that has not been submitted. `task.call(payload)` makes one. */
export class Call<R = unknown> {
  /** @internal */
  readonly spec: JobSpec;
  /** About how many bytes it takes in a message. @internal */
  readonly size: number;
  /** Its payload travels as a blob. @internal */
  readonly isLarge: boolean;
  /** A large payload that is not in `spec`. @internal */
  readonly file?: OpenFile;
  /** Its task is known to have `cacheFor`. @internal */
  isCached = false;
  /** @internal */
  declare?: (connection: Connection) => Promise<void>;

  /** @internal */
  constructor(
    type: string,
    payload: unknown,
    options: JobOptions,
    readonly result?: Schema<unknown, R>,
    readonly payloadSchema?: Schema | null,
  ) {
    if (options.resources) options = { ...options, resources: textsOf(options.resources) };
    const spec = (this.spec = messageFrom<JobSpec>(SPEC, options));
    if (spec.sequence === '') throw new TypeError('sequence: is empty; leave it out for no order');
    const data = encodePayload(payload, payloadSchema);
    spec.type = type.toWellFormed();
    const size = typeof data === 'string' ? Buffer.byteLength(data) : data.length;
    this.isLarge = size > MAX_INLINE_BYTES;
    if (data instanceof OpenFile && this.isLarge) this.file = data;
    else if (typeof data !== 'string') spec.raw = data.subarray();
    else if (data) spec.json = data;
    const texts = [
      spec.key,
      spec.version,
      spec.cooldownKey,
      spec.sequence,
      spec.pools,
      spec.resources,
    ];
    // A request may have only so many fields, and each id in `after` is one.
    const rest =
      3 * (type.length + texts.join('').length + (spec.tenant?.length ?? 0)) +
      200 * (spec.after?.length ?? 0);
    this.size = (this.isLarge ? 1000 : size) + rest + 3 * (spec.revision?.length ?? 0) + 150;
  }

  /** @internal */
  toJSON() {
    throw new TypeError('task.call() runs nothing; give it to job.gather()');
  }
}

/**
 * A job of a type that has no task here, such as one that another language runs.
 *
 * ```ts
 * await client.submit(call('resize', { path: 'a.png' }, { result: Size }));
 * ```
 */
export function call<R = unknown>(
  type: string,
  payload?: unknown,
  { result, ...options }: JobOptions & { result?: Schema<unknown, R> } = {},
): Call<R> {
  return new Call(type, payload, options, result);
}

/** Their specs as they are sent, with a blob in the place of each large payload. @internal */
export async function specsOf(calls: Call[], upload: (data: Data) => Promise<BlobRead>) {
  const specs = calls.map(({ spec }) => spec);
  const large = calls.flatMap(({ isLarge }, position) => (isLarge ? [position] : []));
  const uploadSome = async () => {
    for (let position; (position = large.shift()) !== undefined;) {
      const { json, raw, ...rest } = specs[position]!;
      const data = calls[position]!.file ?? (json ? Buffer.from(json) : (raw as Buffer));
      const blob = await upload(data).catch((error) => {
        large.length = 0;
        throw error;
      });
      specs[position] = { ...rest, blob: { ...blob, json: Boolean(json) } };
    }
  };
  if (large.length > 0) await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, uploadSome));
  return specs;
}

export async function resultOf<R>(id: number, data: Data, schema?: Schema<unknown, R>) {
  try {
    return (await decode(data, schema)) as R;
  } catch (error) {
    throw new WeirError(`the result of job ${id}: ${messageOf(error)}`);
  }
}
