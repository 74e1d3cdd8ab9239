// An app before a deploy. two.mjs is the same app after it.
import { setTimeout as sleep } from 'node:timers/promises';

import { App, call } from 'weir-sdk';
import { z } from 'zod';

import { embedByName, gate, noted, stepsAround } from './shared.mjs';

export const app = new App();

export const embed = app.task(
  'embed',
  { cacheFor: '1h', revision: 'one' },
  (word) => `one:${word}`,
);

const mail = app.task('mail', { onDuplicate: 'allow' }, ([job, to]) => noted(job, `mail ${to}`));

export const count = app.task(
  'count',
  { cacheFor: '1h', result: z.object({ words: z.number() }) },
  (text) => ({
    words: noted(text, 'count') && text.split(' ').length,
  }),
);

export const index = app.task('index', async (text, job) => {
  const words = await job.step('split', () => noted(text, 'split') && text.split(' '));
  await job.step('clean', () => noted(text, 'clean'));
  const title = await job.gather([embed.call(words[0])]);
  const [, ...body] = await job.gather([
    gate(text),
    ...words.slice(1).map((word) => embed.call(word)),
  ]);
  return [...title, ...body];
});

export const notify = app.task('notify', async (name, job) => {
  const first = await job.gather([mail.call([name, 'a']), mail.call([name, 'b'])]);
  const second = await job.gather([mail.call([name, 'c'])]);
  await job.gather([mail.call([name, 'dropped'])]);
  await job.gather([gate(name)]);
  return [...first, ...second];
});

export const survey = app.task('survey', async (name, job) => {
  const [counted] = await job.gather([count.call(name), mail.call([name, 'a']), gate(name)]);
  return counted;
});

export const byName = app.task('byName', embedByName);

export const around = app.task(
  'around',
  stepsAround((text) => embed.call(text)),
);
export const aroundByName = app.task(
  'aroundByName',
  stepsAround((text) => call('embed', text)),
);

const same = app.batchTask('same', { cacheFor: '1h', batch: 1000 }, (numbers) => numbers);

/** Its step holds the run open after the first 1,000 children have been staged. */
export const racing = app.task('racing', async (_, job) => {
  const hold = async () => {
    while (!job.madeSteps.pending) await sleep(10);
    await app.client.delete({ type: 'same' });
  };
  const calls = Array.from({ length: 1001 }, (_, n) => same.call(n));
  return (await Promise.all([job.step('hold', hold), job.gather(calls)]))[1];
});
