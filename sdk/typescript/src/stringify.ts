// Writes a value as JSON that holds all of it, or throws and names the field.
import { types } from 'node:util';

import { LosslessNumber } from 'lossless-json';

import { isTagged, kindOf, ranksOf, TAG, tagOfBinary } from './tags.js';

const MAX_DEPTH = 1000;
const MAX_INT = 10n ** 4299n; // Python parses no more than 4,300 digits.

class Unsendable extends TypeError {
  readonly path: unknown[] = [];
}

export function stringify(value: unknown): string {
  try {
    return write(value, []);
  } catch (error) {
    if (!(error instanceof Unsendable)) throw error;
    const { path, message } = error;
    const field = path.slice(0, 20).join('.') + (path.length > 20 ? '…' : '');
    throw new TypeError(field ? `${field}: ${message}` : message, { cause: error });
  }
}

/** `open` has the objects that it is inside of. */
function write(value: unknown, open: object[]): string {
  switch (typeof value) {
    case 'string':
      if (value.isWellFormed()) return JSON.stringify(value);
      return tagged('text', { base64: Buffer.from(value, 'utf16le').toString('base64') });
    case 'number':
      return numberText(value);
    case 'boolean':
      return String(value);
    case 'bigint':
      return -MAX_INT < value && value < MAX_INT
        ? String(value)
        : tagged('int', { hex: value.toString(16) });
    case 'undefined':
      return tagged('undefined');
    case 'object': {
      if (value === null) return 'null';
      if (open.includes(value)) throw new Unsendable('contains itself');
      if (open.push(value) > MAX_DEPTH)
        throw new Unsendable(`is nested more than ${MAX_DEPTH} deep`);
      const text = Array.isArray(value) ? arrayText(value, open) : objectText(value, open);
      open.pop();
      return text;
    }
    default:
      throw new Unsendable(`JSON has no ${typeof value}`);
  }
}

function writeAt(key: unknown, value: unknown, open: object[]) {
  try {
    return write(value, open);
  } catch (error) {
    if (error instanceof Unsendable) error.path.unshift(key);
    throw error;
  }
}

const tagged = (tag: string, fields?: object) => JSON.stringify({ [TAG]: tag, ...fields });

/** Whether JSON.stringify writes it so that it comes back as it was. */
const isOrdinary = (value: unknown) =>
  typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER && !Object.is(value, -0);

function numberText(value: number) {
  if (isOrdinary(value)) return String(value);
  if (value === 0) return '-0.0';
  // With an exponent, a large number doesn't come back as a bigint.
  return Number.isFinite(value) ? value.toExponential() : tagged('float', { value: String(value) });
}

function arrayText(array: unknown[], open: object[]) {
  const items = Object.values(array);
  if (items.length === array.length && items.every(isOrdinary) && !array.includes(undefined))
    return JSON.stringify(items);
  if (items.length !== array.length || array.includes(undefined)) {
    const extra = Object.keys(array).find((key) => !/^(0|[1-9]\d*)$/.test(key));
    if (extra) throw new Unsendable(`this array's property "${extra}" would be lost`);
  }
  let text = '';
  for (let n = 0; n < array.length; n++) text += (n ? ',' : '') + writeAt(n, array[n], open);
  return `[${text}]`;
}

function objectText(value: object, open: object[]): string {
  const prototype = Object.getPrototypeOf(value);
  const { toJSON } = value as { toJSON?: unknown };
  if (prototype !== Object.prototype) {
    if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return binaryText(value);
    if (types.isMap(value)) return entriesText('map', [...value], open);
    if (types.isBoxedPrimitive(value)) return write(value.valueOf(), open);
    if (value instanceof LosslessNumber) return value.toString();
    if (types.isDate(value) && Number.isNaN(value.getTime()))
      throw new Unsendable('is an invalid Date');
  }
  if (typeof toJSON === 'function') {
    const json = toJSON.call(value);
    if (json === undefined) throw new Unsendable('its toJSON() returns nothing');
    if (json !== value) return write(json, open);
  }
  if (prototype !== Object.prototype && prototype !== null) checkInstance(value, prototype);
  for (const symbol of Object.getOwnPropertySymbols(value)) {
    // A function there is a hook, such as for `inspect`.
    if (isEnumerable(value, symbol) && typeof Reflect.get(value, symbol) !== 'function')
      throw new Unsendable(`its key ${String(symbol)} would be lost`);
  }
  const keys = Object.keys(value);
  if (isTagged(value) || !keys.every((key) => key.isWellFormed())) {
    const entries = Object.entries(value).filter(([, each]) => each !== undefined);
    return entriesText('object', entries, open);
  }
  let text = '';
  for (const key of keys) {
    const each = (value as Record<string, unknown>)[key];
    if (each !== undefined)
      text += `${text && ','}${JSON.stringify(key)}:${writeAt(key, each, open)}`;
  }
  return `{${text}}`;
}

function binaryText(value: ArrayBufferView | ArrayBufferLike) {
  try {
    return JSON.stringify(tagOfBinary(value));
  } catch (error) {
    throw new Unsendable((error as Error).message);
  }
}

function entriesText(tag: string, entries: [unknown, unknown][], open: object[]) {
  const keys = entries.map(([key]) => key);
  const names = keys.map((key, n) => (Object(key) === key || typeof key === 'symbol' ? n : key));
  const json = keys.map((key, n) => writeAt(names[n], key, open));
  const ranks = ranksOf(keys, json);
  const texts = entries.map(
    ([, each], n) => `"#${ranks[n]}":[${json[n]},${writeAt(names[n], each, open)}]`,
  );
  return `{"${TAG}":"${tag}","entries":{${texts.join()}}}`;
}

const isEnumerable = (value: object, key: PropertyKey) =>
  Object.prototype.propertyIsEnumerable.call(value, key);

/** An instance travels as a plain object, so its enumerable properties must be all that it has. */
function checkInstance(value: object, prototype: object) {
  const name = value.constructor?.name || kindOf(value);
  if (kindOf(value) !== 'Object' || value instanceof Error)
    throw new Unsendable(`JSON has no ${name}; use an array or a plain object`);
  if (!hiddenStates.has(prototype)) hiddenStates.set(prototype, hiddenStateOf(prototype));
  const hidden =
    hiddenStates.get(prototype) ??
    Object.getOwnPropertyNames(value).find((key) => !isEnumerable(value, key));
  if (hidden) throw new Unsendable(`this ${name}'s ${hidden} would be lost; give it a toJSON()`);
}

const hiddenStates = new WeakMap<object, string | undefined>();

// Private fields show only in a class's source: as they are written, or as tsc and esbuild compile them.
const PRIVATE_FIELD =
  /this\.(#[\w$]+)(?![\w$(])|([\w$]+)\.set\(this,|__privateGet\(this, ?([\w$]+)/;

/** The name of something that instances have besides their own properties. */
function hiddenStateOf(prototype: object | null): string | undefined {
  if (!prototype) return undefined;
  const hidden = Object.hasOwn(prototype, 'constructor')
    ? PRIVATE_FIELD.exec(String(prototype.constructor))?.slice(1).find(Boolean)
    : Object.keys(prototype).find(
        (key) => typeof Object.getOwnPropertyDescriptor(prototype, key)!.value !== 'function',
      );
  return hidden ?? hiddenStateOf(Object.getPrototypeOf(prototype));
}
