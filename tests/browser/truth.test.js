// What the pages say must be so.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { click, open, poolRow, row, sees } from './browser.js';
import { Fleet, eventually, serve } from './fleet.js';

const MASK = '••••••';
const fetchOf = (url, more) => ({ type: 'fetch', json: JSON.stringify({ url, ...more }) });
const shown = (page, name) => page.getByRole('region', { name }).locator('pre').innerText();

test('only secrets are masked, and the page says so and can show them', async (t) => {
  const harmless = [
    'https://shop.example/find?zipcode=10115,3',
    "<a href='/s?keyword=shoes&author=ann'>",
    'row 500',
  ];
  const port = await serve(t, ({ headers }, response) =>
    response.end([...harmless, `you sent ${headers['x-own']}`, '/a?token=s3cret,4'].join('\n')),
  );
  const fleet = await Fleet.start(t);
  const url = `http://127.0.0.1:${port}/`;
  const mistyped = [
    { headers: ['Authorization: hunter22'] },
    { headers: [['X-Api-Key', 'hunter22']] },
    { headers: [{ name: 'X-Own', value: 'hunter22' }] },
    { headers: 'X-Own: hunter22' },
    { Header: { 'X-Own': 'hunter22' } },
    { haeders: { 'X-Own': 'hunter22' } },
  ];
  await fleet.submit(1, () => fetchOf(url, { headers: { 'X-Own': 'hunter22' } }));
  await fleet.submit(mistyped.length, (i) => fetchOf(url, mistyped[i]));
  fleet.fetcher();
  await fleet.reaches(1, 'SUCCEEDED');
  const page = await open(t, fleet, '#/job?id=1');
  const result = JSON.parse(await shown(page, 'Result')).body;
  for (const text of [...harmless, `you sent ${MASK}`, `token=${MASK},4`])
    assert.ok(result.includes(text), text);
  await click(page, 'Secrets are masked: show them');
  await sees(page, 'you sent hunter22');
  for (const [i] of mistyped.entries()) {
    await page.evaluate((id) => (location.hash = `#/job?id=${id}`), i + 2);
    await sees(page.locator('h1'), `Job ${i + 2}`);
    await sees(page, 'Secrets are masked');
    assert.doesNotMatch(await page.content(), /hunter22/);
  }
});

test('JSON is shown as it is stored', async (t) => {
  const fleet = await Fleet.start(t);
  const texts = [
    '{"902":1,"17":2}',
    '{"a":1,"a":2}',
    '{"headers":["id","name"],"key":"a","code":[1.50,{},"\\u00e9"]}',
  ];
  await fleet.submit(texts.length, (i) => ({ type: 't', raw: btoa(texts[i]) }));
  for (const [i, text] of texts.entries()) {
    const page = await open(t, fleet, `#/job?id=${i + 1}`);
    assert.equal((await shown(page, 'Payload')).replace(/\s/g, ''), text);
    assert.ok(await page.locator('#reveal').isHidden());
  }
});

test('a host that asks for ten minutes is not forecast by the others’ pace', async (t) => {
  const port = await serve(t, ({ headers }, response) =>
    (headers.host.startsWith('localhost')
      ? response.writeHead(429, { 'Retry-After': '600' })
      : response
    ).end(),
  );
  const fleet = await Fleet.start(t);
  await fleet.submit(40, (i) =>
    fetchOf(`http://${i < 10 ? 'localhost' : '127.0.0.1'}:${port}/${i}`),
  );
  fleet.fetcher();
  await fleet.reaches(40, 'SUCCEEDED');
  const says = /jobs are waiting, and the next probe may go in (9m|10m)/;
  await sees(poolRow(await open(t, fleet), 'host'), says);
  assert.match(await fleet.shell('weir stats'), says);
});

test('after a restart the forecast goes by the time since', async (t) => {
  const fleet = await Fleet.start(t, { config: { pools: { gpu: 1 } } });
  await fleet.submit(3000, (i) => ({ type: 't', key: `${i}`, pools: ['gpu'] }));
  fleet.worker('t', 'sleep 0.1');
  await fleet.reaches(2, 'SUCCEEDED');
  fleet.coordinator.kill();
  await once(fleet.coordinator, 'exit');
  const began = Date.now();
  await fleet.startCoordinator();
  await eventually(async () => assert.ok((await fleet.pool('gpu')).attempts.SUCCEEDED >= 10));
  const {
    pools,
    suggestions: [{ waiting, backlog_time }],
  } = await fleet.call('Admin/Stats');
  const pace = pools.find(({ name }) => name === 'gpu').attempts.SUCCEEDED / (Date.now() - began);
  assert.ok(parseFloat(backlog_time) < (1.5 * waiting) / pace / 1000, backlog_time);
  await sees(await open(t, fleet), /will take about \d+m/);
});

test('the oldest wait does not drop when a job comes back from a retry', async (t) => {
  const fleet = await Fleet.start(t, {
    config: {
      pools: { gpu: 1 },
      types: { t: { pools: ['gpu'], backoff: { initial: '10ms', max: '10ms' } } },
    },
  });
  const go = `${fleet.folder}/go`;
  await fleet.submit(20, (i) => ({ type: 't', key: `${i}` }));
  fleet.worker(
    't',
    `[ $WEIR_JOB_ID = 1 ] || sleep 1000; until [ -e ${go} ]; do sleep 0.1; done; exit 75`,
  );
  const oldest = async () => parseFloat((await fleet.pool('gpu')).oldest_wait);
  await eventually(async () => assert.ok((await oldest()) > 3));
  fleet.write('go', '');
  await fleet.reaches(2, 'RUNNING');
  await fleet.reaches(1, 'QUEUED');
  assert.ok((await oldest()) > 3);
  const metrics = await fleet.metrics();
  for (const name of [
    /weir_pool_oldest_wait_seconds\{pool="gpu"\} (.*)/,
    /weir_type_oldest_wait_seconds\{type="t"\} (.*)/,
  ])
    assert.ok(metrics.match(name)[1] > 3);
  const text = await poolRow(await open(t, fleet), 'gpu')
    .locator('[data-key=Oldest] dd')
    .innerText();
  assert.ok(parseFloat(text) > 3, text);
});

test('a pool shows every cause that holds, and what a reset restores', async (t) => {
  const fleet = await Fleet.start(t, {
    config: { pools: { api: 2 }, types: { t: { pools: ['api'] } } },
  });
  await fleet.submit(126, (i) => ({ type: 't', key: `${i}`, timeout: '0.1s' }));
  const worker = fleet.worker('t', 'sleep 1000');
  const page = await open(t, fleet, '#/pool?name=api');
  await sees(page, 'Slow upstream');
  await click(page, 'Pause: pool api');
  worker.kill();
  for (const label of ['Slow upstream', 'Paused', 'No worker'])
    await sees(poolRow(page, 'api').locator('.title'), label);
  for (const text of [await page.locator('main').innerText(), await fleet.shell('weir stats')]) {
    assert.match(text, /Pool api is paused/);
    assert.doesNotMatch(text, /No job is queued/);
  }
  await fleet.shell('weir pool set api --limit 9');
  await click(page, 'Reset limit');
  await sees(page.getByRole('dialog'), 'what the config has: limit 2');
});

test('a failed job whose key has a newer one is marked as replaced', async (t) => {
  const fleet = await Fleet.start(t, { config: { types: { t: { on_duplicate: 'replace' } } } });
  fleet.worker('t', 'grep good || exit 65');
  await fleet.shell(
    '! weir submit t --key a.md --raw bad --wait; weir submit t --key a.md --raw good --wait',
  );
  const page = await open(t, fleet, '#/jobs?state=FAILED');
  await row(page, 'replaced by 2').waitFor();
  assert.equal(await row(page, 'a.md').getByRole('button').count(), 0);
  await click(page, '2', 'link');
  await page.getByRole('heading', { name: 'Succeeded' }).waitFor();
  assert.match(
    await fleet.shell('weir list; weir explain 1'),
    /FAILED \(replaced\)[^]*job 2 has the same key/,
  );
});

test('all times are local', async (t) => {
  const fleet = await Fleet.start(t);
  await fleet.submit(1, () => ({ type: 't', delay: '3600s' }));
  const page = await open(t, fleet, '#/job?id=1', { timezoneId: 'Asia/Kolkata' });
  const local = new Date((await fleet.job(1)).start_at).toLocaleTimeString('en-GB', {
    timeZone: 'Asia/Kolkata',
  });
  await sees(page.locator('.reasons'), local);
  await sees(page.locator('.facts'), local);
  assert.doesNotMatch(await page.locator('main').innerText(), /UTC/);
});
