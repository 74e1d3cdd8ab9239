// One headless browser for each file of tests. CHROMIUM is its path, unless FIREFOX is.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { chromium, firefox } from 'playwright-core';
import { PATIENCE_MS, serve } from './fleet.js';

const browser = await (process.env.FIREFOX
  ? firefox.launch({ channel: 'moz-firefox', executablePath: process.env.FIREFOX })
  : chromium.launch({
      executablePath: process.env.CHROMIUM,
      args: ['--disable-gpu', '--disable-quic'],
    }));
after(() => browser.close());

/** Firefox's driver can't double-click or set a theme, and reports no download or refused frame. */
export const CHROMIUM_ONLY = { skip: Boolean(process.env.FIREFOX) };

/** A tab that closes with the test `t`. */
export async function newTab(t, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  t.after(() => page.context().close());
  return page;
}

/** Opens the dashboard. An exception, a breach of its policy or a request elsewhere fails the test. */
export async function open(t, fleet, hash = '', options = {}) {
  const page = await newTab(t, options);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on(
    'console',
    (message) => message.text().includes('Content Security Policy') && faults.push(message.text()),
  );
  page.on(
    'request',
    (request) => request.url().startsWith(`${fleet.url}/`) || faults.push(request.url()),
  );
  t.after(() => assert.deepEqual(faults, []));
  await page.goto(`${fleet.url}/${hash}`);
  return page;
}

/** Opens an EventSource on another site. The result waits until it has had just these events. */
export async function listen(t, url) {
  const page = await newTab(t);
  await page.goto(`http://localhost:${await serve(t, (_, response) => response.end())}`);
  await page.evaluate((url) => {
    const [source, seen] = [new EventSource(url), (window.seen = [])];
    source.onmessage = ({ data }) => seen.push(JSON.parse(data));
    source.onerror = () => source.readyState === EventSource.CLOSED && seen.push('closed');
    for (const name of ['bytes', 'restart', 'end'])
      source.addEventListener(name, ({ data }) => seen.push(`${name} ${data}`));
  }, url);
  return async (...events) => {
    await page.waitForFunction((count) => window.seen.length >= count, events.length);
    assert.deepEqual(await page.evaluate(() => window.seen), events);
  };
}

export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const click = (scope, name, role = 'button') =>
  scope.getByRole(role, { name, exact: true }).click();
export const poolRow = (page, pool) =>
  page.getByRole('article', { name: `Pool ${pool}`, exact: true });
export const ids = (scope) => scope.locator('tbody td:first-child').allInnerTexts();
export const row = (scope, text) => scope.locator('tbody tr', { hasText: text });
