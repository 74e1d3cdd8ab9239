// An app whose models share a mock GPU. What happens to it is noted as "gpu".
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

import { App } from 'weir-sdk';
import { z } from 'zod';

import { note, notes } from './tasks.mjs';

export const CAPACITY = 10;
export const app = new App();
app.pool('words', { rate: '1000/1d', burst: 1000 });
app.pool('plan', { limit: 1, perTenant: true });

let allocated = 0;

async function allocate(name, size) {
  if ((allocated += size) > CAPACITY) note('overfilled', name);
  await sleep(2);
  note('gpu', `load ${name}`);
  return { name, size };
}

async function free(value) {
  await sleep(2);
  note('gpu', `unload ${value.name}`);
  allocated -= value.size;
  value.name = 'freed';
}

const never = () => new Promise(() => {});
const blockUntil = (name) => {
  while (notes(name).length === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
};

app.resource('driver', { load: () => {}, unload: () => note('gpu', 'unload driver') });
const base = app.resource('base', { size: 7, load: () => allocate('base', 7), unload: free });
const whisper = app.resource('whisper', {
  size: 6,
  load: () => allocate('whisper', 6),
  unload: free,
});
const lora = app.keyedResource('lora', {
  size: 1,
  load: (org) => allocate(`${base().name}+${org}`, 1),
  unload: (value) => free(base() && value),
});

const quick = { onDuplicate: 'allow', swapAfter: 10, backoff: { initial: 1 }, maxAttempts: 1 };

export const chat = app.task(
  'chat',
  { ...quick, resources: (org) => [base, lora.of(org)] },
  (org) => sleep(2).then(() => lora(org).name),
);
export const transcribe = app.task('transcribe', { ...quick, resources: [whisper] }, () =>
  sleep(2).then(() => whisper().name),
);
export const cached = app.task('cached', { resources: () => [whisper], cacheFor: '1h' }, () =>
  Math.random(),
);
app.task('understate', { resources: () => [base, 'whisper=1'] }, () => {});
export const forgetful = app.task('forgetful', quick, () => whisper().name);
export const both = app.task('both', (_, job) => job.gather([chat.call('a'), transcribe.call()]));

const LOADS = {
  throws: () => Promise.reject(new Error('no such file')),
  hangs: () => note('hangs') && never(),
  crashes: () => process.kill(process.pid, 'SIGKILL'),
  blocks: () => note('blocks') && blockUntil('unblock'),
  spawns: () => spawn('cat'),
};
const UNLOADS = {
  'unload throws': () => Promise.reject(new Error('the device is busy')),
  'unload hangs': never,
  'unload blocks': () => blockUntil('never'),
  spawns: (child) => note('helper', child.kill()),
};
const odd = app.keyedResource('odd', {
  size: CAPACITY,
  load: (how) => sleep(1).then(LOADS[how]),
  unload: (value, how) => UNLOADS[how]?.(value),
});
const needsOdd = { ...quick, resources: (how) => [odd.of(how)] };

export const use = app.task('use', needsOdd, () => process.pid);
export const impatient = app.task('impatient', { ...needsOdd, loadTimeout: 300 }, () => {});
export const linger = app.task('linger', needsOdd, (_, job) => {
  note('linger', process.pid);
  return sleep(600_000, 0, { signal: job.signal });
});

/** It needs no resource, and runs until it is stopped or its process ends. */
export const bystander = app.task('bystander', { maxAttempts: 1 }, async (name, job) => {
  if (note(name, process.pid).length === 1) await sleep(600_000, 0, { signal: job.signal });
});

export const embed = app.batchTask(
  'embed',
  {
    batch: { max: 8, wait: 100, maxWeight: { words: 100 }, acrossTenants: true },
    pools: (words) => [`words=${words}`],
    payload: z.number().refine((words) => words !== 13),
    maxAttempts: 2,
    backoff: { initial: 1 },
  },
  (all, job) => {
    note('embed', job.tenants.join());
    job.log(`private to ${job.tenants.join()}`);
    job.used({ words: 500 });
    job.used({ words: all.length });
    if (all.includes(7)) throw new Error(`private to ${job.tenant}`);
    return all.map((words, position) => `${job.tenants[position]} ${words}`);
  },
);
