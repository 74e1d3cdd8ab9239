import assert from 'node:assert/strict';
import { test } from 'node:test';
import { click, open, sees } from './browser.js';
import { Fleet } from './fleet.js';

test('a job shows its progress and its log as they come, as text', async (t) => {
  const fleet = await Fleet.start(t);
  const go = `${fleet.folder}/go`;
  fleet.worker(
    't',
    `weir job progress 3 10 '<i>reading'; echo '<b>first' >&2
     until [ -e ${go} ]; do sleep 0.1; done; weir job progress 9 10; echo second >&2; sleep 1000`,
  );
  await fleet.submit(1, () => ({ type: 't' }));
  const page = await open(t, fleet, '#/job?id=1');
  await sees(page, '3 of 10 <i>reading');
  await sees(page.getByRole('region', { name: 'Log' }), '<b>first');
  fleet.write('go', '');
  await sees(page, '9 of 10');
  await sees(page, 'second');
});

test('a tree of 100,000 children is counted, searched by state and opened', async (t) => {
  const fleet = await Fleet.start(t);
  fleet.worker('top', 'seq 99999 | weir job spawn leaf --jsonl - && weir job spawn middle 1');
  fleet.worker('middle', 'weir job spawn bottom 1');
  await fleet.submit(1, () => ({ type: 'top' }));
  const page = await open(t, fleet, '#/job?id=1');
  const tree = page.getByRole('region', { name: 'Pipeline' });
  await sees(tree, '99,999 queued');
  assert.equal(await tree.getByRole('listitem').count(), 51);
  await click(tree, '1 waiting');
  await click(tree, 'Open: job 100001');
  await click(tree, '100002', 'link');
  await sees(page, 'No worker serves type bottom');
  assert.deepEqual(await tree.getByRole('link').allTextContents(), ['1', '100001', '100002']);
});

test('a schedule shows its runs, and is run and paused', async (t) => {
  const schedules = { nightly: { cron: '30 2 29 2 *', zone: 'Europe/Rome', job: { type: 't' } } };
  const fleet = await Fleet.start(t, { config: { schedules } });
  fleet.worker('t', 'true');
  const page = await open(t, fleet);
  await click(page, 'Schedules', 'link');
  await page
    .getByRole('row', { name: /nightly 30 2 29 2 \* Europe\/Rome t Never in \d/ })
    .waitFor();
  await click(page, 'Run now: schedule nightly');
  await page.getByRole('row', { name: /job 1 ?Succeeded/ }).waitFor();
  await click(page, 'Pause: schedule nightly');
  await page.getByRole('button', { name: 'Resume: schedule nightly' }).waitFor();
  assert.ok((await fleet.call('Admin/ListSchedules')).schedules[0].paused);
});
