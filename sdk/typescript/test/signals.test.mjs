// Signals and sequences.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';

import { App, Invalid, NotFound } from 'weir-sdk';
import { run, startCoordinator } from 'weir-sdk/testing';

import { eventually, failureOf, here, resultOf } from './helpers.mjs';
import * as live from './live.mjs';
import { note, notes } from './tasks.mjs';

const { client, startWorker, stop } = await startCoordinator();
after(stop);
await startWorker(here('live.mjs'), '--slots', '16');

test('signals arrive in order, with their types', async () => {
  const values = [
    undefined,
    null,
    'a',
    2n ** 70n,
    Buffer.from('1'),
    Buffer.of(255),
    'x'.repeat(1e6),
    7,
  ];
  const handle = await live.collect.submit(values.length);
  await Promise.all(values.map((value) => handle.sendSignal('item', value)));
  assert.deepEqual(await resultOf(handle), values);
  await assert.rejects(handle.sendSignal('item'), Invalid);
  await assert.rejects(handle.sendSignal('a b'), /a name is 1 to 128/);
  await assert.rejects(handle.sendSignal('a', 'x'.repeat(1 << 20)), /over the limit of 1048576/);
});

test('a signal finds its job by key, and a request id makes a repeat safe', async () => {
  const handle = await live.collect.submit(2, { key: 'cart' });
  await eventually(async () => (await handle.info()).awaitedSignal === 'item');
  for (const requestId of 'aab')
    assert.equal(
      await live.collect.sendSignal('item', requestId, { key: 'cart', requestId }),
      handle.id,
    );
  assert.deepEqual(await resultOf(handle), ['a', 'b']);
  await assert.rejects(client.sendSignal('item', 1, { type: 'collect', key: 'no' }), NotFound);
  await assert.rejects(live.collect.sendSignal('item', 1, {}), /needs the job's `type` and `key`/);
});

test('a timeout and a value that does not fit can be caught', async () => {
  const handle = await live.approve.submit();
  const values = ['maybe', true];
  for await (const again of handle.stream()) await handle.sendSignal('ok', again && values.shift());
  assert.deepEqual(await resultOf(handle), ['SignalTimeout ', 'InvalidSignal "maybe"', true]);
});

test('an uncaught timeout is not retried, and neither is a race', async () => {
  const handle = await live.impatient.submit();
  assert.equal(await failureOf(handle), 'the signal "a" did not come in time');
  assert.equal((await handle.info()).attempts, 1);
  assert.match(await failureOf(live.racing.submit()), /can't be in a race/);
});

test('a retry waits again for a value that did not fit, unless it now fits', async () => {
  const [handle, mended] = await live.picky.submitMany(['never', 'mended']);
  for (const each of [handle, handle, mended]) {
    await each.sendSignal('ok', 'maybe');
    assert.match(await failureOf(each), /a retry waits for a new signal/);
    if (each === mended) note('mended', 'open');
    await each.retry();
  }
  await handle.sendSignal('ok', true);
  const chunks = [];
  for (const each of [handle, mended]) for await (const chunk of each.stream()) chunks.push(chunk);
  assert.deepEqual(chunks, ['ask', true, 'ask', 'maybe']);
});

test('waits for signals go beside steps, children and sleeps', async () => {
  const handle = await live.together.submit();
  for (const [name, value] of ['b1', 'a2', 'a3']) await handle.sendSignal(name, value);
  assert.deepEqual(await resultOf(handle), ['2', 'step', ['child'], undefined, '1', '3']);
});

test('a callback URL takes one body, of any kind', async () => {
  const handle = await live.hooked.submit();
  const post = async (url, body) => (await fetch(url, { method: 'POST', body })).status;
  for await (const urls of handle.stream()) {
    assert.ok((await post(urls[0], '{"a":1}')) < 300);
    assert.equal(await post(urls[0], '{"a":2}'), 404);
    await post(urls[1], 'a=1&b=2');
    await post(urls[2], '{ "signed": true }');
  }
  assert.deepEqual(await resultOf(handle), [
    { a: 1 },
    'a=1&b=2',
    Buffer.from('{ "signed": true }'),
  ]);
});

test('run takes signals and gives output', async () => {
  const output = [];
  await assert.rejects(run(live.collect, 2, { signals: { item: [1] } }), /for ever for "item"/);
  assert.deepEqual(await run(live.approve, undefined, { signals: { ok: [0, true] }, output }), [
    'InvalidSignal 0',
    true,
  ]);
  assert.deepEqual(output, ['again']);
  await assert.rejects(run(live.impatient), { name: 'SignalTimeout', signal: 'a' });
});

test('a sequence keeps the order of the calls, through an upload and a retry', async () => {
  const payloads = [1, 2, 2, 3].map((n) => ({ account: 'ada', n }));
  payloads[0].pad = 'x'.repeat(2 << 20);
  const handles = await Promise.all(payloads.map((each) => live.record.submit(each)));
  await resultOf(handles.at(-1));
  await resultOf(live.record.submit(payloads[1]));
  assert.deepEqual(notes('ada'), [...'12232']);
  assert.equal(await client.count({ sequence: 'ada' }), 5);
});

test('equal children in a sequence each run', async () => {
  assert.equal(new Set(await resultOf(live.records.submit('bob'))).size, 3);
  assert.deepEqual(notes('bob'), [...'122']);
});

test('a failure holds up its sequence, unless it is skipped', async () => {
  const [bad, next] = await live.record.submitMany(['bad', 2].map((n) => ({ account: 'cy', n })));
  await failureOf(bad);
  assert.deepEqual([(await bad.info()).blocksSequence, (await next.info()).behind], [true, bad.id]);
  await bad.cancel();
  const rest = ['bad', 3].map((n) => ({ account: 'cy', n }));
  await resultOf((await live.record.submitMany(rest, { skipFailed: true }))[1]);
  assert.deepEqual(notes('cy'), [...'23']);
});

test('a sequence that is missing by mistake is an error', () => {
  assert.throws(() => live.record.call({}), /sequence: the function must return text/);
  assert.throws(() => live.record.call({ account: '' }), /sequence: is empty/);
  assert.throws(() => new App().task('a', { sequence: 1 }, () => {}), /sequence: takes text/);
});
