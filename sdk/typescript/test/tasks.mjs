// The app that the tests run. What has really happened is noted in the folder of NOTES.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { App, bytes, call, Failure, JobFailed, Overloaded, permit, Reject } from 'weir-sdk';
import { z } from 'zod';

export const app = new App();
app.pool('gpu', { limit: 1 });
app.pool('one', { limit: 1 });
app.pool('folder', { limit: 1, perKey: true });
app.pool('tokens', { rate: '100/1d', burst: 100 });

export function notes(name) {
  const path = join(process.env.NOTES, name);
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
}

export function note(name, text = 'x') {
  appendFileSync(join(process.env.NOTES, name), `${text}\n`);
  return notes(name);
}

const model = app.resource(async () => note(`model-${process.pid}`).length);
export const resources = app.task('resources', () => model());

export const echo = app.task('echo', { onDuplicate: 'allow' }, (payload) => payload);

const Order = z.object({
  id: z.bigint(),
  lines: z.array(z.object({ count: z.number(), at: z.coerce.date() })),
});
export const nextOrder = app.task('nextOrder', { payload: Order, result: Order }, (order) => ({
  ...order,
  id: order.id + 1n,
}));

export const reverse = app.task('reverse', { payload: bytes, result: bytes }, (data) =>
  data.reverse(),
);

export const end = app.task('end', { maxAttempts: 2, backoff: { initial: 1 } }, (how, job) => {
  if (how === 'reject') throw new Reject('no such invoice');
  if (how === 'overload') throw new Overloaded({ retryAfter: '3600' });
  if (how === 'crash' && job.attempt === 1) process.kill(process.pid, 'SIGKILL');
  if (how === 'odd') throw 'half a pair: \ud800';
  return how === 'throw' ? how.missing.field : how;
});

export const chatty = app.task('chatty', { pools: ['one'] }, async (name, job) => {
  console.log('hello %s', name);
  job.progress(1, 4, 'reading');
  await sleep(600_000, undefined, { signal: job.signal });
});

export const noting = app.task('noting', { pools: ['one'] }, (name) => note(name, 'next'));

export const embed = app.batchTask(
  'embed',
  { pools: ['gpu'], batch: 8, batchWait: 200, cacheFor: '1h', revision: '1', payload: z.string() },
  (chunks) => {
    note('batches', chunks.length);
    return chunks.map((chunk) => chunk.length || new Reject('empty'));
  },
);

export const index = app.task('index', { backoff: { initial: 1 } }, async (text, job) => {
  const words = await job.step('split', () => note(`split-${text}`) && text.split(' '));
  if (text.startsWith('flaky') && job.attempt === 1) throw new Error('once');
  const first = await job.gather(words.map((word) => embed.call(word)));
  await job.sleep(1);
  return [
    first,
    ...(await Promise.all([job.gather([echo.call(7)]), job.gather([echo.call(8)])])),
  ].flat();
});

export const lenient = app.task('lenient', async (chunks, job) => {
  const results = [
    ...(await job.gatherSettled(chunks.map((chunk) => embed.call(chunk)))),
    // The first is cached by now.
    ...(await job.gatherSettled([embed.call(chunks[0]), call('nobodys')], { timeout: 50 })),
  ];
  return results.map((each) => (each instanceof JobFailed ? each.state : each));
});

export const wide = app.task('wide', async (length, job) => {
  const results = await job.gather(Array.from({ length }, () => echo.call('x'.repeat(1000))));
  return results.join('').length;
});

export const fickle = app.task('fickle', async (name, job) => {
  await job.gather([echo.call(note(name).length)]);
});

class Declined extends Error {
  constructor({ card }) {
    super(`card ${card} was declined`);
    this.code = 'DECLINED';
  }
}

export const checkout = app.task(
  'checkout',
  { backoff: { initial: 1 } },
  async ([name, kind], job) => {
    const errors = { own: new Declined({ card: 7 }), builtIn: new RangeError('no'), text: 'no' };
    const charge = () => {
      if (note(name).length === 1) throw errors[kind];
    };
    try {
      await job.step('charge', charge);
    } catch (error) {
      await job.gather([echo.call('cancel')]);
      return [error.constructor === errors[kind].constructor, error.message, error.code];
    }
    return 'paid';
  },
);

/** Its step fails once, with nothing to catch that. */
export const uncaught = app.task('uncaught', { backoff: { initial: 1 } }, ([name, waits], job) =>
  Promise.all([
    job.step('once', () => note(name)[1] ?? Promise.reject(new Error('once'))),
    waits && job.sleep(1),
  ]),
);

export const sideBySide = app.task('sideBySide', { pools: ['one'] }, async (name, job) => {
  const noting = async (what, milliseconds) => {
    note(name, `began ${what}`);
    await sleep(milliseconds);
    note(name, `ended ${what}`);
    return what;
  };
  const chain = async (letter) => {
    const fetched = await job.step(`fetch ${letter}`, () =>
      noting(letter, letter === 'a' ? 300 : 0),
    );
    return job.step(`up ${letter}`, () => fetched.toUpperCase());
  };
  return (await Promise.all([chain('a'), chain('b'), job.sleep(1)])).slice(0, 2);
});

export const besideAWait = app.task('besideAWait', async (name, job) => {
  if (notes(name).length > 0) return note(name, 'resumed');
  let onHeld;
  const held = new Promise((resolve) => (onHeld = resolve));
  const work = permit('one', () => sleep(300, onHeld()).then(() => note(name, 'ended')));
  await Promise.all([work, held.then(() => job.sleep(1))]);
});

export const mistaken = app.task('mistaken', { maxAttempts: 1 }, (how, job) =>
  ({
    unawaited: () => sleep(50, job.sleep('1h') && undefined),
    twice: () => job.step('same', () => 1).then(() => job.step('same', () => 2)),
    nested: () => job.step('outer', () => job.sleep(1)),
    large: () => job.gather([echo.call(1, { key: 'x'.repeat(2_000_000) })]),
    plain: () => job.gather([1]),
    set: () => job.step('set', () => new Set()),
    call: () => echo.call(1),
  })[how](),
);

app.task('notice', { payload: Failure }, (failure) => note('notices', JSON.stringify(failure)));
const page = app.task('page', { onFailure: { type: 'notice' } }, () =>
  Promise.reject(new Reject('torn')),
);
export const report = app.task('report', (_, job) => job.gather([page.call('page 3')]));

export const spend = app.task(
  'spend',
  { pools: (ask) => [`tokens=${ask}`], onDuplicate: 'allow' },
  (_, job) => job.used({ tokens: 1 }),
);

export const greedy = app.task('greedy', { pools: ['gpu'] }, () => permit('gpu', () => {}));

export const holding = app.task('holding', (name, job) =>
  permit('one', () => job.gather([noting.call(name)])),
);

export const ingestFile = app.fileTask(
  'ingestFile',
  { pools: ({ path }) => [`folder:${dirname(path)}`] },
  ({ path, name, deleted }, job) => {
    const text = deleted ? 'deleted' : readFileSync(path, 'utf8');
    note('files', `${name} ${text}`);
    return deleted ? [] : job.gather([embed.call(text)]);
  },
);

export const tick = app.task('tick', (_, job) => job.at instanceof Date);
app.schedule(tick, { cron: '30 2 * * *', zone: 'Europe/Rome' });
