import assert from 'node:assert/strict';
import { constants } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { open, truncate } from 'node:fs/promises';
import { after, test } from 'node:test';

import { bytes, call } from 'weir-sdk';
import { run, startCoordinator } from 'weir-sdk/testing';

import { failureOf, here, newFolder, resultOf, weir } from './helpers.mjs';
import * as large from './large.mjs';
import { notes } from './tasks.mjs';

const { MIB } = large;
const { client, startWorker, stop } = await startCoordinator('max_value: 8MiB');
after(stop);
await startWorker(here('large.mjs'));

const stored = async () => Number(JSON.parse(await weir('stats', '--json')).blobs?.bytes ?? 0);

test('a step is uploaded once, however many follow it', async () => {
  const sizes = [3 * MIB, ...Array(12).fill(300_000), 2 * MIB, 10];
  const handle = await large.stepping.submit({ name: 'steps', sizes });
  assert.deepEqual(await resultOf(handle), [6 * MIB, ...sizes.entries()]);
  assert.equal(notes('steps').length, sizes.length);
  const once = sizes.reduce((sum, size) => sum + size) + 9 * MIB; // With the child's values.
  assert.ok(Math.abs((await stored()) - once) < MIB);
});

test('a checkpoint that is itself too large', async () => {
  const sizes = [2 * MIB, 10, 10, 2 * MIB];
  const payload = { name: 'names', sizes, prefix: 200_000 };
  assert.deepEqual(await resultOf(large.stepping.submit(payload)), [4 * MIB, ...sizes.entries()]);
  assert.equal(notes('names').length, sizes.length);
  assert.deepEqual(await run(large.twice, 'x'.repeat(MIB)), 'x'.repeat(2 * MIB));
});

test('payloads and results, on each side of 1 MiB', async () => {
  for (const size of [MIB, MIB + 1, 5 * MIB]) {
    const data = randomBytes(size);
    const handle = await large.reverse.submit(data);
    assert.ok(data.equals((await handle.info({ payload: true })).payload));
    assert.ok(data.reverse().equals(await resultOf(handle)));
  }
  const text = 'é😀'.repeat(400_000);
  for (const outcome of ['created', 'cached']) {
    const handle = await large.twice.submit(text);
    assert.deepEqual([handle.outcome, (await handle.result()) === text + text], [outcome, true]);
  }
});

test('open files', async () => {
  const path = `${newFolder()}/file`;
  const read = (file) => file.readFile().finally(() => file.close());
  const tagged = `{"$weir":"bytes","base64":"${'AAAA'.repeat(MIB)}"}`;
  for (const data of ['', '[1]', tagged, randomBytes(3 * MIB + 1)].map((x) => Buffer.from(x))) {
    writeFileSync(path, data);
    const file = await open(path);
    assert.ok(data.equals(await read(await resultOf(large.passingOn.submit(file)))));
    assert.ok(data.equals(await read(await run(large.passingOn, file))));
    assert.ok(
      data.equals(await resultOf(client.submit(call('sameFile', file, { result: bytes })))),
    );
    await file.close();
    assert.throws(() => large.sameFile.call(file), /payload: must be a regular file that is open/);
  }
  const file = await open(path);
  const made = large.sameFile.call(file);
  await truncate(path, 2 * MIB);
  await assert.rejects(client.submit(made), /was cut short/);
  await file.close();
});

test('a batch, even one whose results are too large together', async () => {
  const asks = [
    { size: 2 * MIB },
    { size: 1, padding: '.'.repeat(2 * MIB) },
    ...Array(34).fill({ size: MIB - 2 }),
  ];
  const results = await Promise.all((await large.fill.submitMany(asks)).map(resultOf));
  assert.deepEqual(
    results.map((each) => each.length),
    [2 * MIB, 2 * MIB + 1, ...Array(34).fill(MIB - 2)],
  );
});

test("a file's steps", async () => {
  const folder = newFolder();
  writeFileSync(`${folder}/a.txt`, 'x'.repeat(3 * MIB));
  await weir('watch', folder, '--type', 'ingest', '--once', '--settle', '0s');
  assert.deepEqual(notes('ingest'), ['read', `${3 * MIB}`]);
});

test('pool keys are taken from a large payload', async () => {
  const payload = {
    url: new URL('https://Example.com:443/a'),
    org: { id: 'a=b' },
    text: 'x'.repeat(MIB),
  };
  assert.deepEqual(large.keyed.call(payload).spec.pools, ['host:example.com', 'customer:a=b=1']);
  assert.equal(await resultOf(large.keyed.submit(payload)), MIB);
  await assert.rejects(client.submit(call('keyed', payload)), /^Invalid: pools: .*POOL:KEY/);
});

test('a value over max_value is refused, or rejects its job', async () => {
  await assert.rejects(
    large.reverse.submit(Buffer.alloc(60 * MIB)),
    /^Invalid: payload: .*8388608.*max_value/,
  );
  for (const [handle, error] of [
    [await large.twice.submit('x'.repeat(5 * MIB)), /^result: .*max_value/],
    [await large.stepping.submit({ name: 'over', sizes: [9 * MIB] }), /^the step "0": .*max_value/],
  ]) {
    assert.match(await failureOf(handle), error);
    assert.equal((await handle.info()).attempts, 1);
  }
});

test('JSON that is too long for a string says so', () => {
  const data = Buffer.allocUnsafe(Math.ceil(constants.MAX_STRING_LENGTH * 0.76));
  assert.throws(
    () => call('any', { data }),
    /payload: as JSON it is over the \d+ characters.*`bytes`/,
  );
});
