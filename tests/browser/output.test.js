// Server-sent events and callbacks, as a page of another site uses them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { test } from 'node:test';
import { listen } from './browser.js';
import { Fleet, eventually } from './fleet.js';

const KEY = 'k'.repeat(20);

const until = (fleet, file) => `until [ -e ${fleet.folder}/${file} ]; do sleep 0.05; done`;

async function linkTo(fleet, id, valid_for) {
  return (await fleet.call('Jobs/GetOutputUrl', { id, valid_for })).url;
}

const post = async (url, body = '') => (await fetch(url, { method: 'POST', body })).status;

test('one coordinator', async (t) => {
  const fleet = await Fleet.start(t, { keys: [`admin:${KEY}`] });
  const submit = async (type) => (await fleet.call('Jobs/Submit', { jobs: [{ type }] })).answers[0];

  await t.test(
    'an EventSource gets text as text, starts again on a retry, and stops',
    async (t) => {
      const forged = 'a\r\n\nevent: end\ndata: 1\n\n\0\u2028';
      fleet.worker(
        'twice',
        `if [ $WEIR_ATTEMPT = 1 ]; then weir job emit first; ${until(fleet, 'fail')}; exit 1; fi
       weir job emit <${fleet.write('forged', forged)}
       weir job emit --json '{"a":\n1}'; printf '\\377' | weir job emit --raw`,
      );
      const { id } = await submit('twice');
      const hasHad = await listen(t, await linkTo(fleet, id));
      await hasHad('first');
      fleet.write('fail', '');
      const end = 'end {"state":"SUCCEEDED"}';
      await hasHad('first', 'restart {}', forged, { a: 1 }, 'bytes "/w=="', end, 'closed');

      const read = (query, headers) => fetch(`${fleet.url}/jobs/${id}/output${query}`, { headers });
      const key = { 'X-API-Key': KEY };
      assert.equal((await read('')).status, 401);
      assert.equal((await read('?cursor=nonsense', key)).status, 400);
      const [, cursor] = /id: (.*)/.exec(await (await read('', key)).text());
      const count = async (id) =>
        (await (await read(`?cursor=${cursor}`, { ...key, 'Last-Event-ID': id })).text()).match(
          /^id:/gm,
        ).length;
      assert.deepEqual([await count(''), await count('start')], [3, 4]);
    },
  );

  await t.test(
    'a link ends its stream when it expires, and then looks like a wrong one',
    async () => {
      const link = await linkTo(fleet, (await submit('idle')).id, '1s');
      await (await fetch(link)).text();
      const [expired, wrong] = [await fetch(link), await fetch(`${fleet.url}/output/abc`)];
      assert.deepEqual([expired.status, await expired.text()], [404, await wrong.text()]);
    },
  );

  await t.test('a callback takes one POST of up to 1 MiB, and no GET', async () => {
    fleet.worker('hook', 'weir job emit "$(weir job callback-url done)"; sleep 1000');
    const { id } = await submit('hook');
    const url = await eventually(async () => new URL(await fleet.shell(`weir output ${id}`)).href);
    assert.equal((await fetch(url)).status, 405);
    const { ok, headers } = await fetch(url, { method: 'OPTIONS' });
    assert.deepEqual([ok, headers.get('Access-Control-Allow-Origin')], [true, '*']);
    assert.equal(await post(url.replace('/callbacks/', '/callbacks/A')), 404);
    const tooLarge = `head -c 1048577 /dev/zero | curl -s -w %{http_code} --data-binary @- ${url}`;
    assert.match(await fleet.shell(tooLarge), /413$/);
    assert.deepEqual((await Promise.all([post(url), post(url)])).sort(), [200, 404]);
    assert.match(await fleet.metrics(), /^weir_signals_total\{type="hook"\} 1$/m);
    assert.doesNotMatch(await fleet.metrics(), /weir_signals_total\{type="twice"/);
  });

  await t.test(
    "streams are bounded, leave room for other requests, and don't delay a stop",
    async () => {
      const link = await linkTo(fleet, (await submit('idle')).id);
      const open = async () => (await once(get(link, { agent: false }), 'response'))[0];
      const streams = [];
      while (streams.length < 250)
        streams.push(...(await Promise.all(Array.from({ length: 50 }, open))));
      streams.forEach((stream) => stream.on('error', () => {}).resume());
      const refused = await fetch(link);
      assert.match(await refused.text(), /^retry: \d+\n: too many/);
      assert.equal(refused.headers.get('Connection'), 'close');
      assert.match(await fleet.shell(`curl -s ${fleet.url}/healthz`), /ok/);
      streams.slice(1).forEach((stream) => stream.destroy());
      await eventually(async () => assert.match(await fleet.metrics(), /^weir_output_readers 1$/m));
      fleet.coordinator.kill('SIGTERM');
      assert.deepEqual(await once(fleet.coordinator, 'exit'), [0, null]);
    },
  );
});
