// Payloads and results: JSON in which big integers are bigints, or plain bytes.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isInteger, parse, stringify } from 'lossless-json';

import { messageOf } from './errors.js';

/** Any [Standard Schema](https://standardschema.dev), such as one of zod's. */
export type Schema<In = unknown, Out = In> = StandardSchemaV1<In, Out>;

/** As a `payload` or `result` schema: the bytes as they are, and not JSON. */
export const bytes: Schema<Uint8Array, Buffer> = {
  '~standard': { version: 1, vendor: 'weir', validate: (value) => ({ value: value as Buffer }) },
};

function numberOf(text: string) {
  const number = Number(text);
  return Number.isSafeInteger(number) || !isInteger(text) ? number : BigInt(text);
}

/** A value once it has passed through JSON. */
export type Stored<T> = T extends Date
  ? string
  : T extends object
    ? { [K in keyof T]: Stored<T[K]> }
    : T;

function isSpecial(value: unknown) {
  if (value instanceof Map || value instanceof Set) {
    throw new TypeError(`JSON has no ${value.constructor.name}; use an array or a plain object`);
  }
  return typeof value === 'number' && Number.isInteger(value) && !Number.isSafeInteger(value);
}

// With an exponent, a large number doesn't come back as a bigint.
const SPECIAL = [
  { test: isSpecial, stringify: (value: unknown) => (value as number).toExponential() },
];

/** Text is JSON. */
export const encode = (value: unknown): string | Uint8Array =>
  value instanceof Uint8Array ? value : (stringify(value, undefined, undefined, SPECIAL) ?? '');

export const parseJson = (text: string): unknown =>
  text ? parse(text, undefined, numberOf) : undefined;

/** Throws an error that names each field which doesn't fit. */
export async function check(value: unknown, schema: Schema): Promise<unknown> {
  const result = await schema['~standard'].validate(value);
  if (!result.issues) return result.value;
  const sentences = result.issues.slice(0, 10).map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  throw new TypeError(sentences.join('; '));
}

export function decode(data: Buffer | string, schema?: Schema): unknown {
  if (schema === bytes) return Buffer.from(data);
  let value;
  try {
    value = parseJson(data.toString());
  } catch (error) {
    throw new TypeError(`is not JSON, so it needs the schema \`bytes\`: ${messageOf(error)}`, {
      cause: error,
    });
  }
  return schema ? check(value, schema) : value;
}
