import assert from 'node:assert/strict';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { after, test } from 'node:test';

import { call, NotFound, permit, PermitLost, TimedOut } from 'weir-sdk';
import { startCoordinator } from 'weir-sdk/testing';

import { eventually, failureOf, here, newFolder, resultOf, weir } from './helpers.mjs';
import * as tasks from './tasks.mjs';

const { client, startWorker, stop } = await startCoordinator();
after(stop);
await startWorker(here('tasks.mjs'), '--slots', '64');

test('values keep their types and big integers', async () => {
  const order = { id: 2n ** 70n + 1n, lines: [{ count: 2, at: new Date(0) }] };
  assert.deepEqual(await resultOf(tasks.nextOrder.submit(order)), { ...order, id: order.id + 1n });
  assert.deepEqual(
    [...(await resultOf(tasks.reverse.submit(Uint8Array.of(255, 0, 1))))],
    [1, 0, 255],
  );
  const values = [
    undefined,
    null,
    0,
    '',
    'é\n😀',
    { a: [2n ** 53n + 1n, 0.1, 1e20] },
    JSON.parse('{"__proto__":1}'),
  ];
  assert.deepEqual(await Promise.all((await tasks.echo.submitMany(values)).map(resultOf)), values);
});

test('a payload that does not fit is rejected by its field', async () => {
  const handle = await client.submit(
    call('nextOrder', { id: 2n ** 60n, lines: [{ count: 'many', at: 0 }] }),
  );
  assert.match(await failureOf(handle), /^payload: lines\.0\.count: /);
  assert.equal((await handle.info()).attempts, 1);
});

test('resources are loaded once', async () => {
  for (let n = 0; n < 2; n++) assert.equal(await resultOf(tasks.resources.submit()), 1);
});

test('errors become endings', async () => {
  const [rejected, thrown, overloaded, odd] = await tasks.end.submitMany([
    'reject',
    'throw',
    'overload',
    'odd',
  ]);
  assert.equal(await failureOf(rejected), 'no such invoice');
  assert.match(await failureOf(thrown), /^TypeError: .*\n.*tasks\.mjs/);
  assert.deepEqual([(await rejected.info()).attempts, (await thrown.info()).attempts], [1, 2]);
  assert.equal(
    await eventually(async () => (await overloaded.info()).error),
    'the upstream is overloaded',
  );
  assert.match(await failureOf(odd), /half a pair/);
});

test('a crash of the process is one lost attempt', async () => {
  const handle = await tasks.end.submit('crash');
  assert.equal(await resultOf(handle), 'crash');
  assert.equal((await handle.info()).error, "the handlers' process was killed by SIGKILL");
});

test('logs and progress show while it runs, and a cancel ends it', async () => {
  const handle = await tasks.chatty.submit('you');
  assert.deepEqual(await eventually(() => handle.progress()), {
    done: 1,
    total: 4,
    message: 'reading',
  });
  assert.equal(await handle.log(), 'hello you\n');
  await assert.rejects(handle.result({ timeout: 10 }), TimedOut);
  await assert.rejects(handle.result({ signal: AbortSignal.timeout(10) }), {
    name: 'TimeoutError',
  });
  assert.ok(await handle.cancel());
  await assert.rejects(handle.result(), /was cancelled/);
});

test('each job of a batch has its own outcome', async () => {
  const [first, unfit, empty, last] = await tasks.embed.submitMany(['a', {}, '', 'bb']);
  assert.deepEqual(
    [await resultOf(first), await resultOf(last), await failureOf(empty)],
    [1, 2, 'empty'],
  );
  assert.match(await failureOf(unfit), /^payload: /);
  assert.equal(tasks.notes('batches').at(-1), '3');
  const again = await tasks.embed.submit('bb');
  assert.deepEqual([again.outcome, await again.result()], ['cached', 2]);
});

test('steps and waits are not repeated', async () => {
  const handle = await tasks.index.submit('flaky on you');
  assert.deepEqual(await resultOf(handle), [5, 2, 3, 7, 8]);
  assert.deepEqual([tasks.notes('split-flaky on you'), (await handle.info()).attempts], [['x'], 2]);
});

test('a failed child fails its parent once, or is returned', async () => {
  const parent = await tasks.index.submit('one  empty');
  assert.match(await failureOf(parent), /failed: empty$/);
  assert.equal((await parent.info()).attempts, 1);
  assert.deepEqual(await resultOf(tasks.lenient.submit(['abc', ''])), [
    3,
    'failed',
    3,
    'cancelled',
  ]);
});

test('more children and results than one message takes', async () => {
  assert.equal(await resultOf(tasks.wide.submit(2500)), 2_500_000);
});

test('a handler that takes another path fails, and says so', async () => {
  assert.match(
    await failureOf(tasks.fickle.submit('fickle')),
    /asks for other jobs where an earlier run/,
  );
});

test('a step that failed before a wait fails the same way after it', async () => {
  const run = async (kind) => [
    await resultOf(tasks.checkout.submit([kind, kind])),
    tasks.notes(kind).length,
  ];
  assert.deepEqual(await run('own'), [[true, 'card 7 was declined', 'DECLINED'], 1]);
  assert.deepEqual(await run('builtIn'), [[true, 'no', undefined], 1]);
  assert.deepEqual(await run('text'), ['paid', 2]);
  for (const waits of [false, true])
    assert.equal((await resultOf(tasks.uncaught.submit([`uncaught ${waits}`, waits])))[0], 'x');
});

test('a retry from the start runs steps and waits again', async () => {
  const handle = await tasks.index.submit('from  start');
  for (const [fromStart, splits] of [
    [false, 1],
    [true, 2],
  ]) {
    await failureOf(handle);
    assert.match(await failureOf(handle.retry({ fromStart })), /failed: empty$/);
    assert.equal(tasks.notes('split-from  start').length, splits);
  }
});

test('fresh ignores the cache, and a delete empties it', async () => {
  const submit = async (options) => {
    const handle = await tasks.embed.submit('mine', { tenant: 'acme', ...options });
    await handle.result();
    return handle;
  };
  const [first, cached, fresh] = [await submit(), await submit(), await submit({ fresh: true })];
  assert.deepEqual([cached.outcome, fresh.outcome], ['cached', 'created']);
  const { payload, revision } = await first.info({ payload: true });
  assert.deepEqual([payload, revision], ['mine', '1']);
  assert.deepEqual(await first.delete(), { jobs: 1, keys: 0, remains: [] });
  await assert.rejects(first.info(), NotFound);
  const other = await submit({ tenant: 'other' });
  await assert.rejects(client.delete({}), /needs a filter/);
  await assert.rejects(client.delete({ tenant: undefined }), /tenant: is empty/);
  const { jobs, remains } = await client.delete({ tenant: 'acme' }, { purge: true });
  assert.equal(jobs, 1);
  assert.ok(remains.length > 0);
  assert.equal((await submit()).outcome, 'created');
  assert.equal((await other.info()).state, 'succeeded');
});

test('a failure notice says which document failed', async () => {
  const parent = await tasks.report.submit('report.md');
  const failure = JSON.parse(await eventually(() => tasks.notes('notices')[0]));
  assert.deepEqual([failure.type, failure.ending, failure.rootId], ['page', 'rejected', parent.id]);
  assert.match(failure.subject, /page 3/);
  assert.match(failure.rootSubject, /report\.md/);
});

test('steps side by side run once, and keep their results', async () => {
  assert.deepEqual(await resultOf(tasks.sideBySide.submit('sides')), ['A', 'B']);
  assert.deepEqual(tasks.notes('sides'), ['began a', 'began b', 'ended b', 'ended a']);
  assert.deepEqual(await resultOf(tasks.besideAWait.submit('beside')), ['ended', 'resumed']);
});

test('mistakes with steps are named', async () => {
  for (const [how, error] of Object.entries({
    unawaited: /a sleep was never awaited/,
    twice: /the step "same" comes twice/,
    nested: /a sleep can't be inside the step "outer"/,
    large: /the options at 0 are over the limit/,
    plain: /takes task.call/,
    set: /JSON has no Set/,
    call: /give it to job.gather/,
  })) {
    assert.match(await failureOf(tasks.mistaken.submit(how)), error);
  }
});

test('what a job did not use of a rate is given back', async () => {
  for (let n = 0; n < 3; n++) assert.equal(await resultOf(tasks.spend.submit(90)), undefined);
});

test('a permit shares the limit with jobs', async () => {
  const handle = await permit('one', async () => {
    await assert.rejects(
      client.permit({ pools: ['tokens=100'], timeout: 100 }, assert.fail),
      TimedOut,
    );
    const handle = await tasks.noting.submit('held');
    assert.match((await handle.explain())[0], /one/);
    return handle;
  });
  assert.deepEqual(await resultOf(handle), ['next']);
  assert.match(await failureOf(tasks.greedy.submit(undefined, { maxAttempts: 1 })), /^Invalid/);
  assert.deepEqual(await resultOf(tasks.holding.submit('across a wait')), [['next']]);
});

test('a permit that is taken back says so', async () => {
  const work = ({ fence, signal }) => Promise.all([once(signal, 'abort'), weir('release', fence)]);
  await assert.rejects(permit('one', work), PermitLost);
});

test('files run only when their content changes', async () => {
  const folder = newFolder();
  const watch = () => weir('watch', folder, '--type', 'ingestFile', '--once', '--settle', '0s');
  writeFileSync(`${folder}/other`, '1');
  await watch();
  for (const text of ['first', 'first', 'second']) {
    writeFileSync(`${folder}/a.md`, text);
    await watch();
  }
  rmSync(`${folder}/a.md`);
  await watch();
  // The handler runs before its wait and after it.
  assert.deepEqual(
    tasks.notes('files').slice(2),
    ['first', 'first', 'second', 'second', 'deleted'].map((text) => `a.md ${text}`),
  );
});

test('settings and schedules are declared', async () => {
  assert.deepEqual(JSON.parse(await weir('config', 'show')).types.embed, {
    pools: ['gpu'],
    cache_for: '3600s',
    batch: { max: 8, wait: '0.200s' },
  });
  assert.equal((await client.schedules())[0].next[0].getUTCMinutes(), 30);
  assert.equal(await resultOf(client.runSchedule('tick')), true);
});
