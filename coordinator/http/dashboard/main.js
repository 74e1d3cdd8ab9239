// Shows the page that the address names, and keeps it up to date.
import { Refusal, apiKey } from './api.js';
import { audit } from './audit.js';
import { find, form, h, patch } from './dom.js';
import { capital, clock } from './format.js';
import { job } from './job.js';
import { jobs } from './jobs.js';
import { MASK, secrets } from './mask.js';
import { overview } from './overview.js';
import { heading, nothing } from './parts.js';
import { pool } from './pool.js';
import { schedules } from './schedules.js';
import { workers } from './workers.js';

const REFRESH_MS = 1000;

/** @type {Map<string, {view: View, tab: string}>} */
const ROUTES = new Map([
  ['/', { view: overview, tab: '#/' }],
  ['/pool', { view: pool, tab: '#/' }],
  ['/jobs', { view: jobs, tab: '#/jobs' }],
  ['/job', { view: job, tab: '#/jobs' }],
  ['/schedules', { view: schedules, tab: '#/schedules' }],
  ['/workers', { view: workers, tab: '#/workers' }],
  ['/audit', { view: audit, tab: '#/audit' }],
]);

const main = find('main');
let loads = 0;
let timer = 0;
/** @type {string | undefined} */
let drawnHash;
/** @type {Map<number, number>} How far each entry of the history was scrolled. */
const scrolls = new Map();
let entry = 0;
let arriving = false;

/** @param {string} key */
function useKey(key) {
  apiKey.set(key);
  load();
}

/**
 * @param {Refusal} refusal
 * @returns {Page}
 */
function refusalPage({ code, message }) {
  if (code !== 'UNAUTHENTICATED' && code !== 'PERMISSION_DENIED') {
    return {
      title: 'Not found',
      body: [heading('Not found'), nothing(`${capital(message)}.`)],
      live: false,
    };
  }
  const body = form(
    'form.login.card',
    (fields) => useKey(fields.key.trim()),
    h('h1', {}, 'This coordinator needs an API key'),
    h(
      'p',
      {},
      'The role ',
      h('code', {}, 'read'),
      ' can look, and ',
      h('code', {}, 'admin'),
      ' can change things too. The key is kept until this tab closes.',
    ),
    h(
      'label',
      {},
      'API key',
      h('input', {
        name: 'key',
        type: 'password',
        required: true,
        pattern: '\\s*[!-~]+\\s*',
        autocomplete: 'off',
      }),
    ),
    (apiKey.get() || code === 'PERMISSION_DENIED') &&
      h('p.refused', { role: 'alert' }, `${capital(message)}.`),
    h('button.primary', {}, 'Use key'),
  );
  return { title: 'API key', body, live: false };
}

/** @param {Page} page */
function draw({ title, body, live, draft }) {
  const label = document.activeElement?.ariaLabel;
  const focused = /** @type {HTMLElement | null} */ (main.querySelector(':focus'));
  const [from, to] = [drawnHash, location.hash].map((hash) => hash?.split('?')[0]);
  if (from !== to) main.replaceChildren();
  patch(main, body);
  if (drawnHash !== undefined && drawnHash !== location.hash) {
    main.querySelectorAll('form').forEach((each) => each.reset());
  }
  if (arriving) scrollTo(0, scrolls.get(entry) ?? 0);
  arriving &&= draft === true;
  drawnHash = location.hash;
  // An element that is moved loses the focus.
  const twin = () =>
    [...main.querySelectorAll('input')].find((each) => label && each.ariaLabel === label);
  if (focused) (focused.isConnected ? focused : (twin() ?? main)).focus({ preventScroll: true });
  /** @type {HTMLInputElement | null} */ (main.querySelector('.login input'))?.select();
  document.title = `${title} · Weir`;
  find('#forget').hidden = !apiKey.get();
  find('#reveal').hidden = !secrets.shown && !main.textContent?.includes(MASK);
  patch(find('#reveal'), secrets.shown ? 'Mask secrets' : 'Secrets are masked: show them');
  report('', live ? 'Live' : `As of ${clock(Date.now())}`);
}

/**
 * @param {string} trouble
 * @param {string} freshness
 */
function report(trouble, freshness) {
  patch(find('#trouble'), trouble);
  patch(find('#freshness'), freshness);
  find('#freshness').classList.toggle('live', freshness === 'Live');
}

// Only the newest load draws, so a slow answer never covers a later page.
async function load() {
  const mine = ++loads;
  clearTimeout(timer);
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  const route = ROUTES.get(path || '/');
  for (const link of document.querySelectorAll('header nav a')) {
    link.ariaCurrent = link.getAttribute('href') === route?.tab ? 'page' : null;
  }
  let again = false;
  const [began, refreshing] = [performance.now(), drawnHash === location.hash];
  try {
    if (!route) throw new Refusal('NOT_FOUND', 'there is no such page');
    for await (const page of route.view(new URLSearchParams(query))) {
      if (mine !== loads) return;
      if (!page.draft || !refreshing) draw(page);
      again = page.live;
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (mine !== loads) return;
    again = !['UNAUTHENTICATED', 'PERMISSION_DENIED', 'NOT_FOUND', 'INVALID_ARGUMENT'].includes(
      error.code,
    );
    if (again)
      report(`${capital(error.message)}. Trying again; anything below is out of date.`, 'Offline');
    else draw(refusalPage(error));
  }
  // A hidden tab gets no frames, so it asks nothing of the coordinator.
  // A long search is repeated less often.
  const rest = find('#trouble').textContent ? 0 : 4 * (performance.now() - began);
  if (again) {
    const next = () => requestAnimationFrame(() => mine === loads && load());
    timer = setTimeout(next, Math.max(REFRESH_MS, rest));
  }
}

function arrive() {
  scrolls.set(entry, scrollY);
  if (history.state === null) history.replaceState(Math.random(), '');
  [entry, arriving] = [history.state, true];
  secrets.shown = false;
  secrets.known.clear();
  load();
}

history.scrollRestoration = 'manual';
addEventListener('hashchange', arrive);
addEventListener('changed', load);
find('#reveal').onclick = () => {
  secrets.shown = !secrets.shown;
  load();
};
find('#forget').onclick = () => useKey('');
arrive();
