import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { call, Client, TimedOut } from 'weir-sdk';
import { startCoordinator } from 'weir-sdk/testing';

import { Connection } from '../dist/connection.js';
import * as gpu from './gpu.mjs';
import { eventually, failureOf, here, resultOf } from './helpers.mjs';
import { note, notes } from './tasks.mjs';

const GRACE = 1000;

const { client, startWorker, stop } = await startCoordinator();
after(stop);
await startWorker(here('gpu.mjs'), '--capacity', `${gpu.CAPACITY}`, '--grace', `${GRACE}ms`);

async function startBystander(name) {
  const handle = await gpu.bystander.submit(name);
  await eventually(() => notes(name)[0]);
  return handle;
}

test('models and adapters take turns, and never overfill the GPU', async () => {
  const orgs = Array.from({ length: 60 }, (_, n) => (n % 3 ? `org${(n * 7) % 11}` : ''));
  const calls = orgs.map((org) => (org ? gpu.chat.call(org) : gpu.transcribe.call()));
  assert.deepEqual(
    await Promise.all((await client.submitMany(calls)).map(resultOf)),
    orgs.map((org) => (org ? `base+${org}` : 'whisper')),
  );
  assert.deepEqual(notes('overfilled'), []);
});

test('a job that lacks its resources is handed back at no cost', async () => {
  for (const [org, resources] of [['b'], ['c', ['lora:c=1']]]) {
    const handle = await client.submit(call('chat', org, { resources }));
    assert.equal(await resultOf(handle), `base+${org}`);
  }
});

test('a job by name shares the cache, unless it names resources', async () => {
  const first = await resultOf(client.submit(call('cached', 1)));
  assert.equal(await resultOf(gpu.cached.submit(1)), first);
  assert.notEqual(await resultOf(gpu.cached.submit(1, { resources: ['extra=1'] })), first);
});

test('a job that understates a size never overfills the GPU', async () => {
  const waits = await client.submit(call('transcribe', 1, { resources: ['base=1'] }));
  await eventually(async () => /base=7, 13 in all/.test(await waits.explain()));
  await waits.cancel();
  // Here the task's list hides the size until the job has been handed back.
  assert.match(await failureOf(client.submit(call('understate'))), /13, over --capacity 10/);
  assert.deepEqual(notes('overfilled'), []);
});

test('a resource that the task does not list is an error, even while it is loaded', async () => {
  await resultOf(gpu.transcribe.submit());
  assert.match(
    await failureOf(gpu.forgetful.submit()),
    /whisper .* `resources` of the task forgetful/,
  );
});

test('a load that throws or hangs fails its job', async () => {
  assert.match(await failureOf(gpu.use.submit('throws')), /no such file/);
  const before = await resultOf(gpu.use.submit('works'));
  // On a slow machine, its time may run out before the load begins.
  while (notes('hangs').length === 0)
    assert.match(await failureOf(gpu.impatient.submit('hangs')), /odd:hangs/);
  assert.notEqual(await resultOf(gpu.use.submit('works')), before);
});

test('a crash in a load costs other jobs nothing', async () => {
  const bystander = await startBystander('beside a crash');
  assert.match(await failureOf(gpu.use.submit('crashes')), /SIGKILL/);
  await resultOf(bystander);
});

test('a load that blocks outlasts its timeout, and the grace of a job that is stopped', async () => {
  const bystander = await startBystander('beside a block');
  const handle = await gpu.use.submit('blocks', { timeout: GRACE });
  await eventually(() => notes('blocks')[0]);
  await bystander.cancel();
  await sleep(1.3 * GRACE);
  note('unblock');
  assert.equal(await resultOf(handle), Number(notes('beside a block')[0]));
});

test('a program that a loader has started outlives a job that is stopped', async () => {
  const first = await gpu.linger.submit('spawns');
  const pid = Number(await eventually(() => notes('linger')[0]));
  await first.cancel();
  // It fits only once the first has been acknowledged.
  assert.equal(await resultOf(gpu.use.submit('works')), pid);
  assert.deepEqual(notes('helper'), ['true']);
});

for (const how of ['unload throws', 'unload hangs', 'unload blocks']) {
  test(`if an ${how}, the next load is in a new process`, async () => {
    const before = await resultOf(gpu.use.submit(how));
    assert.notEqual(await resultOf(gpu.use.submit('works')), before);
  });
}

test('a batch keeps to its weight, knows its tenants, and pays what it used', async () => {
  const embed = (...jobs) =>
    client.submitMany(jobs.map(([tenant, words]) => gpu.embed.call(words, { tenant })));
  const [unfit, ...handles] = await embed(['x', 13], ['a', 40], ['b', 41], ['c', 90]);
  assert.deepEqual(await Promise.all(handles.map(resultOf)), ['a 40', 'b 41', 'c 90']);
  assert.match(await failureOf(unfit), /^payload: /);
  assert.deepEqual(
    notes('embed')
      .map((each) => each.split(',').sort().join())
      .sort(),
    ['a,b', 'c'],
  );
  assert.equal(await handles[0].log(), '');
  assert.equal(await resultOf(gpu.embed.submit(990, { tenant: 'a' })), 'a 990');

  const [guilty, innocent] = await embed(['a', 7], ['b', 8]);
  assert.match(await failureOf(guilty), /private to a\n/);
  assert.deepEqual([await resultOf(innocent), (await innocent.info()).error], ['b 8', '']);
});

test('one key of a pool is set and reset', async () => {
  const hold = (tenant, work, timeout) => client.permit({ pools: ['plan'], tenant, timeout }, work);
  const two = (tenant, timeout) => {
    let onHeld;
    // Not from inside the first, which would be refused as a deadlock.
    const second = new Promise((resolve) => (onHeld = resolve)).then(() =>
      hold(tenant, () => {}, timeout),
    );
    return hold(tenant, () => onHeld() ?? second);
  };
  await client.setPool('plan', { key: 'acme', limit: 2 });
  await two('acme');
  await assert.rejects(two('other', 100), TimedOut);
  await client.resetPool('plan', { key: 'acme' });
  await assert.rejects(two('acme', 100), TimedOut);
  await assert.rejects(client.setPool('plan', { key: undefined, limit: 2 }), /key: is empty/);
});

test('a coordinator without the feature is refused', async (t) => {
  const { once } = Connection.prototype;
  t.mock.method(Connection.prototype, 'once', function (method, ...rest) {
    return method === 'Jobs/GetFeatures'
      ? { features: ['APPS'] }
      : once.call(this, method, ...rest);
  });
  for (const use of [
    (client) => client.submit(gpu.transcribe.call()),
    (client) => client.submit(call('other', 1, { resources: ['whisper=6'] })),
    (client) => client.setPool('plan', { key: 'acme', limit: 2 }),
  ]) {
    await assert.rejects(use(new Client()), /too old/);
  }
});

test('a worker that shuts down unloads everything, adapters first', async () => {
  await resultOf(gpu.chat.submit('last'));
  await stop();
  assert.deepEqual(notes('gpu').slice(-3), ['unload base+last', 'unload base', 'unload driver']);
  assert.deepEqual(notes('overfilled'), []);
});
