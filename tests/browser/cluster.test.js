import assert from 'node:assert/strict';
import { test } from 'node:test';
import { click, listen, open, sees } from './browser.js';
import { Fleet, eventually } from './fleet.js';

test('standbys show the cluster, have its leader step down, and serve links and callbacks', async (t) => {
  const fleet = await Fleet.startCluster(t);
  fleet.worker(
    't',
    `if [ -n "$(weir job results)" ]; then weir job emit two; exit; fi
     weir job callback-url go >${fleet.folder}/url; weir job emit one; weir job wait-for-signal go`,
  );
  await fleet.submit(1, () => ({ type: 't' }));
  const link = new URL((await fleet.call('Jobs/GetOutputUrl', { id: 1 })).url);
  const readers = [await listen(t, link.href), await listen(t, fleet.url + link.pathname)];
  for (const hasHad of readers) await hasHad('one');

  const page = await open(t, fleet);
  await page.getByRole('row', { name: /:17430 Leader/ }).waitFor();
  await click(page, 'Step down');
  await click(page, 'Hand over');
  await page.getByRole('row', { name: /:17430 Standby/ }).waitFor();
  await sees(page, /Term 2\./);

  // The URL names the old leader.
  const callback = (await fleet.shell(`cat ${fleet.folder}/url`)).trim();
  await eventually(async () => assert.ok((await fetch(callback, { method: 'POST' })).status < 500));
  for (const hasHad of readers) await hasHad('one', 'two', 'end {"state":"SUCCEEDED"}', 'closed');
});
