// Jobs, filtered and paged. The list is not live, so that rows don't move under the pointer.
import { jobButton } from './actions.js';
import { call } from './api.js';
import { cancelAll, retryAll, showCount } from './bulk.js';
import { h } from './dom.js';
import { fieldsIn, filterForm, filterOf, mayBeUnfinished } from './filter.js';
import { count, number, words } from './format.js';
import {
  button,
  heading,
  href,
  jobLink,
  nothing,
  stateBadge,
  table,
  tenantLink,
  when,
} from './parts.js';

const PAGE_SIZE = 50;

/**
 * For each page that has been linked to, the one before it. The API pages only one way.
 * @type {Map<string, string>}
 */
const newer = new Map();

/** @param {Filter} filter */
function bulkButtons(filter) {
  const state = filter.unfinished ? '' : (filter.state ?? 'FAILED');
  return h(
    'div.buttons',
    {},
    button('Count', () => showCount(filter)),
    mayBeUnfinished(filter) && button('Cancel all', () => cancelAll(filter)),
    ['FAILED', 'CANCELLED'].includes(state) &&
      button(`Retry all ${state.toLowerCase()}`, () => retryAll({ ...filter, state })),
  );
}

/** @param {Job[]} found */
const jobTable = (found) =>
  table(found, (job) => job.id, {
    Job: (job) => jobLink(job.id),
    State: (job) => stateBadge(job.state),
    Type: (job) => job.spec.type,
    ...(found.some((job) => job.spec.tenant) && {
      'Tenant.text.extra': (job) => tenantLink(job.spec.tenant),
    }),
    'Key.text.extra': (job) => h('code', {}, job.spec.key),
    'Last error.text.extra': (job) => job.errors.map((last) => last.error || words(last.ending)),
    'Attempts.number.extra': (job) => number(job.attempts),
    'Submitted.number.extra': (job) => when(job.submitted_at),
    'Action.action': jobButton,
  });

/** @type {View} */
export async function* jobs(query) {
  const page = query.get('page');
  const fields = fieldsIn(query);
  const filter = filterOf(fields);
  const types = (await call('Admin/Stats')).types.map((each) => each.name);
  /** @type {(text: string, token: string | undefined) => Child} */
  const link = (text, token) =>
    token !== undefined &&
    h('a.button', { href: href('jobs', { ...fields, page: token }), 'data-key': text }, text);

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
      Object.keys(fields).length > 0 || page
        ? 'No job matches.'
        : ['There are no jobs. Try ', h('code', {}, 'weir submit shout --raw hello'), '.'];
    const body = [
      heading('Jobs', bulkButtons(filter)),
      filterForm(fields, types),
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
