import assert from 'node:assert/strict';
import { test } from 'node:test';
import { click, open, sees } from './browser.js';
import { Fleet } from './fleet.js';

const ADMIN = 'secret-key-of-the-operator';
const ACME = 'secret-key-of-acme-corp';

async function twoTenants(t) {
  const fleet = await Fleet.start(t, {
    config: {
      pools: { gpu: 1 },
      types: { t: { dedup_by_tenant: true, pools: ['gpu'] } },
      tenants: { globex: { max_queued: 6000 } },
    },
    keys: [`admin:${ADMIN}:name=alice`, `submit,read:${ACME}:name=acme-web:tenants=acme`],
  });
  await fleet.submit(6000, (n) => ({ type: 't', key: `wrong/${n}`, tenant: 'globex' }));
  await fleet.submit(3, (n) => ({ type: 't', key: `Docs/<b>${n}`, tenant: 'acme' }));
  return fleet;
}

async function openAs(t, fleet, key, hash) {
  const page = await open(t, fleet, hash);
  await page.getByLabel('API key').fill(key);
  await click(page, 'Use key');
  return page;
}

test('an operator finds a wrong batch, counts it, cancels it, and is on record', async (t) => {
  const fleet = await twoTenants(t);
  const page = await openAs(t, fleet, ADMIN);
  await page.getByRole('row', { name: /globex ?Full 0 6,000 6,000/ }).waitFor();
  await click(page, 'globex', 'link');
  await page.getByLabel('From id').fill('11');
  await click(page, 'Search');
  await page.waitForURL(/min_id=11/);
  await click(page, 'Count');
  await sees(page, '5,990 jobs in all');
  await click(page, 'Cancel all');
  await sees(page.getByRole('dialog'), 'Cancel 5,990 unfinished jobs?');
  await fleet.call('Jobs/Cancel', { id: '1' });
  await fleet.submit(1, () => ({ type: 't', key: 'late', tenant: 'globex' }));
  await click(page, 'Cancel them');
  await sees(page, 'Cancelled 5,990 jobs.');
  assert.equal((await fleet.call('Jobs/Get', { id: '6004' })).job.state, 'QUEUED');

  await click(page, 'Audit', 'link');
  await page
    .getByRole('row', { name: /alice 127.0.0.1 cancel jobs that match .* 5,990 globex/ })
    .waitFor();
  await page.getByLabel('Contains').fill('job 1');
  await click(page, 'Search');
  await page.getByRole('row', { name: /5,990/ }).waitFor({ state: 'detached' });
  await sees(page, 'cancel job 1');
});

test('jobs are found by part of a key and by time', async (t) => {
  const page = await openAs(t, await twoTenants(t), ADMIN, '#/jobs?text=docs/');
  await sees(page, '3 jobs, newest first');
  await sees(page, 'Docs/<b>1');
  await page.getByLabel('Submitted before').fill('2020-01-01T00:00');
  await click(page, 'Search');
  await sees(page, 'No job matches');
});

test('every page works for a tenant, and shows nothing of another', async (t) => {
  const fleet = await twoTenants(t);
  const page = await openAs(t, fleet, ACME);
  for (const [hash, text] of [
    ['#/', 'This is only what the key acme-web may see'],
    ['#/pool?name=gpu', 'Nothing holds its permits'],
    ['#/jobs', '3 jobs, newest first'],
    ['#/job?id=6001', 'No worker serves type t'],
    ['#/job?id=1', 'There is no job 1'],
    ['#/workers', 'is not shown them'],
    ['#/schedules', 'There are no schedules'],
    ['#/audit', 'Nobody has changed anything'],
  ]) {
    await page.evaluate((next) => (location.hash = next), hash);
    await sees(page, text);
    assert.doesNotMatch(await page.locator('main').innerText(), /globex|wrong|6,00|NaN|undefined/);
  }
});
