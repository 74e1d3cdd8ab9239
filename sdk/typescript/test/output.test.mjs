import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { getEventListeners, once } from 'node:events';
import { createInterface } from 'node:readline';
import { after, test } from 'node:test';

import { JobFailed, NotFound, Restart } from 'weir-sdk';
import { run } from 'weir-sdk/testing';

import {
  eventually,
  execute,
  failureOf,
  here,
  newFolder,
  resultOf,
  WEIR,
  weir,
} from './helpers.mjs';
import * as live from './live.mjs';
import { note, notes } from './tasks.mjs';

const data = newFolder();
const children = [];
after(async () => {
  for (const child of children.reverse()) if (child.kill()) await once(child, 'exit');
});

async function start(command, words, ready) {
  const child = spawn(command, words, { stdio: ['ignore', 'inherit', 'pipe'] });
  children.push(child);
  for await (const line of createInterface(child.stderr)) {
    if (ready.test(line)) return { child, line };
  }
}

async function startCoordinator(address) {
  const words = ['coordinator', '--data', data, '--listen', address, '--http', '127.0.0.1:0'];
  const { child, line } = await start(WEIR, words, /is ready/);
  process.env.WEIR_ADDRESS = /address=(\S+)/.exec(line)[1];
  child.stderr.resume();
  return child;
}

const coordinator = await startCoordinator('127.0.0.1:0');
const words = [here('../dist/worker/cli.js'), here('live.mjs'), '--drain', '0s', '--slots', '8'];
(await start(process.execPath, words, /connected to/)).child.stderr.resume();

async function all(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

const outputOf = async (handle) => all((await handle).stream());
const readers = async () => Number(JSON.parse(await weir('stats', '--json')).output_readers ?? 0);
const upTo = (length) => Array.from({ length }, (_, n) => n);

test('chunks keep their types, and a cursor goes on after one', async () => {
  const chunks = ['é', '', '1', 1, null, { id: 2n ** 70n }, Buffer.from('1'), Buffer.alloc(0)];
  const handle = await live.say.submit(chunks);
  const stream = handle.stream();
  for await (const chunk of stream) if (chunk === 1) break;
  assert.deepEqual(await all(handle.stream({ cursor: stream.cursor })), chunks.slice(4));
  assert.deepEqual(await all(stream), chunks.slice(4));
  assert.deepEqual(await outputOf(handle), chunks);
  const events = await (await fetch(await handle.streamUrl({ validFor: '1m' }))).text();
  assert.match(events, /^data: "é"$/m);
  await assert.rejects(outputOf(live.say.handle(999_999)), NotFound);
});

test('a surrogate pair may be split between chunks', async () => {
  assert.deepEqual(await outputOf(live.halves.submit()), ['a', '😀b', '😀']);
});

test('a chunk leaves though its handler blocks the event loop', async () => {
  for await (const chunk of (await live.blocking.submit('unblock')).stream())
    if (chunk === 'blocked') note('unblock');
});

test('a retry restarts its readers, and a failure ends them', async () => {
  const seen = [];
  const reading = async () => {
    for await (const chunk of (await live.flaky.submit('fail')).stream()) {
      seen.push(chunk instanceof Restart ? 'restart' : chunk);
      if (chunk === 'attempt 1') note('fail');
    }
  };
  await assert.rejects(reading, { name: 'JobFailed', state: 'failed', error: 'for good' });
  assert.deepEqual(seen, ['kept', 'attempt 1', 'restart', 'kept', 'attempt 2']);
});

test('output has bounds, and a batch has none', async () => {
  await assert.rejects(run(live.flood, { count: 64, size: 2 ** 20 }), /limit of 67108864 bytes/);
  const tooLarge = live.flood.submit({ count: 1, size: 2 ** 20 + 1 });
  assert.match(await failureOf(tooLarge), /1048577 bytes is over a chunk's limit of 1048576/);
  assert.match(await failureOf(live.batched.submit()), /a batch task can't emit/);
});

test('a reader that falls behind misses nothing', async () => {
  const handle = await live.flood.submit({ count: 1000, size: 10_000 });
  const numbers = [];
  for await (const chunk of handle.stream())
    if (numbers.push(Number(chunk)) === 1) await eventually(async () => (await readers()) === 0);
  assert.deepEqual(numbers, upTo(1000));
});

test('readers that leave hold nothing open, and the rest hear of a cancel', async () => {
  const handle = await live.stubborn.submit('stubborn');
  const abort = new AbortController();
  const aborted = assert.rejects(all(handle.stream({ signal: abort.signal })), /aborted/);
  const iterators = upTo(1000).map(() => handle.stream()[Symbol.asyncIterator]());
  for (const { value } of await Promise.all(iterators.map((each) => each.next())))
    assert.equal(value, 'begun');
  const [stays, ...ends] = iterators.map((each) => each.next());
  for (const each of iterators.slice(1)) each.return();
  abort.abort();
  await Promise.all([aborted, ...ends]);
  assert.deepEqual(getEventListeners(abort.signal, 'abort'), []);
  // This one neither reads on nor closes its iterator.
  const script = `new (require(${JSON.stringify(here('../dist'))}).Client)()
    .handle(${handle.id}).stream()[Symbol.asyncIterator]().next().then((x) => console.log(x.value))`;
  assert.equal((await execute(process.execPath, ['-e', script])).stdout, 'begun\n');
  await eventually(async () => (await readers()) === 1);

  await Promise.all([assert.rejects(stays, JobFailed), handle.cancel()]);
  await eventually(() => notes('stubborn')[0] === 'AbortError');
});

test('the coordinator is killed in mid-stream', async () => {
  const handle = await live.counting.submit('enough');
  const numbers = [];
  for await (const chunk of handle.stream()) {
    numbers.push(chunk);
    if (chunk !== 75) continue;
    coordinator.kill('SIGKILL');
    await once(coordinator, 'exit');
    void startCoordinator(process.env.WEIR_ADDRESS).then(() => note('enough'));
  }
  assert.deepEqual(numbers, upTo(await resultOf(handle)));
  assert.deepEqual(await outputOf(handle), numbers);
  assert.equal((await handle.info()).attempts, 1);
});
