import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';

import { App, call } from 'weir-sdk';
import { run } from 'weir-sdk/testing';

import * as gpu from './gpu.mjs';
import { execute, here, newFolder } from './helpers.mjs';
import * as tasks from './tasks.mjs';

test('run replays as a worker would', async () => {
  assert.deepEqual(await run(tasks.index, 'on you'), [2, 3, 7, 8]);
  assert.deepEqual(tasks.notes('split-on you'), ['x']);
  assert.equal(await run(tasks.wide, 1500), 1_500_000);
  const path = `${newFolder()}/a.md`;
  writeFileSync(path, 'four');
  assert.deepEqual(await run(tasks.ingestFile, { path, name: 'a.md', deleted: false }), [4]);
  await assert.rejects(run(tasks.end, 'throw'), TypeError);
  await assert.rejects(run(tasks.fickle, 'fickle'), /an earlier run/);
});

test('run makes batches', async () => {
  const before = tasks.notes('batches').length;
  assert.equal((await run(tasks.index, 'a b c d e f g h i jj'))[9], 2);
  assert.deepEqual(tasks.notes('batches').slice(before), ['8', '2']);
  await assert.rejects(run(tasks.index, 'a  b'), /failed: empty/);
});

test('run loads and unloads resources', async () => {
  assert.deepEqual(await run(gpu.both), ['base+a', 'whisper']);
  assert.equal(await run(gpu.transcribe), 'whisper');
  assert.deepEqual(tasks.notes('gpu'), [
    'load base',
    'load base+a',
    'unload base+a',
    'unload base',
    'load whisper',
  ]);
  await assert.rejects(run(gpu.forgetful), /add it to the `resources` of the task forgetful/);
  await assert.rejects(run(gpu.use, 'throws'), /^Error: no such file/);

  const parent = new App().task('parent', (_, job) =>
    job.gather([
      call('chat', 'by name'),
      ...[40, 41, 90].map((words) => gpu.embed.call(words, { tenant: `t${words}` })),
    ]),
  );
  assert.equal((await run(parent, undefined, { apps: [gpu.app] }))[0], 'base+by name');
  assert.deepEqual(tasks.notes('embed'), ['t40,t41', 't90']);
});

test('a mistake fails where it is made', () => {
  const task = (options) => () => new App().task('a', options, () => {});
  assert.throws(task({ cache: '1h' }), /no option "cache"/);
  assert.throws(task({ timeout: '5 minutes' }), /timeout: "5 minutes" is not a duration/);
  assert.throws(task({ pools: 'gpu' }), /pools: takes an array/);
  assert.throws(task({ poolKeys: { host: 'url' } }), /poolKeys: host: takes an object with one of/);
  assert.throws(() => task({ pools: () => 'gpu' })().call(1), /must return an array/);
  assert.throws(task({ onDuplicate: 'skip' }), /one of join, replace, allow/);
  assert.throws(task({ revision: 2 }), /revision: takes text/);
  assert.throws(task({ revision: 'é'.repeat(65) }), /at most 128 bytes/);
  assert.throws(task({ batch: 8 }), /batchTask/);
  assert.throws(task({ resources: 'a=1' }), /resources: takes an array/);
  const lora = new App().keyedResource('lora', { size: 1, load() {} });
  assert.throws(task({ resources: [lora] }), /such as \[base, lora.of/);
  assert.throws(() => lora.of(undefined), /its key must be text/);
  assert.throws(() => lora('a'), /only a task that lists it/);
  assert.throws(
    () => new App().resource('a', { size: 0.5, load() {} }),
    /size: takes a whole number/,
  );
  assert.throws(
    () => new App().resource('a', { size: 1, load() {}, close() {} }),
    /no option "close"/,
  );
  assert.throws(() => new App().resource('a', { size: 1 }), /load: takes a function/);
  assert.throws(() => tasks.app.task('echo', () => {}), /already has a task/);
  assert.throws(() => new App().pool('gpu', {}), /needs a limit or a rate/);
  assert.throws(() => tasks.echo.call(1, { priority: 1.5 }), /priority: takes a whole number/);
  assert.throws(() => tasks.echo.call(1, { key: '\ud800' }), /key: takes text/);
});

test('an app that cannot start ends the worker', async () => {
  const path = `${newFolder()}/broken.cjs`;
  const app = `const app = (exports.app = new (require(${JSON.stringify(here('../dist'))}).App)());`;
  for (const [source, message] of [
    ['', /exports no App named "app"/],
    [app, /has no tasks/],
    [
      `${app} app.task('a', () => {}); app.resource(() => Promise.reject(new Error('no GPU')));`,
      /no GPU/,
    ],
  ]) {
    writeFileSync(path, source);
    await assert.rejects(execute(process.execPath, [here('../dist/worker/cli.js'), path]), {
      code: 1,
      stderr: message,
    });
  }
});
