// What goes into the codec comes out whole, or is refused by the name of its field.
import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';

import fc from 'fast-check';
import { App, bytes } from 'weir-sdk';
import { run } from 'weir-sdk/testing';

import { decode, encode, encodeResult } from '../dist/codec.js';
import { anything, jsEcho } from './values.mjs';

const app = new App();
const keep = app.task('keep', async (payload, job) => {
  const stored = await job.step('keep', () => payload);
  await job.sleep(1);
  return stored;
});
const size = app.task('size', { payload: bytes }, (data) => data.length);

test('a generated value arrives whole as a payload, a step and a result', async () => {
  const values = anything(
    fc.uint8Array().map((each) => each.buffer),
    fc.uint8ClampedArray(),
    fc.float64Array().map((each) => each.subarray(1)),
    fc.tuple(fc.constant(undefined), fc.uint8Array()),
  );
  const whole = async (value) => assert.deepEqual(await run(keep, value), value);
  await fc.assert(fc.asyncProperty(values, whole), { seed: 1, numRuns: 500 });
});

test('what JSON lacks arrives whole', async () => {
  for (const value of [
    ...[undefined, null, NaN, -Infinity, -0, [0, -0], 1e21, -(10n ** 5000n), '\ud800'],
    ...['', '1', 'null', 'text', '\xff'].map((each) => Buffer.from(each, 'latin1')),
    Buffer.from('{"$weir":"bytes","base64":""}'),
    { view: new DataView(Uint8Array.of(1, 2, 3).buffer, 1), part: Buffer.from('abc').subarray(1) },
    { $weir: 'bytes', base64: 'AA==' },
    { isLosslessNumber: true, value: '1' },
    JSON.parse('{"__proto__":{"$weir":"undefined"},"long":"1234567890123456"}'),
    new Map([[{ a: 1 }, new Map()]]),
  ])
    assert.deepEqual(await run(keep, value), value);
});

test('a Map keeps its order, and a matrix its shape', () => {
  const map = new Map([2, 'a', 10, 1].map((key) => [key, 0]));
  assert.deepEqual([...decode(encode(map))], [...map]);
  const matrix = Object.assign(new Float32Array(6), { shape: [2, 3] });
  assert.deepEqual(decode(encode(matrix)).shape, [2, 3]);
});

test('the schema `bytes` takes every kind of bytes', async () => {
  for (const data of [Buffer.from('12'), new ArrayBuffer(2), new DataView(new ArrayBuffer(2))])
    assert.equal(await run(size, data), 2);
  const tag = Buffer.from('{"$weir":"bytes","base64":""}');
  assert.deepEqual(decode(encodeResult(tag, bytes), bytes), tag);
  assert.deepEqual(decode(encodeResult(Buffer.from('1')), bytes), Buffer.from('1'));
  assert.equal(encodeResult(Buffer.from('1'), bytes).toString(), '1');
});

test('a payload is what its buffer held at the call', () => {
  const buffer = Buffer.of(1);
  const { spec } = size.call(buffer);
  buffer[0] = 2;
  assert.deepEqual(spec.raw, Buffer.of(1));
});

test('what would be lost is refused by its field', () => {
  class Account {
    #balance = 1;
    pay = undefined;
    balance() {
      return this.#balance;
    }
  }
  const balances = new WeakMap();
  class Compiled {
    constructor() {
      balances.set(this, 1);
    }
    get balance() {
      return balances.get(this);
    }
  }
  const loop = [];
  loop.push({ again: loop });
  for (const [value, message] of [
    [() => {}, 'JSON has no function'],
    [Symbol(), 'JSON has no symbol'],
    [{ [Symbol('id')]: 1 }, 'its key Symbol(id) would be lost'],
    ...[new Set(), /a/, new RangeError(), new Blob([]), Promise.resolve(), new Headers()].map(
      (each) => [each, `JSON has no ${each.constructor.name}`],
    ),
    [[].values(), 'JSON has no '],
    [Readable.from([]), ''],
    [new Date(NaN), 'is an invalid Date'],
    [{ toJSON() {} }, 'its toJSON() returns nothing'],
    [new (class extends Account {})(), '#balance would be lost'],
    [new Compiled(), "this Compiled's balances would be lost"],
    [Object.create({ inherited: 1 }), 'inherited would be lost'],
    [Object.assign([1], { '01': 2 }), 'property "01" would be lost'],
    [/a/.exec('a'), 'property "index" would be lost'],
    [Object.assign(new Int8Array(3), { shape: [2, 2] }), "shape [2,2] doesn't fit"],
    [loop, 'again: contains itself'],
    [Array.from({ length: 5000 }).reduce((inner) => [inner], 0), 'nested more than 1000 deep'],
  ]) {
    assert.throws(
      () => jsEcho.call({ a: [value] }),
      (error) => error.message.startsWith('payload: a.0') && error.message.includes(message),
    );
  }
});

test('stored payloads and their keys stay valid', () => {
  class Point {
    x = 1;
    get double() {
      return this.#times(2);
    }
    #times(factor) {
      return factor * this.x;
    }
  }
  for (const [value, text] of [
    [{ b: [1, 0.5, null], a: 'é\n', c: undefined }, '{"b":[1,0.5,null],"a":"é\\n"}'],
    [[2n ** 70n, 5n, 1e20], '[1180591620717411303424,5,1e+20]'],
    [[new Date(0), new URL('a:b')], '["1970-01-01T00:00:00.000Z","a:b"]'],
    [[new Point(), Object.create(null), Object('a'), { $weir: 1 }], '[{"x":1},{},"a",{"$weir":1}]'],
    [runInNewContext('({ a: [new Date(0)] })'), '{"a":["1970-01-01T00:00:00.000Z"]}'],
  ])
    assert.equal(encode(value), text);
});

test('a key that comes twice is JSON, even beside a big integer', () => {
  assert.deepEqual(decode('{"a":1,"a":2,"n":12345678901234567}'), { a: 2, n: 12345678901234567n });
});

test('a broken tag is an error', () => {
  for (const text of [
    '{"$weir":"bytes"}',
    '{"$weir":"bytes","base64":"?A=="}',
    '{"$weir":"array","dtype":"int16","shape":[1],"base64":"AA=="}',
    '{"$weir":"array","dtype":"int8","shape":[2],"base64":"AA=="}',
    '{"$weir":"float","value":"many"}',
  ])
    assert.throws(() => decode(text), /can't read its/);
});
