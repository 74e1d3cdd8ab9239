import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';

import { call } from 'weir-sdk';
import { startCoordinator } from 'weir-sdk/testing';
import { z } from 'zod';

import { Attempt } from '../dist/attempt.js';
import { decode, encode, typeOf } from '../dist/wire.js';
import * as one from './deploys/one.mjs';
import * as two from './deploys/two.mjs';
import { eventually, here, resultOf } from './helpers.mjs';
import { notes } from './tasks.mjs';

async function start(t) {
  const { client, stop } = await startCoordinator();
  const stops = [];
  t.after(() => Promise.all(stops.map((each) => each())).then(stop));
  /** Returns a function that stops it. */
  async function worker(name) {
    const words = [here('../dist/worker/cli.js'), here(`deploys/${name}.mjs`)];
    const child = spawn(process.execPath, words, { stdio: ['ignore', 'inherit', 'pipe'] });
    const exited = once(child, 'exit');
    let said = '';
    child.stderr.on('data', (text) => (said += text));
    stops.push(() => (child.kill(), exited));
    await eventually(() => said.includes('connected to'));
    return stops.at(-1);
  }
  /** Returns once all that is unfinished is so many parents and their gates. */
  const atGates = (parents) =>
    eventually(async () => {
      const types = [];
      for await (const { type } of client.jobs({ unfinished: true })) types.push(type);
      return types.length === 2 * parents && types.filter((x) => x === 'gate').length === parents;
    });
  return { client, worker, atGates };
}

test('a deploy while scaled to zero', async (t) => {
  const { worker, atGates } = await start(t);
  const stopOld = await worker('one');
  const handles = [
    await one.index.submit('a b c'),
    await one.notify.submit('order'),
    await one.survey.submit('two words'),
  ];
  await resultOf(one.count.submit('an old text'));
  await atGates(3);
  await stopOld();
  await Promise.all([worker('two'), worker('shared')]);
  const [index, notify, survey] = await Promise.all(handles.map(resultOf));

  assert.deepEqual(index, ['two:a', 'two:b', 'two:c']);
  assert.deepEqual(notes('a b c'), ['split', 'clean', 'language']);

  assert.deepEqual(notify, ['mail new', 'mail b', 'mail a', 'mail c']);
  // The new code asks a second time for those to "a" and "b".
  assert.deepEqual(
    notes('order').sort(),
    ['a', 'a', 'b', 'b', 'c', 'dropped', 'new'].map((to) => `mail ${to}`),
  );

  assert.deepEqual(survey, { words: 2, letters: 9 });
  assert.deepEqual(notes('two words').sort(), ['count', 'count', 'mail a']);

  const cached = await two.count.submit('an old text');
  assert.equal(cached.outcome, 'cached');
  const fitting = { words: 3, letters: 11 };
  assert.deepEqual(await Promise.all([cached.result(), cached.result()]), [fitting, fitting]);
  assert.deepEqual([cached.outcome, notes('an old text').length], ['created', 2]);
  const never = await two.app.client.submit(call('count', 'an old text', { result: z.string() }));
  await assert.rejects(never.result(), /the result of job/);
  assert.equal(notes('an old text').length, 3);
});

test("a job's waits on one type end with one revision, though it asks for none", async (t) => {
  const { worker, atGates } = await start(t);
  const stopOld = await worker('one');
  const handle = await one.byName.submit('by name');
  await atGates(1);
  await stopOld();
  await Promise.all([worker('two'), worker('shared')]);
  assert.deepEqual(await resultOf(handle), ['two:first', 'two:first', 'two:last']);
});

test("a step runs again only if it followed another revision's results", async (t) => {
  const { worker, atGates } = await start(t);
  const stopOld = await worker('one');
  const handles = { x: await one.around.submit('x'), y: await one.aroundByName.submit('y') };
  await atGates(2);
  await stopOld();
  await Promise.all([worker('two'), worker('shared')]);
  for (const [name, handle] of Object.entries(handles)) {
    assert.deepEqual(await resultOf(handle), [`two:${name}`, `Error: two:${name}`, 'two:last']);
    assert.deepEqual(notes(name), ['before', 'after', 'after']);
  }
});

test('a cached result that goes as the wait begins is computed again', async (t) => {
  const { client, worker } = await start(t);
  await worker('one');
  await resultOf(client.submit(call('same', 7)));
  assert.deepEqual(await resultOf(one.racing.submit()), [...Array(1001).keys()]);
  assert.equal(await client.count({ type: 'same' }), 1001);
});

test('a rolling deploy, and its rollback', async (t) => {
  const { client, worker, atGates } = await start(t);
  const texts = (name) => Array.from({ length: 8 }, (_, n) => `${name}${n} x${n} y z`);
  const modelsOf = async (handle) =>
    [...new Set((await resultOf(handle)).map((each) => each.slice(0, 3)))].join();
  const stopOld = await worker('one');
  const before = await one.index.submitMany(texts('before'));
  await atGates(8);
  const stopNew = await worker('two');
  const during = [
    ...(await one.index.submitMany(texts('old'))),
    ...(await two.index.submitMany(texts('new'))),
  ];
  const stopGate = await worker('shared');
  const models = await Promise.all([...before, ...during].map(modelsOf));
  for (const each of models) assert.match(each, /^(one|two)$/);
  for (const [each, model] of [
    [one.embed.call('y'), 'one:y'],
    [two.embed.call('y'), 'two:y'],
    [call('embed', 'w'), 'two:w'],
  ])
    assert.equal(await resultOf(client.submit(each)), model);
  await Promise.all([stopGate(), stopOld()]);

  const waiting = await two.index.submitMany(texts('back'));
  await atGates(8);
  await worker('one');
  await stopNew();
  await worker('shared');
  assert.deepEqual(await Promise.all(waiting.map(modelsOf)), Array(8).fill('one'));
  for (const text of ['before', 'old', 'new', 'back'].flatMap(texts))
    assert.deepEqual(notes(text), [...new Set(notes(text))]);
});

test('a journal that lacks its last wait’s number resumes', async () => {
  const checkpoint = Buffer.from(
    JSON.stringify({
      steps: {
        'the step "split"#1': { what: 'the step "split"', value: '["a"]' },
        'a gather of 1159004ef4dbdbd97fcc46865f81fac92#1': { what: 'a gather of 1', wait: 1 },
        'a gather of 10f2702c3552777d64cd4494bac9598fc#1': { what: 'a gather of 1' },
      },
      lastWait: 'a gather of 10f2702c3552777d64cd4494bac9598fc#1',
    }),
  );
  const handler = async (_, job) => [
    await job.step('split', assert.fail),
    await job.gather([call('embed', 'a')]),
    await job.gather([call('embed', 'b')]),
  ];
  const outcomes = (_, wait) => ({
    page: [{ state: 'SUCCEEDED', result: Buffer.from(`${wait}`), revision: '' }],
  });
  const type = typeOf('Grant');
  const grant = decode(type, encode(type, { job: {}, checkpoint, waits: 2 }));
  const { result } = await new Attempt({ handler, settings: {} }, grant, {
    outcomes,
    source: 'new',
  }).run();
  assert.deepEqual(JSON.parse(result), [['a'], [1], [2]]);
});
