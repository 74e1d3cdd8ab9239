// For tsc alone: what an app's types come to, through the package's own declarations.
import { App, bytes, call, Reject, Restart } from 'weir-sdk';
import { run } from 'weir-sdk/testing';
import { z } from 'zod';

const app = new App();
const model = app.resource(async () => 1);
const Doc = z.object({ path: z.string(), pages: z.number().default(1) });

const embed = app.batchTask('embed', { batch: 32, payload: z.string() }, (chunks) =>
  chunks.map((chunk) => (chunk ? [model()] : new Reject('empty'))),
);
const index = app.task(
  'index',
  { payload: Doc, pools: (doc) => [`host:${doc.path}`] },
  async (doc, job) => {
    const chunks = await job.step('split', () => doc.path.split('/', doc.pages));
    const vectors: number[][] = await job.gather(chunks.map((chunk) => embed.call(chunk)));
    return vectors.length;
  },
);
const shout = app.task('shout', { timeout: '1m' }, (text: string) => text.toUpperCase());
const base = app.resource('base', {
  size: 14,
  load: async () => ({ adapter: (org: string) => [org], close() {} }),
  unload: (each) => each.close(),
});
const lora = app.keyedResource('lora', {
  size: (org) => org.length,
  load: (org) => base().adapter(org),
  unload: (each, org) => each.includes(org),
});
const chat = app.batchTask(
  'chat',
  {
    payload: z.object({ org: z.string() }),
    resources: ({ org }) => [base, lora.of(org), 'scratch=1'],
    batch: { max: 8, wait: '5ms', maxWeight: { tokens: 8192 }, acrossTenants: true },
    swapAfter: '30s',
  },
  (asks, job) => asks.map(({ org }, position) => lora(org).concat(job.tenants[position]!)),
);
(await run(chat, { org: 'a' }, { resources: [base] })) satisfies string[];
await app.client.setPool('tokens', { key: 'acme', rate: '1000/1m' });
// @ts-expect-error -- It needs a key.
app.task('keyless', { resources: [lora] }, () => {});
const nightly = app.task('nightly', async () => {});
app.schedule(nightly, { cron: '30 2 * * *' });

(await (await index.submit({ path: 'a' })).result()) satisfies number;
(await run(shout, 'a')) satisfies string;
(await (await app.client.submit(call('other', 1, { result: bytes }))).result()) satisfies Buffer;
await nightly.submit();
const draft = app.task(
  'draft',
  { payload: Doc, sequence: (doc) => doc.path },
  async (_, job) => await job.waitForSignal('approved', { value: z.boolean() }),
);
(await run(draft, { path: 'a' }, { signals: { approved: [true] } })) satisfies boolean;
for await (const chunk of draft.handle(1).stream<{ text: string }>())
  if (!(chunk instanceof Restart)) chunk.text satisfies string;
// @ts-expect-error -- The payload is wrong.
await index.submit('a');
// @ts-expect-error -- So is this one.
await shout.submit(1);
// @ts-expect-error -- There is no such option.
await index.submit({ path: 'a' }, { priorty: 1 });
