// Who has changed what.
import { call } from './api.js';
import { form, h } from './dom.js';
import { date, number, withLocalTimes } from './format.js';
import { go, heading, href, nothing, table, tenantLink } from './parts.js';

/** @type {View} */
export async function* audit(query) {
  const text = query.get('text') ?? '';
  /** @type {AuditEntry[]} */
  const entries = [];
  // The work for one response is bounded, so a rare entry among many takes several.
  let token = query.get('page') ?? '';
  do {
    const page = await call('Admin/ListAudit', { text, page_token: token });
    entries.push(...page.entries);
    token = page.next_page_token;
  } while (token && entries.length === 0);
  const body = [
    heading('Audit log'),
    h(
      'div.filters',
      {},
      form(
        'form.search',
        (fields) => go(href('audit', { text: fields.text.trim() })),
        h(
          'label.wide',
          {},
          'Contains',
          h('input', {
            name: 'text',
            value: text,
            placeholder: 'A name, an action, or “pool gpu”',
          }),
        ),
        h('button', {}, 'Search'),
      ),
    ),
    entries.length === 0
      ? nothing(
          text || query.has('page') ? 'No entry matches.' : 'Nobody has changed anything yet.',
        )
      : table(entries, (entry) => `${entry.at} ${entry.what}`, {
          When: (entry) => h('time', { datetime: entry.at }, date(entry.at)),
          'Who.whole': (entry) => entry.who || '–',
          'From.extra': (entry) => entry.from,
          'What.whole': (entry) => [h('code', {}, entry.action), ' ', withLocalTimes(entry.what)],
          'Jobs.number.extra': (entry) => entry.jobs !== '0' && number(entry.jobs),
          'Tenant.text.extra': (entry) => tenantLink(entry.tenant),
        }),
    h(
      'nav.pager',
      { 'aria-label': 'More entries' },
      query.has('page') && h('a.button', { href: href('audit', { text }) }, 'Newest'),
      token && h('a.button', { href: href('audit', { text, page: token }) }, 'Older'),
    ),
  ];
  yield { title: 'Audit log', body, live: true };
}
