import assert from 'node:assert/strict';
import { test } from 'node:test';

import { startCoordinator } from 'weir-sdk/testing';

import { here, resultOf } from './helpers.mjs';
import * as tasks from './tasks.mjs';
import './traced.mjs';

test('spans are linked through children', async (t) => {
  const coordinator = await startCoordinator();
  t.after(coordinator.stop);
  await coordinator.startWorker(here('tasks.mjs'), '--import', here('traced.mjs'));
  assert.equal(await resultOf(tasks.wide.submit(1)), 1000);
  const spans = tasks.notes('spans').map((line) => JSON.parse(line));
  const names = new Map(spans.map(([name, id]) => [id, name]));
  assert.deepEqual(
    new Set(spans.map(([name, , parent]) => `${name} < ${names.get(parent)}`)),
    new Set([
      'submit wide < undefined',
      'queue wide < submit wide',
      'run wide < submit wide',
      'queue echo < run wide',
      'run echo < run wide',
    ]),
  );
});
