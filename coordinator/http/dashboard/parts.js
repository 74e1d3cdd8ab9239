// Pieces that several pages use.
import { h } from './dom.js';
import { date, number, relative, words } from './format.js';
import { readable } from './mask.js';

/**
 * @param {string} page
 * @param {Record<string, string | undefined>} query Empty values are left out.
 */
export function href(page, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return `#/${page}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

/** @param {string} hash */
export function go(hash) {
  if (hash === location.hash) dispatchEvent(new Event('changed'));
  location.hash = hash;
}

/** @param {string} tenant */
export const tenantLink = (tenant) => tenant && h('a', { href: href('jobs', { tenant }) }, tenant);

/** @param {Uint64} id */
export const jobLink = (id) => h('a', { href: href('job', { id }) }, id);

/** @param {string} name */
export const poolLink = (name) => h('a', { href: href('pool', { name }) }, name);

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, {}, text);

/** @type {Record<string, Tone>} */
const TONES = {
  SUCCEEDED: 'good',
  RUNNING: 'busy',
  FAILED: 'bad',
  REJECTED: 'bad',
  LOST: 'bad',
  EXPIRED: 'bad',
  BLOCKED: 'bad',
  TIMED_OUT: 'warn',
  OVERLOADED: 'warn',
  STOPPING: 'warn',
};

/** @param {string} state Of a job or a holding, or an attempt's ending. */
export const stateBadge = (state) => badge(TONES[state] ?? 'quiet', words(state));

/** @param {Job} job */
export const stateOfJob = ({ state, replaced_by, awaited_signal, behind, blocks_sequence }) => [
  stateBadge(state),
  awaited_signal && h('small', {}, ` for ${awaited_signal}`),
  behind !== '0' && h('small', {}, ' behind ', jobLink(behind)),
  blocks_sequence && h('small', {}, ' blocks its sequence'),
  replaced_by && h('small', {}, ' replaced', replaced_by !== '0' && [' by ', jobLink(replaced_by)]),
];

/** @param {Job} job Its page has the whole. */
export function subjectOf({ subject }) {
  const letters = [...readable(subject)];
  if (letters.length > 110) letters.splice(40, letters.length - 105, '…');
  return h('code', {}, letters.join(''));
}

/** @param {string} time */
export const when = (time) => h('time', { datetime: time, title: date(time) }, relative(time));

/** The names of the buttons whose actions have not ended. */
const busy = new Set();

/**
 * @param {string} text
 * @param {() => unknown} action
 * @param {string} [subject] Tells it from others of the same text, for those who can't see its place.
 */
export function button(text, action, subject) {
  const name = subject ?? text;
  const onclick = async () => {
    if (busy.has(name)) return;
    busy.add(name);
    try {
      await action();
    } finally {
      busy.delete(name);
    }
  };
  return h(
    'button',
    { type: 'button', onclick, 'aria-label': subject && `${text}: ${subject}` },
    text,
  );
}

/**
 * @param {Child} title
 * @param {Child[]} rest
 */
export const heading = (title, ...rest) => h('div.heading', {}, h('h1', {}, title), rest);

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const section = (title, ...content) =>
  h('section', { 'data-key': title, 'aria-label': title }, h('h2', {}, title), content);

/** @param {Child[]} content */
export const nothing = (...content) => h('p.nothing.card', {}, content);

/** @param {[string, Child][]} pairs Those with no value are left out. */
export const facts = (pairs) =>
  h(
    'dl.facts',
    {},
    pairs.map(
      ([name, value]) =>
        value && h('div', { 'data-key': name }, h('dt', {}, name), h('dd', {}, value)),
    ),
  );

/**
 * @param {number} used
 * @param {number} limit
 */
export const meter = (used, limit) =>
  h(
    'svg.meter',
    { 'aria-hidden': 'true' },
    h('rect', { width: `${Math.min(1, used / limit || 0) * 100}%`, height: '100%' }),
  );

/** @param {Job} job */
export const progressOf = ({ progress }) =>
  progress &&
  h(
    'span.progress',
    {},
    +progress.total > 0 && meter(+progress.done, +progress.total),
    `${number(progress.done)}${+progress.total > 0 ? ` of ${number(progress.total)}` : ''} ${progress.message}`,
  );

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {Record<string, (row: Row) => Child>} columns By title and classes, such as "Queued.number".
 */
export function table(rows, keyOf, columns) {
  const cells = Object.entries(columns).map(([name, cell]) => {
    const [title] = name.split('.');
    return { title, classes: name.slice(title.length), cell };
  });
  const head = cells.map(({ title, classes }) => h(`th${classes}`, { scope: 'col' }, title));
  const body = rows.map((row) =>
    h(
      'tr',
      { 'data-key': keyOf(row) },
      cells.map(({ title, classes, cell }) =>
        h(`td${classes}`, { 'data-title': title }, cell(row)),
      ),
    ),
  );
  return h(
    'div.table.card',
    {},
    h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, body)),
  );
}
