// What the pages show, and what their buttons do.
import assert from 'node:assert/strict';
import { statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { once } from 'node:events';
import { test } from 'node:test';
import { CHROMIUM_ONLY, poolRow, click, ids, open, sees } from './browser.js';
import { Fleet, eventually } from './fleet.js';

const firstIs = (page, id) =>
  page.locator('tbody tr:first-child').getByRole('link', { name: id, exact: true }).waitFor();

test('the empty state gives commands that work', async (t) => {
  const fleet = await Fleet.start(t);
  const page = await open(t, fleet);
  const commands = await page.locator('.welcome pre').innerText();
  assert.match(await fleet.shell(`trap 'kill $!; wait' EXIT\n${commands}`), /HELLO/);
  await page.locator('.welcome').waitFor({ state: 'detached' });
  await page.goto(`${fleet.url}/#/job?id=1`);
  assert.equal(
    await page.getByRole('region', { name: 'Result' }).locator('pre').innerText(),
    'HELLO',
  );
  await page.goto(`${fleet.url}/#/job?id=2`);
  await sees(page, 'There is no job 2.');
});

test('the overview counts what dedup saved, and charts a limit', async (t) => {
  const fleet = await Fleet.start(t);
  await fleet.submit(8, (i) => ({ type: 'mail', key: `to-${i % 2}` }));
  const page = await open(t, fleet);
  await sees(page, '75% of 8 submissions');
  await sees(page.locator('.notice'), 'No worker serves type mail');
  const plotted = await page
    .getByRole('img', { name: 'Working limit of host' })
    .evaluate((plot) => Chart.getChart(plot.shadowRoot.firstChild).data.datasets[0].data.at(-1).y);
  assert.equal(plotted, 2);
});

test('a low disk comes first, and so does a troubled pool among many', async (t) => {
  const pools = Object.fromEntries(Array.from({ length: 20 }, (_, i) => [`pool-${i}`, 1]));
  const fleet = await Fleet.start(t, { config: { pools } });
  await fleet.submit(1, () => ({ type: 'lonely', pools: ['sources'] }));
  const { bavail, bsize } = statfsSync(tmpdir());
  fleet.write('weir.yaml', JSON.stringify({ pools, min_free_bytes: 1.5 * bavail * bsize }));
  const page = await open(t, fleet);
  await sees(page.locator('h1'), 'The disk is nearly full');
  await sees(page.getByRole('article').first(), 'No worker serves type lonely');
  assert.equal(await page.getByRole('article').count(), 12);
  await click(page, 'Show all 23 pools', 'link');
  await page.getByRole('article').nth(22).waitFor();
  fleet.write('weir.yaml', JSON.stringify({ pools, min_free_bytes: 1e18 }));
  await sees(page.getByRole('article').first(), 'nothing is granted. 1 job is waiting');
});

test('two full pools each get their own suggestion', async (t) => {
  const fleet = await Fleet.start(t, { config: { pools: { a: 1, b: 1 } } });
  await fleet.submit(4, (i) => ({
    type: 'mix',
    key: `${i}`,
    pools: [['a'], ['b'], ['a', 'b'], ['b']][i],
  }));
  fleet.worker('mix', 'sleep 1000');
  const page = await open(t, fleet);
  for (const pool of ['a', 'b']) {
    await sees(poolRow(page, pool), `Pool ${pool} is the bottleneck`);
    const { recommendations } = await fleet.http(`/admin/source-pool-stats?pool=${pool}`);
    assert.match(recommendations.suggestion, new RegExp(`^Pool ${pool} is the bottleneck`));
  }
});

test('a pool shows its holders and busiest keys, and a worker its slots', async (t) => {
  const fleet = await Fleet.start(t, {
    config: { pools: { customer: { limit: 1, per_key: true } } },
  });
  await fleet.submit(4, (i) => ({
    type: 'sync',
    key: `${i}`,
    pools: [i ? 'customer:big' : 'customer:small'],
  }));
  fleet.worker('sync', 'sleep 1000', '--name', 'w1');
  const page = await open(t, fleet, '#/pool?name=customer');
  await page.getByRole('row', { name: '2 Running w1 big 1' }).waitFor();
  assert.deepEqual(await ids(page.getByRole('region', { name: 'Keys' })), ['big', 'small']);
  await click(page, 'Workers', 'link');
  await page.getByRole('row', { name: 'w1 Working sync 2 of 4' }).waitFor();
});

test('jobs are filtered and paged, however far back they are', async (t) => {
  const fleet = await Fleet.start(t);
  await fleet.submit(3, (i) => ({ type: 'rare', key: `old ${i}&?`, delay: `${i * 1000}s` }));
  await fleet.submit(10_000, (i) => ({ type: 'common', key: `${i}` }));
  const page = await open(t, fleet, '#/jobs');
  await firstIs(page, '10003');
  assert.equal((await ids(page)).length, 50);
  for (const [link, first] of [
    ['Older', '9953'],
    ['Older', '9903'],
    ['Newer', '9953'],
    ['Newest', '10003'],
  ]) {
    await click(page, link, 'link');
    await firstIs(page, first);
  }

  await page.getByLabel('Key', { exact: true }).fill('old 1&?');
  await click(page, 'Search');
  await firstIs(page, '2');
  await page.goBack();
  await firstIs(page, '10003');
  assert.equal(await page.getByLabel('Key', { exact: true }).inputValue(), '');
  await page.getByLabel('Type').selectOption('rare');
  await eventually(async () => assert.deepEqual(await ids(page), ['3', '2', '1']));
  await page.getByLabel('State').selectOption('Scheduled');
  await eventually(async () => assert.deepEqual(await ids(page), ['3', '2']));
});

test('a job is explained, cancelled and retried, and so are all that failed', async (t) => {
  const fleet = await Fleet.start(t);
  await fleet.submit(1, () => ({ type: 'idle', json: '{"id":12345678901234567890}' }));
  const page = await open(t, fleet, '#/job?id=1');
  await sees(page, 'No worker serves type idle');
  await sees(page, '"id": 12345678901234567890');
  await click(page, 'Cancel: job 1');
  await click(page, 'Cancel job');
  await page.getByRole('heading', { name: 'Cancelled' }).waitFor();
  await click(page, 'Retry: job 1');
  await page.getByRole('heading', { name: 'Queued' }).waitFor();

  const count = async (of) =>
    Number(of((await fleet.call('Admin/Stats')).types.find((type) => type.name === 'late')));
  await fleet.submit(1500, (i) => ({ type: 'late', key: `${i}`, expires: '0.001s' }));
  await eventually(async () => assert.equal(await count((type) => type.finished.FAILED), 1500));
  await click(page, 'Jobs', 'link');
  await click(page, 'Retry all failed');
  await click(page, 'Retry them');
  await sees(page, 'Queued 1,500 jobs again.');
  assert.equal(await count((type) => +type.queued + +type.finished.FAILED), 3000);
});

test('a limit is changed and a pool paused by keyboard alone', async (t) => {
  const fleet = await Fleet.start(t);
  const page = await open(t, fleet);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel);
  await poolRow(page, 'sources').waitFor();
  for (let presses = 0; (await focused()) !== 'Change limit: sources'; ++presses) {
    assert.ok(presses < 20);
    await page.keyboard.press('Tab');
  }
  for (const key of ['Enter', '9', 'Escape', 'Enter', '7', 'Enter']) await page.keyboard.press(key);
  await poolRow(page, 'sources').getByRole('img', { name: '0 in use, of 7' }).waitFor();
  assert.equal(await focused(), 'Change limit: sources');
  for (const key of ['Tab', 'Space']) await page.keyboard.press(key);
  await sees(poolRow(page, 'sources'), 'Paused');
  await fleet.submit(1, () => ({ type: 'mover', pools: ['sources'] }));
  await sees(page.getByRole('article').first(), 'Pool sources is paused');
  assert.equal(await focused(), 'Resume: pool sources');
  assert.equal((await fleet.pool('sources')).paused, true);

  await poolRow(page, 'sources').getByRole('link').press('Enter');
  await page.getByRole('button', { name: 'Reset limit' }).press('Enter');
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
  await poolRow(page, 'sources').getByRole('img', { name: '0 in use, of 2' }).waitFor();
});

test('every page fits a narrow window, and follows a dark theme', CHROMIUM_ONLY, async (t) => {
  const schedules = { ['s'.repeat(64)]: { every: '24h', job: { type: 'long' } } };
  const fleet = await Fleet.start(t, { config: { schedules } });
  await fleet.shell(`weir pause --type ${'t'.repeat(64)}`);
  await fleet.submit(3, (i) => ({
    type: 'long',
    key: `${i}`.repeat(500),
    json: `"${'x'.repeat(500)}"`,
    pools: ['sources'],
  }));
  fleet.worker('long', 'sleep 1000', '--name', 'w'.repeat(128));
  await eventually(async () => assert.equal((await fleet.pool('sources')).used, '2'));
  const page = await open(t, fleet, '', {
    viewport: { width: 360, height: 700 },
    colorScheme: 'dark',
  });
  for (const [hash, title] of [
    ['', 'A pool is full'],
    ['pool?name=sources', 'Pool'],
    ['jobs', 'Jobs'],
    ['job?id=1', 'Job 1'],
    ['workers', 'worker'],
    ['schedules', 'Schedules'],
    ['audit', 'Audit log'],
  ]) {
    await page.goto(`${fleet.url}/#/${hash}`);
    await sees(page.locator('h1'), title);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), hash);
  }
  assert.match(
    await page.evaluate(() => getComputedStyle(document.body).backgroundColor),
    /^rgb\(\d\d, \d\d, \d\d\)$/,
  );
});

test('it says when the coordinator is away, and comes back with it', async (t) => {
  const fleet = await Fleet.start(t);
  const page = await open(t, fleet);
  await sees(page, 'Live');
  fleet.coordinator.kill();
  await once(fleet.coordinator, 'exit');
  await sees(page.getByRole('alert'), 'The coordinator is not answering');
  await fleet.startCoordinator();
  await sees(page, 'Live');
  assert.equal(await page.locator('#trouble').innerText(), '');
});
