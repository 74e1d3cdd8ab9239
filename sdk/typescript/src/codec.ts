// Payloads, results and steps' values: JSON in which big integers are bigints, or plain bytes.
// A value arrives with all its information, or encoding it throws and names the field.
import { constants, isUtf8 } from 'node:buffer';
import type { FileHandle } from 'node:fs/promises';
import { StringDecoder } from 'node:string_decoder';

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isInteger, parse } from 'lossless-json';

import { messageOf } from './errors.js';
import { type Data, handleOf, isFileHandle, OpenFile } from './open-file.js';
import { stringify } from './stringify.js';
import { isBytes, TAG, unpack } from './tags.js';

/** Any [Standard Schema](https://standardschema.dev), such as one of zod's. */
export type Schema<In = unknown, Out = In> = StandardSchemaV1<In, Out>;

/** As a `payload` or `result` schema: the bytes as they are, and not JSON. */
export const bytes: Schema<Uint8Array, Buffer> = {
  '~standard': { version: 1, vendor: 'weir', validate: (value) => ({ value: value as Buffer }) },
};

/**
 * As a `payload` or `result` schema: bytes that are sent from an open file, and arrive as a temporary
 * one. They are never in memory whole.
 */
export const fileHandle: Schema<FileHandle> = {
  '~standard': {
    version: 1,
    vendor: 'weir',
    validate: (value) => ({ value: value as FileHandle }),
  },
};

/** A value once it has passed through JSON. */
export type Stored<T> = T extends ArrayBufferView | ArrayBuffer
  ? T
  : T extends { toJSON(): infer J }
    ? Stored<J>
    : T extends ReadonlyMap<infer K, infer V>
      ? Map<Stored<K>, Stored<V>>
      : T extends object
        ? { [K in keyof T]: Stored<T[K]> }
        : T;

export const isRaw = (schema?: Schema | null) => schema === bytes || schema === fileHandle;

const LONG_INTEGER = /(?<![\d.])\d{16}/;
const TAGGED_BYTES = /^\{"\$weir": ?"bytes",[^{}]*\}$/;

const tooLong = (cause?: unknown) =>
  new RangeError(
    `as JSON it is over the ${constants.MAX_STRING_LENGTH} characters that a string may have in Node; ` +
      'split it, or send it as a Buffer with the schema `bytes`',
    { cause },
  );

/** JSON, even for bytes. It is empty for undefined. */
export function encode(value: unknown): string {
  try {
    return value === undefined ? '' : stringify(value);
  } catch (error) {
    throw /Invalid string length|create a string longer/.test(messageOf(error))
      ? tooLong(error)
      : error;
  }
}

export function textOf(data: Buffer) {
  if (data.length <= constants.MAX_STRING_LENGTH) return data.toString();
  // Node counts the bytes, though they may be fewer characters.
  try {
    const [decoder, half] = [new StringDecoder(), data.length >>> 1];
    return decoder.write(data.subarray(0, half)) + decoder.end(data.subarray(half));
  } catch (error) {
    throw tooLong(error);
  }
}

/** Part of a message is copied, or it would keep all of that in memory. A download is not. */
const detached = (data: Buffer) =>
  data.length === data.buffer.byteLength ? data : Buffer.from(data);

/** Text is JSON. `schema` is null for a task that has none, and undefined if the task is unknown. */
export function encodePayload(value: unknown, schema?: Schema | null): string | Data {
  const isFile = schema === fileHandle || (schema === undefined && isFileHandle(value));
  // A task takes raw bytes for text if it can, unless its schema is `bytes`.
  if (isBytes(value) && (schema === undefined || isRaw(schema) || !isUtf8(value)))
    return Buffer.from(value); // A copy, as the caller may fill its buffer again before this is sent.
  try {
    return isFile ? new OpenFile(value as FileHandle) : encode(value);
  } catch (error) {
    throw new TypeError(`payload: ${messageOf(error)}`, { cause: error });
  }
}

export function decodePayload(
  { json, raw }: { json?: string | Data | null; raw?: Data | null },
  schema?: Schema,
): unknown {
  if (!raw || (schema && raw.length === 0)) return decode(json ?? '', schema);
  if (schema === fileHandle || raw instanceof OpenFile) return handleOf(raw);
  if (schema === bytes) return detached(raw);
  const value = isUtf8(raw) ? textOf(raw) : detached(raw);
  return schema ? check(value, schema) : value;
}

/** Nothing says whether a result is JSON, so bytes that could be misread are tagged. */
export function encodeResult(value: unknown, schema?: Schema): Data {
  if (!isBytes(value) && schema !== fileHandle) return Buffer.from(encode(value));
  // A copy, as another job may fill the buffer again before this is sent.
  const data = isBytes(value) ? Buffer.from(value) : new OpenFile(value as FileHandle);
  const isUnclear = isRaw(schema) ? isTaggedBytes(data) : isJson(data.subarray());
  return isUnclear ? Buffer.from(encode(data.subarray())) : data;
}

/** For a result or a step's value. What is not JSON is bytes. */
export function decode(data: Data | string, schema?: Schema): unknown {
  if (data instanceof OpenFile && !isTaggedBytes(data)) return data.handle;
  if (data instanceof OpenFile) {
    const whole = data.subarray();
    return data.handle.close().then(() => decode(whole, schema));
  }
  if (schema === fileHandle) return handleOf(decode(data, bytes) as Buffer);
  if (schema === bytes) {
    const raw = typeof data === 'string' ? Buffer.from(data) : detached(data);
    return isTaggedBytes(raw) ? Buffer.from(JSON.parse(raw.toString()).base64, 'base64') : raw;
  }
  let value;
  if (typeof data !== 'string' && !isUtf8(data)) value = detached(data);
  else {
    const text = typeof data === 'string' ? data : textOf(data);
    try {
      value = parseJson(text);
    } catch {
      value = Buffer.from(data);
    }
    if (text.includes(TAG) && !Buffer.isBuffer(value)) value = unpack(value);
  }
  return schema ? check(value, schema) : value;
}

function parseJson(text: string): unknown {
  if (!text) return undefined;
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  // Of a key that comes twice, the last value counts, as it does for JSON.parse.
  return parse(text, undefined, { parseNumber: numberOf, onDuplicateKey: (x) => x.newValue });
}

function numberOf(text: string) {
  const number = Number(text);
  return Number.isSafeInteger(number) || !isInteger(text) ? number : BigInt(text);
}

function isJson(data: Buffer) {
  if (!/^\s*([[{"\dtfnNI-]|$)/.test(data.toString('latin1', 0, 64)) || !isUtf8(data)) return false;
  try {
    // Python's parsers take these two words as well.
    JSON.parse(data.toString().replace(/NaN|Infinity/g, '0') || 'null');
  } catch {
    return false;
  }
  return true;
}

const isTaggedBytes = (data: Data) =>
  data.subarray(0, 8).toString('latin1') === `{"${TAG}"` &&
  TAGGED_BYTES.test(data.subarray().toString());

/** Throws an error that names each field which doesn't fit. */
async function check(value: unknown, schema: Schema): Promise<unknown> {
  const result = await schema['~standard'].validate(value);
  if (!result.issues) return result.value;
  const sentences = result.issues.slice(0, 10).map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  throw new TypeError(sentences.join('; '));
}
