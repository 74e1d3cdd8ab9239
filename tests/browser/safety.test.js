// Users' text, credentials, keys and other sites.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CHROMIUM_ONLY, poolRow, click, newTab, open, sees } from './browser.js';
import { Fleet, eventually, serve } from './fleet.js';

test('markup in payloads, keys, names and errors stays text', async (t) => {
  const markup = '"><img src><b id>&amp;</b>';
  const fleet = await Fleet.start(t, { config: { pools: { each: { limit: 1, per_key: true } } } });
  const raw = Buffer.from(`${markup}\u202e\x1b`).toString('base64');
  await fleet.submit(3, (i) => ({
    type: i ? 'hang' : 'fail',
    raw,
    key: markup + i,
    tenant: markup,
    pools: [`each:${markup}`],
  }));
  fleet.worker('fail', 'cat >&2; exit 65', '--name', markup);
  await eventually(async () => assert.equal((await fleet.job(1)).state, 'FAILED'));
  fleet.worker('hang', 'sleep 1000', '--name', markup);

  const page = await open(t, fleet);
  const pages = [
    ['', 'A pool is full'],
    ['pool?name=each', 'Pool'],
    [`jobs?type=${encodeURIComponent(markup)}`, 'Jobs'],
    ['workers', 'workers'],
    ['jobs', 'Jobs'],
    ['job?id=1', 'Job 1'],
  ];
  for (const [hash, title] of pages) {
    await page.goto(`${fleet.url}/#/${hash}`);
    await sees(page.locator('h1'), title);
    assert.ok((await page.locator('main').textContent()).includes(markup), hash);
    assert.equal(await page.locator('main img, main b[id]').count(), 0, hash);
  }
  const text = `${markup}\\u202e\\u001b`;
  assert.deepEqual(await page.locator('pre').allInnerTexts(), [`${text}\n`, text]);
});

test('credentials in headers and URLs are masked', async (t) => {
  const port = await serve(t, (request, response) =>
    response
      .writeHead(request.url.startsWith('/0') ? 200 : 404, { 'Set-Cookie': 'id=hunter2' })
      .end(`saw ${request.url}`),
  );
  const fleet = await Fleet.start(t);
  const urlOf = (i) => `http://me:hunter2@127.0.0.1:${port}/${i}?page=7&api_key=hunter2`;
  const headers = {
    Authorization: 'Bearer hunter2',
    'X-Anything': 'hunter2',
    Accept: 'text/plain',
    Location: '/login?next=/home?token=hunter2',
  };
  await fleet.submit(2, (i) => ({
    type: 'fetch',
    key: urlOf(i),
    json: JSON.stringify({ url: urlOf(i), headers }),
  }));
  fleet.worker('fetch', null, '--allow-net', '127.0.0.1/32');

  const page = await open(t, fleet);
  for (const [hash, ...texts] of [
    ['job?id=1', '"set-cookie": "••••••"', '"Authorization": "••••••"', '"Accept": "text/plain"'],
    ['job?id=2', 'Rejected', `http://••••••@127.0.0.1:${port}/1?page=7&api_key=••••••`],
    ['jobs', '2 jobs, newest first', 'api_key=••••••'],
  ]) {
    await page.goto(`${fleet.url}/#/${hash}`);
    for (const text of texts) await sees(page, text);
    assert.doesNotMatch(await page.content(), /hunter2/);
  }
});

test('it asks for a key, and says what the key may not do', async (t) => {
  const [admin, reader] = ['a'.repeat(20), 'r'.repeat(20)];
  const fleet = await Fleet.start(t, { keys: [`admin:${admin}`, `read:${reader}`] });
  const page = await open(t, fleet);
  const enter = async (key) => {
    await page.locator('input[type=password]:focus').waitFor();
    await page.keyboard.type(`${key}\n`);
  };
  await enter('wrong');
  await sees(page, 'does not know this API key');
  await enter(reader);
  await click(page, 'Pause: pool sources');
  await sees(page, 'This needs an API key with the role admin.');

  await click(page, 'Forget key');
  await enter(admin);
  await page.reload();
  await click(page, 'Pause: pool sources');
  await sees(poolRow(page, 'sources'), 'Paused');
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
});

test('a page of another origin can neither drive it nor frame it', CHROMIUM_ONLY, async (t) => {
  const fleet = await Fleet.start(t);
  const port = await serve(t, (_, response) =>
    response.writeHead(200, { 'Content-Type': 'text/html' }).end('<body>'),
  );
  const page = await newTab(t);
  const url = `${fleet.url}/weir.v1.Admin/SetPaused`;
  const post = () =>
    page.evaluate(
      (to) =>
        fetch(to, {
          method: 'POST',
          mode: 'no-cors',
          body: '{"pool": "sources", "paused": true}',
        }).then(() => {}),
      url,
    );

  for (const host of ['localhost', '127.0.0.1']) {
    await page.goto(`http://${host}:${port}`);
    const [response] = await Promise.all([page.waitForResponse(url), post()]);
    assert.equal(response.status(), 403);
    await assert.rejects(
      page.evaluate(
        (from) => fetch(from).then((read) => read.text()),
        `${fleet.url}/admin/health-detailed`,
      ),
    );
    await Promise.all([
      page.waitForEvent('console', (message) => message.text().includes('frame-ancestors')),
      page.setContent(`<iframe src="${fleet.url}"></iframe>`),
    ]);
  }
  assert.equal((await fleet.pool('sources')).paused, false);

  await page.goto(fleet.url);
  await post();
  assert.equal((await fleet.pool('sources')).paused, true);
});
