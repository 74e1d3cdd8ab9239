// What a process does by itself, whatever the coordinator grants it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';

import { currentLoad, Loaded } from '../dist/loaded.js';

/** The key "slow" loads when `finish` is called. Keys that start with "on-" use the model named after that. */
function rig(capacity) {
  const events = [];
  const slow = {};
  const load = async (key) => {
    events.push(`+${key}`);
    if (key.startsWith('on-')) currentLoad.getStore().use(`m:${key.slice(3)}`);
    if (key === 'slow')
      await new Promise((resolve, reject) => Object.assign(slow, { resolve, reject }));
  };
  const unload = (_, key) => setImmediate().then(() => events.push(`-${key}`));
  const loaded = new Loaded(new Map([['m', { isKeyed: true, load, unload }]]), capacity);
  const start = (text) => {
    const [hold, stop] = [
      loaded.hold(text.split(' ').map((each) => `m:${each}`)),
      new AbortController(),
    ];
    const job = { state: 'waiting', stop: () => stop.abort(), end: () => loaded.release(hold) };
    job.ready = loaded.load(hold, stop.signal).then(
      () => (job.state = 'running'),
      (error) => (job.state = error.cause?.message ?? error.message),
    );
    return job;
  };
  const run = async (...texts) => {
    for (const text of texts) {
      const job = start(text);
      assert.equal(await job.ready, 'running');
      job.end();
    }
    return events.splice(0).join(' ');
  };
  return { start, run, slow };
}

test('what was used least lately goes first, and an adapter before its base', async () => {
  const { run } = rig(3);
  assert.equal(await run('a=1', 'b=1', 'c=1', 'a=1', 'd=1'), '+a +b +c -b +d');
  assert.equal(await run('a=1 on-a=1', 'a=1', 'e=3'), '-c +on-a -d -on-a -a +e');
});

test("with no capacity it holds one job's resources", async () => {
  const { run, start } = rig(0);
  assert.equal(await run('a=9 b=9', 'a=9 c=9'), '+a +b -b +c');
  const [first, within, beside] = ['a=9 c=9', 'a=9', 'a=9 d=9'].map(start);
  await setImmediate();
  assert.deepEqual([first.state, within.state, beside.state], ['running', 'running', 'waiting']);
});

test('a grant that does not fit waits for room, even from a job that was stopped', async () => {
  const { run, start } = rig(10);
  const first = start('a=6');
  await first.ready;
  const second = start('b=6');
  first.stop();
  await setImmediate();
  assert.equal(await run(), '+a');
  first.end();
  await second.ready;
  assert.equal(await run(), '-a +b');
});

test('a resource keeps its size, unless the job can fit in no other way', async () => {
  const { run, start } = rig(10);
  assert.equal(await run('a=8', 'a=2', 'a=2 b=5'), '+a -a +a +b');
  assert.match(await start('c=11').ready, /no room in a capacity of 10/);
});

test('an adapter is refused without its base, even once it is loaded', async () => {
  const { run, start } = rig(10);
  await run('a=1 on-a=1');
  assert.match(await start('on-a=1').ready, /m:on-a needs m:a listed before it/);
});

test('jobs share a load, and the last that is stopped waits for it', async () => {
  const { run, start, slow } = rig(10);
  const [first, second] = ['slow=1', 'slow=1'].map(start);
  first.stop();
  assert.match(await first.ready, /aborted/);
  second.stop();
  await setImmediate();
  assert.equal(second.state, 'waiting');
  const others = ['slow=1', 'slow=1'].map(start);
  assert.match(await second.ready, /aborted/);
  slow.reject(new Error('no such file'));
  for (const { ready } of others) assert.equal(await ready, 'no such file');
  assert.equal(await run(), '+slow');
});

test('a value with no unload step is collected before the next load', async () => {
  let last;
  const load = () => {
    assert.equal(last?.deref(), undefined);
    return (last = new WeakRef({})).deref();
  };
  const loaded = new Loaded(new Map([['m', { isKeyed: true, load }]]));
  for (const resource of ['m:a=1', 'm:b=1']) {
    const hold = loaded.hold([resource]);
    await loaded.load(hold, new AbortController().signal);
    loaded.release(hold);
  }
});
