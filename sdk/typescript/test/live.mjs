// Tasks that wait for signals, emit, and run in sequences.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

import { App, bytes, InvalidSignal, Reject, SignalTimeout } from 'weir-sdk';
import { z } from 'zod';

import { note } from './tasks.mjs';

export const app = new App();
const often = { onDuplicate: 'allow', backoff: { initial: 1 } };

/** A test opens it with `note(name)`. */
const isOpen = (gate) => existsSync(`${process.env.NOTES}/${gate}`);
async function until(gate) {
  while (!isOpen(gate)) await sleep(5);
}

export const collect = app.task('collect', async (count, job) => {
  const values = [];
  while (values.length < count) values.push(await job.waitForSignal('item'));
  return values;
});

export const approve = app.task('approve', async (_, job) => {
  const seen = [];
  for (let timeout = 1; ; timeout = undefined) {
    try {
      return [...seen, await job.waitForSignal('ok', { value: z.boolean(), timeout })];
    } catch (error) {
      if (!(error instanceof SignalTimeout || error instanceof InvalidSignal)) throw error;
      seen.push(await job.step(`${seen.length}`, () => `${error.name} ${error.data ?? ''}`));
      job.emit('again');
    }
  }
});

export const picky = app.task('picky', often, async (gate, job) => {
  await job.step('ask', () => job.emit('ask'));
  const value = await job.waitForSignal('ok', { value: isOpen(gate) ? z.string() : z.boolean() });
  job.emit(value);
});

export const impatient = app.task('impatient', (_, job) => job.waitForSignal('a', { timeout: 1 }));

export const racing = app.task('racing', (_, job) =>
  Promise.race([job.sleep('1h'), job.waitForSignal('a')]),
);

const echo = app.task('echo', (value) => value);

export const together = app.task('together', (_, job) =>
  Promise.all([
    job.waitForSignal('a'),
    job.step('step', () => 'step'),
    job.gather([echo.call('child')]),
    job.sleep(1),
    job.waitForSignal('b'),
    job.waitForSignal('a'),
  ]),
);

export const hooked = app.task('hooked', async (_, job) => {
  await job.step('order', () => job.emit([1, 2, 3].map(() => job.callbackUrl('done'))));
  const values = [];
  for (const value of [undefined, z.string(), bytes])
    values.push(await job.waitForSignal('done', { value }));
  return values;
});

export const say = app.task('say', often, (chunks, job) => {
  for (const chunk of chunks) job.emit(chunk);
});

export const halves = app.task('halves', (_, job) => {
  for (const chunk of ['a\ud83d', '\ude00b', '\ud83d', '\ude00']) job.emit(chunk);
});

export const flood = app.task('flood', often, ({ count, size }, job) => {
  for (let n = 0; n < count; n++) job.emit(String(n).padEnd(size));
});

export const blocking = app.task('blocking', (gate, job) => {
  job.emit('x'.repeat(1 << 20));
  job.emit('blocked');
  while (!isOpen(gate)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
});

export const flaky = app.task('flaky', often, async (gate, job) => {
  await job.step('kept', () => job.emit('kept'));
  job.emit(`attempt ${job.attempt}`);
  await until(gate);
  throw job.attempt === 1 ? new Error('once') : new Reject('for good');
});

export const stubborn = app.task('stubborn', async (name, job) => {
  job.emit('begun');
  await once(job.signal, 'abort');
  try {
    job.emit('late');
  } catch (error) {
    note(name, error.name);
  }
});

/** Emits the numbers from 0, in steps of 50, until its gate is open. */
export const counting = app.task('counting', async (gate, job) => {
  let n = 0;
  const step = async () => {
    for (const end = n + 50; n < end; await sleep(1)) job.emit(n++);
    return isOpen(gate);
  };
  while (!(await job.step(`from ${n}`, step)));
  return n;
});

export const batched = app.batchTask('batched', { batch: 2 }, (_, job) => job.emit('a'));

export const record = app.task(
  'record',
  { ...often, onDuplicate: 'join', cacheFor: '1h', sequence: ({ account }) => account },
  ({ account, n }, job) => {
    if (n === 'bad') throw new Reject('bad');
    if (n === 1 && job.attempt === 1) throw new Error('once');
    note(account, String(n));
    return job.id;
  },
);

export const records = app.task('records', (account, job) =>
  job.gather([1, 2, 2].map((n) => record.call({ account, n }))),
);
