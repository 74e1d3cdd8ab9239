// An action does what it says, once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CHROMIUM_ONLY, click, ids, open, poolRow, row, sees } from './browser.js';
import { Fleet, eventually } from './fleet.js';

const deeds = async (fleet) =>
  (await fleet.call('Admin/ListAudit')).entries.map(({ action }) => action).reverse();

/** The second click comes once the page shows what the first did. */
async function doubleClick(page, name, then) {
  const box = await page.getByRole('button', { name, exact: true }).boundingBox();
  await page.mouse.click(box.x + box.width - 10, box.y + 10);
  await sees(page.getByRole('status'), then);
  await page.waitForResponse(/Stats|Schedules/);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.waitForResponse(/Stats|Schedules/);
}

test('a double click acts once', CHROMIUM_ONLY, async (t) => {
  const schedules = { tick: { every: '24h', job: { type: 'u' } } };
  const fleet = await Fleet.start(t, { config: { schedules } });
  await fleet.shell('weir submit t 1; weir cancel 1');
  await doubleClick(
    await open(t, fleet, '#/pool?name=sources'),
    'Pause: pool sources',
    'is paused',
  );
  await doubleClick(await open(t, fleet, '#/schedules'), 'Run now: schedule tick', 'is queued');
  const page = await open(t, fleet, '#/job?id=1');
  await doubleClick(page, 'Retry: job 1', 'queued again');
  assert.equal(await page.getByRole('dialog').count(), 0);
  assert.deepEqual(
    (await deeds(fleet)).map((each) => each.split(' ')[0]),
    ['cancel', 'pause', 'schedule', 'retry'],
  );
});

test('an action that gets no answer is not called a failure', async (t) => {
  const fleet = await Fleet.start(t);
  const page = await open(t, fleet);
  await poolRow(page, 'sources').waitFor();
  fleet.coordinator.kill('SIGSTOP');
  await click(page, 'Pause: pool sources');
  await sees(page, 'It may still take effect');
  fleet.coordinator.kill('SIGCONT');
  await sees(page, 'Live');
});

test('a dialog ends with its page', async (t) => {
  const fleet = await Fleet.start(t);
  await fleet.submit(1, () => ({ type: 't' }));
  const page = await open(t, fleet, '#/jobs');
  await click(page, '1', 'link');
  await sees(page.locator('h1'), 'Job 1');
  await click(page, 'Cancel: job 1');
  await page.getByRole('dialog').waitFor();
  await page.goBack();
  await page.locator('dialog').waitFor({ state: 'detached' });
});

test('a retry warns that it skips a delay, and keeps the job’s history straight', async (t) => {
  const fleet = await Fleet.start(t, {
    config: { types: { t: { max_attempts: 2, backoff: { initial: '10ms' } } } },
  });
  await fleet.submit(1, () => ({ type: 't', delay: '0.2s' }));
  fleet.worker('t', 'exit 1');
  await fleet.reaches(1, 'FAILED');
  const { submitted_at } = await fleet.job(1);
  const page = await open(t, fleet, '#/job?id=1');
  await click(page, 'Retry: job 1');
  await sees(page.getByRole('dialog'), 'a delay of 200ms, which a retry skips');
  await click(page, 'Run it now');
  await eventually(async () =>
    assert.deepEqual(await ids(page), ['2 of retry 1', '1 of retry 1', '2', '1']),
  );
  await sees(page.locator('.facts'), 'Retried');
  assert.equal((await fleet.job(1)).submitted_at, submitted_at);
  assert.match(await fleet.shell('weir get 1'), /attempt 2 of retry 1/);
});

test('retrying all that failed leads to those jobs, and follows them', async (t) => {
  const fleet = await Fleet.start(t, { config: { types: { t: { max_attempts: 1 } } } });
  await fleet.submit(3, (i) => ({ type: 't', key: `${i}` }));
  fleet.worker('t', 'exit 1');
  for (const id of [1, 2, 3]) await fleet.reaches(id, 'FAILED');
  await fleet.shell('weir pause --type t');
  const page = await open(t, fleet, '#/jobs?state=FAILED');
  await click(page, 'Retry all failed');
  await click(page, 'Retry them');
  await row(page, 'Queued').nth(2).waitFor();
  await fleet.shell('weir resume --type t');
  await row(page, 'Failed').nth(2).waitFor();
});
