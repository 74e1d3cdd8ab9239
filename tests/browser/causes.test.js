// Stages each cause of waiting. The dashboard, the route and `weir stats` must name it, and no other.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { poolRow, click, open, sees } from './browser.js';
import { Fleet, eventually } from './fleet.js';

const CAUSES = {
  POOL_FULL: { label: 'Pool full', says: /Pool sources is the bottleneck: 2 of 2 in use/ },
  WORKERS_BUSY: { label: 'Workers busy', says: /Workers are the bottleneck of type fetch/ },
  SLOW_UPSTREAM: { label: 'Slow upstream', says: /The upstream of type fetch is slow/ },
  NO_WORKER: { label: 'No worker', says: /No worker serves type fetch/ },
  STUCK_GRANT: { label: 'Stuck grant', says: /Job 1 is stuck: frozen was told to stop it/ },
};

/** Twenty fetches, from an upstream that answers the first `answered` and then hangs. */
async function stage(t, config, answered = 0) {
  const upstream = createServer((_, response) => answered-- > 0 && response.end('ok')).listen(
    0,
    '127.0.0.1',
  );
  await once(upstream, 'listening');
  t.after(() => upstream.close().closeAllConnections());
  const fleet = await Fleet.start(t, {
    config: { types: { fetch: { timeout: '1h' } }, ...config },
  });
  const url = `http://127.0.0.1:${upstream.address().port}`;
  await fleet.submit(20, (i) => ({ type: 'fetch', json: JSON.stringify({ url: `${url}/${i}` }) }));
  return fleet;
}

const fetcher = (fleet, ...flags) =>
  fleet.worker('fetch', null, '--allow-net', '127.0.0.1/32', ...flags);

async function expectCause(t, fleet, cause, forecast) {
  await eventually(async () => {
    const { recommendations } = await fleet.http('/admin/source-pool-stats');
    assert.equal(recommendations.cause, cause);
    assert.match(recommendations.suggestion, CAUSES[cause].says);
    assert.match(recommendations.suggestion, forecast);
  });
  const page = await open(t, fleet);
  assert.equal(await poolRow(page, 'sources').locator('.badge').innerText(), CAUSES[cause].label);
  for (const text of [
    await poolRow(page, 'sources').innerText(),
    await fleet.shell('weir stats'),
  ]) {
    assert.match(text, forecast);
    assert.deepEqual(
      Object.keys(CAUSES).filter((each) => CAUSES[each].says.test(text)),
      [cause],
    );
  }
  return page;
}

// A grant takes 30 s to count as stuck, so the others run meanwhile.
describe('the cause of waiting', { concurrency: 2 }, () => {
  test('a stuck grant, whose permits can be taken back', async (t) => {
    const fleet = await stage(t, { lease: '1h', pools: { sources: 1 } });
    const frozen = fetcher(fleet, '--name', 'frozen');
    await eventually(async () => assert.equal((await fleet.job(1)).state, 'RUNNING'));
    frozen.kill('SIGSTOP');
    // On a busy machine, its threads run on for a while after the signal is sent.
    await eventually(() => assert.match(readFileSync(`/proc/${frozen.pid}/stat`, 'utf8'), /\) T /));
    fetcher(fleet);
    await fleet.shell('weir cancel 1');
    const page = await expectCause(
      t,
      fleet,
      'STUCK_GRANT',
      /19 jobs are waiting, and will go on waiting/,
    );

    await poolRow(page, 'sources').getByRole('link').click();
    await click(page, 'Take permits back: job 1');
    await click(page, 'Take them back');
    await page.getByRole('row', { name: /^2 Running/ }).waitFor();
  });

  test('a full pool, where the suggested command helps', async (t) => {
    const fleet = await stage(t, { pools: { host: { limit: 8 } } }, 5);
    fetcher(fleet);
    const page = await expectCause(
      t,
      fleet,
      'POOL_FULL',
      /13 jobs are waiting, which will take about \d/,
    );
    await sees(poolRow(page, 'host'), 'Its jobs are waiting for pool sources');

    await fleet.shell(await poolRow(page, 'sources').locator('code').innerText());
    await poolRow(page, 'sources').getByRole('img', { name: '3 in use, of 3' }).waitFor();
  });

  test('busy workers', async (t) => {
    const fleet = await stage(t, { pools: { sources: 8, host: { limit: 8 } } }, 5);
    fetcher(fleet, '--slots', '1');
    await expectCause(t, fleet, 'WORKERS_BUSY', /14 jobs are waiting, which will take about \d/);
  });

  test('a slow upstream, though it fills the pool too', async (t) => {
    const fleet = await stage(t, {
      pools: { host: { breaker: false, adaptive: false } },
      types: { fetch: { timeout: '1s' } },
    });
    fetcher(fleet);
    await expectCause(t, fleet, 'SLOW_UPSTREAM', /jobs are waiting, which will take about \d/);
  });

  test('a worker that fails what another finishes', async (t) => {
    const fleet = await Fleet.start(t, {
      config: { types: { t: { backoff: { initial: '50ms' } } } },
    });
    await fleet.worker('t', 'exit 1', '--name', 'broken', '--slots', '8').logs(/connected/);
    await fleet.worker('t', 'true', '--slots', '2').logs(/connected/);
    await fleet.submit(50, (i) => ({ type: 't', key: `${i}` }));
    const says = 'Worker broken fails jobs of type t that other workers finish';
    await eventually(async () => {
      const stats = await fleet.shell('weir stats');
      assert.ok(stats.includes(says) && stats.includes('benched for t'), stats);
      const { types } = await fleet.call('Admin/Stats');
      assert.deepEqual(types.find(({ name }) => name === 't').finished, { SUCCEEDED: '50' });
    });
    const metrics = await (await fetch(`${fleet.url}/metrics`)).text();
    assert.match(metrics, /^weir_type_benched_workers\{type="t"\} 1$/m);
    const page = await open(t, fleet);
    await sees(page.locator('main'), says);
    await page.getByRole('link', { name: 'Workers' }).click();
    await page.getByRole('row', { name: /^broken Benched for t/ }).waitFor();
  });

  test('a holder, which can be released', async (t) => {
    const fleet = await Fleet.start(t, { config: { pools: { gpu: 1 } } });
    const holder = fleet.spawn(process.env.WEIR, ['run', '--pool', 'gpu', '--', 'sleep', '1000']);
    const stopped = holder.logs(/an operator released its permits/);
    await eventually(async () => assert.equal((await fleet.pool('gpu')).used, '1'));
    const page = await open(t, fleet);
    await poolRow(page, 'gpu').getByRole('link').click();
    await click(page, 'Release: token 1');
    await click(page, 'Stop it');
    await stopped;
    await sees(page.locator('main'), 'Nothing holds its permits');
  });

  test('no worker', async (t) => {
    await expectCause(
      t,
      await stage(t, {}),
      'NO_WORKER',
      /20 jobs are waiting, and will go on waiting/,
    );
  });
});
