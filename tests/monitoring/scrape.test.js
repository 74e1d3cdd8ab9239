// A real Prometheus scrapes a real coordinator and worker, and runs every query that we ship.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Fleet, eventually } from '../browser/fleet.js';

const FILES = fileURLToPath(new URL('../../k8s/weir/files', import.meta.url));
const KEY = 'k'.repeat(20);

const selectorsIn = (query) => query.match(/\bweir_\w+(\{[^}]*\})?/g) ?? [];

test('Prometheus', async (t) => {
  const fleet = await Fleet.start(t, { keys: [`admin:${KEY}`] });
  const [, workerUrl] = await fleet
    .worker('echo', 'cat', '--revision', 'v"1', '--http', '127.0.0.1:0')
    .logs(/ http=(\S+)/);
  await fleet.shell('weir submit echo --raw hello --pool sources --resource lora:acme=1 --wait');
  const urls = [fleet.url, workerUrl, ...(await Fleet.startCluster(t)).urls];
  const config = {
    global: { scrape_interval: '1s' },
    rule_files: [join(FILES, 'alerts.yaml')],
    scrape_configs: [
      {
        job_name: 'weir',
        authorization: { credentials: KEY },
        static_configs: [{ targets: urls.map((url) => new URL(url).host) }],
      },
    ],
  };
  const [, address] = await fleet
    .spawn('prometheus', [
      `--config.file=${fleet.write('prometheus.yaml', JSON.stringify(config))}`,
      `--storage.tsdb.path=${join(fleet.folder, 'tsdb')}`,
      '--web.listen-address=127.0.0.1:0',
    ])
    .logs(/Listening on.* address=(\S+)/);

  async function ask(path, parameters = {}) {
    const answer = await (
      await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)
    ).json();
    assert.equal(answer.status, 'success', `${parameters.query}: ${answer.error}`);
    return answer.data;
  }
  const expectSeries = async (query) =>
    assert.notEqual((await ask('query', { query })).result.length, 0, `nothing matches ${query}`);
  await eventually(() => expectSeries('count(sum_over_time(up[1m]) >= 2) == 5'));

  await t.test('finds nothing to complain of in the metrics', async () => {
    for (const url of urls)
      await fleet.shell(
        `set -o pipefail; curl -sf -H 'X-API-Key: ${KEY}' ${url}/metrics | promtool check metrics`,
      );
  });

  await t.test('has a series for a resource, and none for its keys', async () => {
    await expectSeries('weir_resource_on_worker{resource="lora"}');
    assert.doesNotMatch(await fleet.metrics(), /acme/);
  });

  await t.test('has the series of every alert', async () => {
    const [{ rules }] = (await ask('rules')).groups;
    assert.notEqual(rules.length, 0);
    for (const { query } of rules) {
      assert.notEqual(selectorsIn(query).length, 0, query);
      for (const selector of selectorsIn(query)) await expectSeries(selector);
    }
  });

  await t.test('has an answer for every panel and variable of the Grafana dashboard', async () => {
    const { panels, templating } = JSON.parse(readFileSync(join(FILES, 'grafana.json'), 'utf8'));
    const values = { __rate_interval: '1m', __range: '1h' };
    for (const { name, query, allValue } of templating.list.filter(
      (each) => each.type === 'query',
    )) {
      values[name] = allValue;
      await expectSeries(selectorsIn(query)[0]);
    }
    const targets = panels.flatMap((panel) => panel.targets ?? []);
    assert.notEqual(targets.length, 0);
    for (const { expr, legendFormat } of targets) {
      const query = expr.replace(
        /\$(\w+)/g,
        (_, name) => values[name] ?? assert.fail(`no variable ${name}`),
      );
      const labels = [...legendFormat.matchAll(/\{\{(\w+)\}\}/g)].map(([, label]) => label);
      for (const selector of selectorsIn(query)) await expectSeries(selector);
      const [series] = (await ask('query', { query })).result;
      assert.ok(series && labels.every((label) => label in series.metric), query);
    }
  });
});
