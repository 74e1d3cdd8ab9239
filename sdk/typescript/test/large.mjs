// Tasks with values over 1 MiB.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';

import { App, bytes, fileHandle } from 'weir-sdk';

import { note } from './tasks.mjs';

export const MIB = 1 << 20;
export const app = new App();
app.pool('host', { limit: 1, perKey: true });
app.pool('customer', { limit: 1, perKey: true });

export const twice = app.task('twice', { cacheFor: '1h', revision: '1' }, (text) => text + text);

export const reverse = app.task('reverse', { payload: bytes, result: bytes }, (data) =>
  data.reverse(),
);

const files = { payload: fileHandle, result: fileHandle };
export const sameFile = app.task('sameFile', { ...files, cacheFor: '1h' }, (file) => file);
export const passingOn = app.task(
  'passingOn',
  files,
  async (file, job) => (await job.gather([sameFile.call(file)]))[0],
);

/** It is not worth compressing. */
const noise = (size) => createHash('shake128', { outputLength: size }).digest('base64');

export const fill = app.batchTask(
  'fill',
  { batch: 40, batchWait: 100, onDuplicate: 'allow' },
  (asks) => asks.map(({ size, padding = '' }) => 'x'.repeat(size + padding.length)),
);

export const keyed = app.task(
  'keyed',
  {
    pools: ['host', 'customer'],
    poolKeys: { host: { hostOf: 'url' }, customer: { field: 'org.id' } },
  },
  ({ text }) => text.length,
);

/** Says how much its steps and its child have returned, after a retry and a wait. */
export const stepping = app.task(
  'stepping',
  { backoff: { initial: 1 } },
  async ({ name, sizes, prefix = 0 }, job) => {
    const values = [];
    for (const [n, size] of sizes.entries()) {
      const work = () => note(name) && `${n}é`.padEnd(size, noise(size));
      values.push(await job.step(`${'-'.repeat(prefix)}${n}`, work));
    }
    if (job.attempt === 1) throw new Error('once');
    const [doubled] = await job.gather([twice.call(values[0])]);
    return [doubled.length, ...values.map((value) => [parseInt(value), value.length])];
  },
);

export const ingest = app.fileTask('ingest', {}, async ({ path }, job) => {
  const text = await job.step('read', () => note('ingest', 'read') && readFileSync(path, 'utf8'));
  await job.sleep(1);
  note('ingest', text.length);
});
