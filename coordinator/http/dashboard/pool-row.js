// One pool at a glance: its gauge, its queue, its state and its suggestion.
import { changeLimit, pauseButton } from './actions.js';
import { h } from './dom.js';
import { duration, number, relative, rough } from './format.js';
import { badge, button, facts, poolLink } from './parts.js';
import { blamesAnother, labelOf, prose, suggestionFor } from './suggestions.js';

const ARC = 'M19.5 80.5A43 43 0 1 1 80.5 80.5';

/**
 * @param {PoolStats} pool
 * @param {Suggestion | undefined} suggestion
 * @returns {[Tone, string, Child]}
 */
function stateOf(pool, suggestion) {
  if (suggestion?.cause === 'PAUSED' && !pool.paused)
    return ['busy', 'Held up', prose(suggestion.text)];
  if (suggestion && !blamesAnother(suggestion, pool))
    return [...labelOf(suggestion), prose(suggestion.text)];
  if (pool.paused) return ['quiet', 'Paused', 'It grants nothing until it is resumed.'];
  if (suggestion)
    return [
      'busy',
      'Held up',
      ['Its jobs are waiting for pool ', poolLink(suggestion.pools[0]), '.'],
    ];
  if (Number(pool.open_breakers) > 0)
    return ['warn', 'Breaker open', 'Jobs will go one at a time until one succeeds.'];
  if (Number(pool.used) > 0) return ['good', 'Flowing', 'It holds nothing up.'];
  return ['quiet', 'Idle', 'Nothing holds its permits.'];
}

/** @param {number} value */
const short = (value) => (value < 10_000 ? String(value) : rough(value));

/** @param {PoolStats} pool */
function gauge(pool) {
  const used = Number(pool.used);
  const room = pool.limit * (pool.per_key ? Math.max(1, Number(pool.keys)) : 1);
  const arc = (/** @type {string} */ name, /** @type {number} */ part) =>
    part > 0 &&
    h(`path.${name}`, { d: ARC, pathLength: 1, 'stroke-dasharray': `${Math.min(1, part)} 2` });
  let limit = `of ${short(pool.limit)}`;
  if (pool.per_key) limit = `${short(pool.limit)} each`;
  if (pool.limit === 0) limit = 'no limit';
  return h(
    'div.gauge',
    { role: 'img', 'aria-label': `${used} in use, ${limit}` },
    h('svg', { viewBox: '0 0 100 88' }, arc('track', 1), room > 0 && arc('fill', used / room)),
    h('b', {}, short(used)),
    h('small', {}, limit),
  );
}

/**
 * @param {PoolStats} pool
 * @param {Stats} stats
 */
export function poolRow(pool, stats) {
  const [tone, label, advice] = stateOf(pool, suggestionFor(pool, stats));

  return h(
    `article.pool.${tone}`,
    { 'data-key': pool.name, 'aria-label': `Pool ${pool.name}` },
    gauge(pool),
    h('div.title', {}, h('h3', {}, poolLink(pool.name)), badge(tone, label)),
    facts([
      ['Queued', number(pool.queued)],
      ['Oldest', Number(pool.queued) > 0 && pool.oldest_wait ? duration(pool.oldest_wait) : '–'],
      ['Working limit', pool.working_limit !== undefined && number(pool.working_limit)],
      ['Keys', pool.per_key && number(pool.keys)],
      [
        'Open breakers',
        pool.per_key && Number(pool.open_breakers) > 0 && number(pool.open_breakers),
      ],
      [
        'Next probe',
        pool.open_until &&
          (Date.parse(pool.open_until) > Date.now() ? relative(pool.open_until) : 'due'),
      ],
      ['Limit', pool.overridden && 'overridden'],
    ]),
    h('p.advice', {}, advice),
    h(
      'div.buttons',
      {},
      button('Change limit', () => changeLimit(pool), pool.name),
      pauseButton('pool', pool),
    ),
  );
}
