// Jobs, filtered and paged. The list is not live, so that rows don't move under the pointer.
import { jobButton, retryAllFailed } from './actions.js';
import { call } from './api.js';
import { form, h } from './dom.js';
import { count, number, words } from './format.js';
import { button, heading, href, jobLink, nothing, stateBadge, table, when } from './parts.js';

const PAGE_SIZE = 50;
const STATES = [
  'WAITING',
  'SCHEDULED',
  'QUEUED',
  'RUNNING',
  'SUCCEEDED',
  'FAILED',
  'CANCELLED',
  'SUPERSEDED',
];

/**
 * For each page that has been linked to, the one before it. The API pages only one way.
 * @type {Map<string, string>}
 */
const newer = new Map();

/** @param {string} hash */
function go(hash) {
  if (hash === location.hash) dispatchEvent(new Event('changed'));
  location.hash = hash;
}

/**
 * @param {Filter} filter
 * @param {string[]} types
 */
function filters(filter, types) {
  /** @type {(name: 'type' | 'state', values: string[], label: (value: string) => string) => Child} */
  const choice = (name, values, label) => {
    const options = [...new Set(['', ...values, filter[name] ?? ''])].map((value) =>
      h('option', { value, selected: value === filter[name] }, value ? label(value) : 'Any'),
    );
    const onchange = (/** @type {{target: HTMLSelectElement}} */ event) =>
      event.target.form?.requestSubmit();
    return h('label', {}, words(name), h('select', { name, onchange }, options));
  };
  return h(
    'div.filters',
    {},
    form(
      'form.search',
      (fields) => go(href('jobs', fields)),
      choice('type', types, String),
      choice('state', STATES, words),
      h(
        'label.wide',
        {},
        'Key',
        h('input', {
          name: 'key',
          value: filter.key,
          placeholder: 'The whole key',
          spellcheck: 'false',
        }),
      ),
      h('button', {}, 'Search'),
    ),
    form(
      'form.open',
      (fields) => go(href('job', fields)),
      h(
        'label',
        {},
        'Job',
        h('input', {
          name: 'id',
          inputmode: 'numeric',
          pattern: '[0-9]{1,19}',
          required: true,
          placeholder: 'Its id',
          size: 9,
        }),
      ),
      h('button', {}, 'Open'),
    ),
  );
}

/** @param {Job[]} found */
const jobTable = (found) =>
  table(found, (job) => job.id, {
    Job: (job) => jobLink(job.id),
    State: (job) => stateBadge(job.state),
    Type: (job) => job.spec.type,
    'Key.text.extra': (job) => h('code', {}, job.spec.key),
    'Last error.text.extra': (job) => job.errors.map((last) => last.error || words(last.ending)),
    'Attempts.number.extra': (job) => number(job.attempts),
    'Submitted.number.extra': (job) => when(job.submitted_at),
    'Action.action': jobButton,
  });

/** @type {View} */
export async function* jobs(query) {
  const [type, state, key, page] = ['type', 'state', 'key', 'page'].map(
    (name) => query.get(name) ?? undefined,
  );
  const filter = { type, state, key };
  const types = (await call('Admin/Stats')).types.map((each) => each.name);
  /** @type {(text: string, token: string | undefined) => Child} */
  const link = (text, token) =>
    token !== undefined &&
    h('a.button', { href: href('jobs', { ...filter, page: token }), 'data-key': text }, text);

  // The work for one response is bounded, so a rare job among millions takes many.
  /** @type {Job[]} */
  const found = [];
  for (let token = page ?? '', searching = true; searching;) {
    const response = await call('Jobs/List', {
      filter,
      page_size: PAGE_SIZE - found.length,
      page_token: token,
    });
    found.push(...response.jobs);
    token = response.next_page_token;
    searching = token !== '' && found.length < PAGE_SIZE;
    if (!searching) newer.set(token, page ?? '');
    const none =
      type || state || key || page
        ? 'No job matches.'
        : ['There are no jobs. Try ', h('code', {}, 'weir submit shout --raw hello'), '.'];
    const body = [
      heading(
        'Jobs',
        button('Retry all failed', () => retryAllFailed(filter)),
      ),
      filters(filter, types),
      found.length > 0 ? jobTable(found) : nothing(searching ? 'Searching…' : none),
      h(
        'nav.pager',
        { 'aria-label': 'More jobs', 'aria-busy': String(searching) },
        found.length > 0 &&
          h(
            'small',
            {},
            `${count(found.length, 'job')}${searching ? ' so far; searching…' : ', newest first'}`,
          ),
        page && [link('Newest', ''), link('Newer', newer.get(page))],
        !searching && token && link('Older', token),
      ),
    ];
    yield { title: 'Jobs', body, live: false };
  }
}
