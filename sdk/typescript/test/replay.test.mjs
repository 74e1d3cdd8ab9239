// What a handler emits through waits, retries and deploys, against a model of what the coordinator keeps.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';

import { call } from 'weir-sdk';

import { Attempt } from '../dist/attempt.js';
import { decode, encode, typeOf } from '../dist/wire.js';

const GRANT = typeOf('Grant');

/** Runs a job to its end, and returns its output. Each run takes the next handler, or else the last. */
async function outputOf(...handlers) {
  let [output, checkpoint, waits] = [[], undefined, 0];
  for (let attempt = 1, run = 0; ; run++) {
    assert.ok(run < 10);
    const handler = handlers[run] ?? handlers.at(-1);
    const before = output.length;
    let [kept, stored] = [0, 0];
    const host = {
      source: String(handlers.indexOf(handler)),
      emit: (_, { data }) => output.push(data.toString()),
      flushOutput: async () => (stored = output.length - before),
      async save(_, request) {
        assert.ok(request.keepOutput >= kept && request.keepOutput <= stored);
        ({ checkpoint, keepOutput: kept } = request);
        await setImmediate();
      },
      // Earlier waits take longer to read, as the grant has only the last.
      async outcomes(_, wait) {
        for (let n = wait; n < waits; n++) await setImmediate();
        return { page: [{ state: 'SUCCEEDED', result: Buffer.alloc(2000), revision: '' }] };
      },
    };
    const grant = decode(GRANT, encode(GRANT, { job: {}, attempt, checkpoint, waits }));
    const task = { handler: (_, job) => handler(job), settings: {} };
    const ack = await new Attempt(task, grant, host).run();
    if (ack.ending === 'SUCCEEDED') return output.join(' ');
    assert.notEqual(ack.ending, 'REJECTED', ack.error);
    if (ack.wait) [checkpoint, waits] = [ack.wait.checkpoint, waits + 1];
    else [output, attempt] = [output.slice(0, before + kept), attempt + 1];
  }
}

function failOnce(job) {
  if (job.attempt === 1) throw new Error('once');
}

/** A handler from words: "step:a" emits in a step, "wait:a" and "child:a" wait, and others are emitted. */
const handlerOf = (text) => async (job) => {
  for (const word of text.split(' ')) {
    const [verb, name] = word.split(':');
    if (verb === 'step') await job.step(name, () => job.emit(name));
    else if (verb === 'wait') await job.waitForSignal(name);
    else if (verb === 'child') await job.gather([call(name)]);
    else if (verb === 'fail') failOnce(job);
    else job.emit(word);
  }
};

for (const [story, texts, expected] of [
  ['waits', ['a wait:x b step:c d wait:x e child:y f'], 'a b c d e f'],
  ['a retry', ['a wait:x b step:c d fail e'], 'a b c d e'],
  ['a retry before anything is kept', ['a b fail c'], 'a b c'],
  ['a deploy that adds a chunk', ['a wait:x b', 'new a wait:x b'], 'a b'],
  ['a deploy that removes a chunk', ['a b wait:x c', 'a wait:x c'], 'a b c'],
  ['a deploy that adds a step', ['a b wait:x c', 'a step:new b wait:x c'], 'a b new c'],
  ['a deploy that adds a wait', ['a b wait:x c', 'a wait:new b wait:x c'], 'a b c'],
  [
    'a deploy that adds a chunk and a step',
    ['a wait:x b wait:y c', 'a wait:x b wait:y c', 'new a wait:x b step:s wait:y c'],
    'a b s c',
  ],
  ['a deploy that adds the first chunk', ['wait:x b', 'new wait:x b'], 'b'],
  ['a deploy that renames the wait', ['a wait:x b', 'a wait:y b wait:z c'], 'a b c'],
  ['a deploy that removes the wait', ['a wait:x b', 'a b wait:y c'], 'a b c'],
  ['a deploy that has a step in place of the wait', ['a wait:x b', 'a step:c d'], 'a c d'],
  ['a deploy that removes all waits and steps', ['a wait:x b', 'a b'], 'a b'],
  ['a deploy that changes a child', ['a child:x b', 'a child:y b'], 'a b'],
  ['a deploy that moves the wait', ['a wait:x b wait:y c', 'a wait:y b wait:x c'], 'a b c'],
]) {
  test(`no chunk is lost or repeated by ${story}`, async () => {
    assert.equal(await outputOf(...texts.map(handlerOf)), expected);
  });
}

test('a replay is silent even if it would say something else', async () => {
  let runs = 0;
  const output = await outputOf(async (job) => {
    for (let n = ++runs; n > 0; n--) job.emit(`run${runs}`);
    await job.sleep(1);
    job.emit('end');
  });
  assert.equal(output, 'run1 end');
});

test('a step that is saved beside one that fails keeps its chunks, and runs once', async () => {
  let runs = 0;
  const output = await outputOf(async (job) => {
    const quick = job.step('quick', async () => (await setImmediate(), job.emit(`quick${++runs}`)));
    await job.step('slow', async () => {
      job.emit('slow1');
      await quick;
      failOnce(job);
      job.emit('slow2');
    });
    if (job.attempt === 2) throw new Error('twice');
    await job.sleep(1);
  });
  assert.equal(output, 'slow1 quick1 slow2');
});

test("a failed step's chunks are not repeated when it runs again", async () => {
  const output = await outputOf(async (job) => {
    await job.step('flaky', () => (job.emit('a'), Promise.reject('no Error'))).catch(() => {});
    await job.step('next', () => job.emit('b'));
    failOnce(job);
    await job.sleep(1);
    job.emit('c');
  });
  assert.equal(output, 'a b c');
});

for (const texts of [
  ['wait:x a wait:y b', 'c wait:z d wait:w e'],
  ['a fail b', 'c wait:x d'],
  ['fail a', 'step:b c'],
  ['wait:x step:a wait:y', 'fail b'],
  ['wait:x', 'step:a', 'b wait:y c'],
  ['a step:b c wait:x d', 'e step:f g fail h', 'i child:y j step:k l'],
]) {
  test(`the branches ${texts} each emit once`, async () => {
    const output = await outputOf((job) => Promise.all(texts.map((text) => handlerOf(text)(job))));
    const expected = texts.join(' ').match(/\b[a-l]\b/g);
    assert.deepEqual(output.split(' ').sort(), expected.sort());
  });
}

test('chunks from outside steps are not kept in mid-stream by a step beside them', async () => {
  const output = await outputOf(async (job) => {
    const step = job.step('beside', () => setImmediate());
    await null;
    job.emit('a');
    await step;
    job.emit('b');
    failOnce(job);
  });
  assert.equal(output, 'a b');
});

test("a callback that has lost its step's context counts as that step's", async () => {
  const socket = new EventEmitter();
  const timer = setInterval(() => socket.emit('data', 'a'), 1);
  const output = await outputOf(async (job) => {
    await job.step('read', () => once(socket.once('data', job.emit.bind(job)), 'data'));
    failOnce(job);
  });
  clearInterval(timer);
  assert.equal(output, 'a');
});
