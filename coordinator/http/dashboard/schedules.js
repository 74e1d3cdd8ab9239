// The schedules, with their last and next runs.
import { scheduleButtons } from './actions.js';
import { call } from './api.js';
import { h } from './dom.js';
import { duration, words } from './format.js';
import { badge, heading, href, jobLink, nothing, stateBadge, table, when } from './parts.js';
import { notice } from './suggestions.js';

/** @param {Schedule} schedule */
const lastRun = ({ last, last_at }) =>
  last && last_at
    ? [
        when(last_at),
        last.outcome === 'CREATED' ? ', job ' : `, ${words(last.outcome).toLowerCase()}: job `,
        jobLink(last.id),
        last.state !== 'STATE_UNSPECIFIED' && stateBadge(last.state),
      ]
    : 'Never';

/** @type {View} */
export async function* schedules(query) {
  const page = await call('Admin/ListSchedules', { page_token: query.get('page') ?? '' });
  const body = [
    heading('Schedules'),
    page.schedules.map(({ name, error }) => error && notice('bad', 'Refused', `${name}: ${error}`)),
    page.schedules.length === 0
      ? nothing(
          'There are no schedules. Try ',
          h('code', {}, 'weir schedule set tick shout --every 1m'),
          '.',
        )
      : table(page.schedules, (schedule) => schedule.name, {
          Schedule: (schedule) => schedule.name,
          'When.extra': ({ config }) =>
            config.every
              ? `Every ${duration(config.every)}`
              : [h('code', {}, config.cron), ` ${config.zone || 'UTC'}`],
          'Type.extra': ({ config }) =>
            h('a', { href: href('jobs', { type: config.job.type }) }, config.job.type),
          'Last run': lastRun,
          'Next run': ({ paused, next }) =>
            paused ? badge('quiet', 'Paused') : next.slice(0, 1).map(when),
          'Action.action': scheduleButtons,
        }),
    h(
      'nav.pager',
      { 'aria-label': 'More schedules' },
      query.has('page') && h('a.button', { href: href('schedules') }, 'First'),
      page.next_page_token &&
        h('a.button', { href: href('schedules', { page: page.next_page_token }) }, 'Next'),
    ),
  ];
  yield { title: 'Schedules', body, live: true };
}
