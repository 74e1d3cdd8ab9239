// Signals' names, values and callback URLs.
import { isUtf8 } from 'node:buffer';
import { createHmac, randomBytes } from 'node:crypto';

import type { BaseJob } from './base-job.js';
import type { Entry } from './checkpoint.js';
import { decode, decodePayload, encodeResult, isRaw, type Schema } from './codec.js';
import { Invalid, InvalidSignal, messageOf, Reject, SignalTimeout } from './errors.js';
import { isBytes } from './tags.js';

const MAX_SIGNAL_BYTES = 1 << 20;
const MAX_COPIED_BYTES = 1 << 10;

/** Options for sending a signal. */
export interface SendOptions {
  /** A repeat with this id within 10 minutes sends nothing. The SDK's own retries need none. */
  requestId?: string;
}

export function checkName(name: string, kind: new (message: string) => Error = Reject) {
  if (typeof name !== 'string' || !/^[\w.-]{1,128}$/.test(name))
    throw new kind(`signal "${name}": a name is 1 to 128 letters, digits, '_', '-' or '.'`);
}

/** The value of a SendSignalRequest. */
export function encodeSignal(value: unknown) {
  let data;
  try {
    data = encodeResult(value).subarray();
  } catch (error) {
    throw new TypeError(`value: ${messageOf(error)}`, { cause: error });
  }
  if (data.length > MAX_SIGNAL_BYTES)
    throw new Invalid(`value: ${data.length} bytes is over the limit of ${MAX_SIGNAL_BYTES}`);
  return isBytes(value) || data.length === 0 ? { raw: data } : { json: data.toString() };
}

/** The value that ended a wait. A small one is copied into its entry, so that replays need no call. */
export async function readSignal(job: BaseJob, name: string, entry: Entry, schema?: Schema) {
  if (entry.signal === undefined) {
    const last = job.grant.outcomes;
    const { timedOut, page } =
      last && last.wait === entry.wait && (last.timedOut || last.page.length > 0)
        ? last
        : await job.host.outcomes(job, entry.wait!, 0);
    const data = timedOut ? undefined : Buffer.from(page[0]!.result);
    if (data && data.length > MAX_COPIED_BYTES) return decodeSignal(name, data, schema);
    // `weir retry` may make the last wait again, until there is a later one.
    if (!data && entry.wait === job.lastWait) throw new SignalTimeout(name);
    entry.signal = data?.toString('base64') ?? null;
  }
  if (entry.signal === null) throw new SignalTimeout(name);
  return decodeSignal(name, Buffer.from(entry.signal, 'base64'), schema);
}

async function decodeSignal(name: string, data: Buffer, schema?: Schema) {
  try {
    return await decode(data, schema);
  } catch (error) {
    try {
      // A body that is not JSON, such as a form, may be wanted as text.
      const isText = schema && !isRaw(schema) && isUtf8(data) && Buffer.isBuffer(decode(data));
      if (isText) return await decodePayload({ raw: data }, schema);
    } catch {
      // The first error says more.
    }
    throw new InvalidSignal(name, data, messageOf(error));
  }
}

/** As the field `callback_key` of a Grant describes. */
export function callbackUrl(job: BaseJob, name: string) {
  const { grant, host, isBatch } = job;
  checkName(name);
  if (isBatch) throw new Reject("a batch task can't have a callback URL");
  const [key, nonce, text] = [grant.callbackKey, randomBytes(12), Buffer.from(name)];
  if (key.length === 0 || !host.publicUrl)
    throw new Reject('job.callbackUrl(): the coordinator serves no HTTP, or is too old');
  const mac = createHmac('sha256', key.subarray(16)).update(nonce).update(text).digest();
  const token = Buffer.concat([key.subarray(0, 16), nonce, mac.subarray(0, 16), text]);
  return `${host.publicUrl}/callbacks/${token.toString('base64url')}`;
}
