// Stages each cause of waiting. The dashboard, the route and `weir stats` must name it, and no other.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { poolRow, click, open, sees } from './browser.js';
import { Fleet, eventually, serve } from './fleet.js';

const CAUSES = {
  POOL_FULL: { label: 'Pool full', says: /Pool sources is the bottleneck: 2 of 2 in use/ },
  WORKERS_BUSY: { label: 'Workers busy', says: /Workers are the bottleneck of type fetch/ },
  SLOW_UPSTREAM: { label: 'Slow upstream', says: /The upstream of type fetch is slow/ },
  NO_WORKER: { label: 'No worker', says: /No worker serves type fetch/ },
  STUCK_GRANT: { label: 'Stuck grant', says: /Job 1 is stuck: frozen was told to stop it/ },
};

/** Twenty fetches, from an upstream that answers the first `answered` and then hangs. */
async function stage(t, config, answered = 0) {
  const port = await serve(t, (_, response) => answered-- > 0 && response.end('ok'));
  const fleet = await Fleet.start(t, {
    config: { types: { fetch: { timeout: '1h' } }, ...config },
  });
  const url = `http://127.0.0.1:${port}`;
  await fleet.submit(20, (i) => ({ type: 'fetch', json: JSON.stringify({ url: `${url}/${i}` }) }));
  return fleet;
}

async function expectCause(t, fleet, cause, forecast) {
  await eventually(async () => {
    const { recommendations } = await fleet.http('/admin/source-pool-stats');
    assert.equal(recommendations.cause, cause);
    assert.match(recommendations.suggestion, CAUSES[cause].says);
    assert.match(recommendations.suggestion, forecast);
  });
  const page = await open(t, fleet);
  assert.equal(
    await poolRow(page, 'sources').locator('.badge').first().innerText(),
    CAUSES[cause].label,
  );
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
describe('the cause of waiting', { concurrency: 3 }, () => {
  test('a stuck grant, whose permits can be taken back', async (t) => {
    const fleet = await stage(t, { lease: '1h', pools: { sources: 1 } });
    const frozen = fleet.fetcher('--name', 'frozen');
    await eventually(async () => assert.equal((await fleet.job(1)).state, 'RUNNING'));
    frozen.kill('SIGSTOP');
    // On a busy machine, its threads run on for a while after the signal is sent.
    await eventually(() => assert.match(readFileSync(`/proc/${frozen.pid}/stat`, 'utf8'), /\) T /));
    fleet.fetcher();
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

  test('a hung worker, whose job has timed out and is left alone', async (t) => {
    const [admin, app] = ['a'.repeat(20), 's'.repeat(20)];
    const fleet = await Fleet.start(t, {
      config: {
        lease: '1h',
        pools: { gpu: 1 },
        types: { t: { pools: ['gpu'], timeout: '1s', backoff: { initial: '10ms' } } },
      },
      keys: [`admin:${admin}`, `submit,read:${app}`],
    });
    const hung = fleet.worker('t', 'true', '--slots', '1', '--name', 'hung');
    await eventually(async () => assert.equal((await fleet.call('Admin/Stats')).workers.length, 1));
    await fleet.shell('weir submit t 0 --wait');
    hung.kill('SIGSTOP');
    await eventually(() => assert.match(readFileSync(`/proc/${hung.pid}/stat`, 'utf8'), /\) T /));
    await fleet.submit(1, () => ({ type: 't' }));
    const asks = async (key) => {
      const page = await open(t, fleet, '#/job?id=2');
      await page.getByLabel('API key').fill(key);
      await click(page, 'Use key');
      await click(page, 'Take permits back: job 2');
      return page;
    };
    const [refused, page, stale] = [await asks(app), await asks(admin), await asks(admin)];
    assert.match(await fleet.shell('weir stats'), /weir release \d+ --force/);
    await click(refused, 'Take them back');
    await sees(refused, 'This needs an API key with the role admin.');
    await click(page, 'Take them back');
    await sees(page, 'are back');
    assert.equal((await fleet.job(2)).state, 'QUEUED');

    await click(page, 'Workers', 'link');
    await page.getByRole('row', { name: 'hung Slot taken t 1 of 1' }).waitFor();
    await sees(page, 'If it has hung, restart that worker');
    assert.match(await fleet.shell('weir stats'), /1 slot taken by work with no permits/);
    assert.match(await fleet.metrics(), /^weir_stale_slots 1$/m);

    fleet.write('weir.yaml', '{lease: 1h, pools: {gpu: 1}, types: {t: {pools: [gpu]}}}');
    await fleet.coordinator.logs(/reloaded/);
    fleet.worker('t', 'sleep 1000');
    await fleet.reaches(2, 'RUNNING');
    await click(stale, 'Take them back');
    await sees(stale, 'it may have ended');
    assert.equal((await fleet.job(2)).state, 'RUNNING');
  });

  test('a full pool, where the suggested command helps', async (t) => {
    const fleet = await stage(t, { pools: { host: { limit: 8 } } }, 5);
    fleet.fetcher();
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
    fleet.fetcher('--slots', '1');
    await expectCause(t, fleet, 'WORKERS_BUSY', /14 jobs are waiting, which will take about \d/);
  });

  test('a slow upstream, though it fills the pool too', async (t) => {
    const fleet = await stage(t, {
      pools: { host: { breaker: false, adaptive: false } },
      types: { fetch: { timeout: '1s' } },
    });
    fleet.fetcher();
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
    const metrics = await fleet.metrics();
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
