import assert from 'node:assert/strict';
import { test } from 'node:test';
import { click, ids, open, sees } from './browser.js';
import { Fleet } from './fleet.js';

test("a job's output is shown as it comes, as text, and it can be sent its signal", async (t) => {
  const fleet = await Fleet.start(t, { keys: [`admin:${'k'.repeat(20)}`] });
  fleet.worker(
    't',
    `if [ -n "$(weir job results)" ]; then weir job results; weir job emit --json '[1]'; exit; fi
     if [ $WEIR_ATTEMPT = 2 ]; then weir job emit '<i>again'; weir job wait-for-signal go; exit; fi
     weir job emit '<b>fir'; weir job emit st
     until [ -e ${fleet.folder}/fail ]; do sleep 0.05; done; exit 1`,
  );
  await fleet.submit(1, () => ({ type: 't' }));
  const page = await open(t, fleet, '#/job?id=1');
  await page.getByLabel('API key').fill(fleet.env.WEIR_API_KEY);
  await click(page, 'Use key');
  const output = page.getByRole('region', { name: 'Output' });
  await sees(output, '<b>first');
  fleet.write('fail', '');
  await sees(output, 'A retry has started it again.');
  await sees(page, 'Waits for the signal');
  await sees(page, 'Signal go: not received');

  await click(page, 'Send a signal: job 1');
  await page.getByLabel('Value').fill('yes');
  await click(page, 'Send');
  await page.getByLabel('Value').fill('"yes"');
  await click(page, 'Send');
  await sees(output, '[1]');
  await sees(page, 'Signal go: received');
  assert.equal(await output.locator('pre').textContent(), '<i>again\n[1]\n');
  await fleet.reaches(1, 'SUCCEEDED');
  assert.equal(JSON.parse(atob((await fleet.job(1)).result)).result, '"yes"');
});

test('a failed job that blocks its sequence is found from the overview, and cancelled', async (t) => {
  const fleet = await Fleet.start(t);
  fleet.worker('t', '[ "$(cat)" != 0 ]');
  await fleet.submit(3, (i) => ({
    type: 't',
    json: `${i}`,
    max_attempts: 1,
    sequence: i < 2 ? 'ann' : 'bob',
  }));
  const page = await open(t, fleet);
  await sees(page, 'Sequence blocked');
  assert.match(await fleet.metrics(), /^weir_type_blocked_sequences\{type="t"\} 1$/m);
  await click(page.locator('.notice'), '1', 'link');
  await click(page, 'ann', 'link');
  await sees(page, 'behind 1');
  assert.deepEqual(await ids(page), ['2', '1']);
  await click(page, 'Cancel: job 1');
  await click(page, 'Cancel job');
  await fleet.reaches(2, 'SUCCEEDED');
});
