import { test } from 'node:test';
import { click, open, sees } from './browser.js';
import { Fleet } from './fleet.js';

test('a standby shows the cluster, and has its leader step down', async (t) => {
  const fleet = await Fleet.startCluster(t);
  const page = await open(t, fleet);
  await page.getByRole('row', { name: /:17430 Leader/ }).waitFor();
  await click(page, 'Step down');
  await click(page, 'Hand over');
  await page.getByRole('row', { name: /:17430 Standby/ }).waitFor();
  await sees(page, /Term 2\./);
});
