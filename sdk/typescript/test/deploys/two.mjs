// one.mjs with a new model, a wider result, and other steps and waits.
import { App, call } from 'weir-sdk';
import { z } from 'zod';

import { embedByName, gate, noted, stepsAround } from './shared.mjs';

export const app = new App();

export const embed = app.task(
  'embed',
  { cacheFor: '1h', revision: 'two' },
  (word) => `two:${word}`,
);

const mail = app.task('mail', { onDuplicate: 'allow' }, ([job, to]) => noted(job, `mail ${to}`));

const Count = z.object({ words: z.number(), letters: z.number() });
export const count = app.task('count', { cacheFor: '1h', result: Count }, (text) => ({
  words: noted(text, 'count') && text.split(' ').length,
  letters: text.length,
}));

export const index = app.task('index', async (text, job) => {
  await job.step('language', () => noted(text, 'language'));
  const words = await job.step('split', () => noted(text, 'split') && text.split(' '));
  const title = await job.gather([embed.call(words[0])]);
  const [, ...body] = await job.gather([
    gate(text),
    ...words.slice(1).map((word) => embed.call(word)),
  ]);
  return [...title, ...body];
});

export const notify = app.task('notify', async (name, job) => {
  await job.sleep(1);
  const second = await job.gather([mail.call([name, 'c'])]);
  const first = await job.gather(['new', 'b', 'a'].map((to) => mail.call([name, to])));
  await job.gather([mail.call([name, 'a']), mail.call([name, 'b'])]);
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
