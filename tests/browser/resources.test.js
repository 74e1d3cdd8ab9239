// What workers have loaded, how full batches are, and one key's limit and rate.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { click, open, row, sees } from './browser.js';
import { Fleet } from './fleet.js';

test('one key’s limit and rate are set and reset', async (t) => {
  const fleet = await Fleet.start(t, { config: { pools: { plan: { limit: 2, per_key: true } } } });
  const keys = async () =>
    (await fleet.call('Admin/GetPool', { name: 'plan' })).keys.map((each) => [
      each.key,
      each.limit,
      each.rate,
    ]);
  const page = await open(t, fleet, '#/pool?name=plan');
  const dialog = page.getByRole('dialog');
  await click(page, 'Change one key');
  await dialog.getByLabel('Key', { exact: true }).fill(' ');
  await dialog.getByLabel('Limit').fill('7');
  await click(dialog, 'Set');
  await sees(page.getByRole('status'), 'Name a key');

  await click(page, 'Change one key');
  await dialog.getByLabel('Key', { exact: true }).fill('acme');
  await dialog.getByLabel('Limit').fill('7');
  await click(dialog, 'Set');
  await sees(row(page, 'acme'), 'set by hand');
  await click(page, 'Change: acme');
  await dialog.getByLabel('Rate').fill('100/1m');
  await click(dialog, 'Set');
  await sees(row(page, 'acme'), '100/1m');
  assert.deepEqual(await keys(), [['acme', 7, '100/1m']]);
  assert.equal((await fleet.pool('plan')).limit, 2);

  await click(page, 'Reset: acme');
  await click(dialog, 'Reset');
  await sees(page, 'No key is in use.');
});

test('a worker shows what it has loaded, and a job that fits none says so', async (t) => {
  const fleet = await Fleet.start(t);
  fleet.worker('t', 'cat', '--capacity', '24');
  await fleet.submit(2, (i) => ({
    type: 't',
    key: `${i}`,
    resources: [`llm:${i}=${10 + 30 * i}`],
  }));
  await fleet.reaches(1, 'SUCCEEDED');
  const page = await open(t, fleet, '#/workers');
  const loaded = page.getByRole('region', { name: 'What each worker has loaded' });
  await sees(row(loaded, 'llm:0'), '10 of 24');
  assert.match(await fleet.shell('weir stats'), /10\/24 .* llm:0/);
  await click(page, 'Overview', 'link');
  await sees(page.locator('h1'), 'Jobs fit no worker');
});
