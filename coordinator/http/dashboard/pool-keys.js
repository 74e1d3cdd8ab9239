// The keys of one pool, and the buttons that give one a limit or a rate of its own.
import { limitInput } from './actions.js';
import { call } from './api.js';
import { ask } from './dialog.js';
import { form, h } from './dom.js';
import { clock, count, number, relative } from './format.js';
import { badge, button, go, href, meter, nothing, section, table } from './parts.js';

/** @param {PoolStats} pool */
const nounOf = ({ per_tenant }) => (per_tenant ? 'tenant' : 'key');

/**
 * @param {PoolStats} pool
 * @param {PoolKey} [known] Without one, it asks which.
 */
function setKey(pool, known) {
  const { name } = pool;
  const { limit, rate } = known ?? pool;
  const content = [
    !known &&
      h(
        'label',
        {},
        pool.per_tenant ? 'Tenant' : 'Key',
        h('input', { name: 'key', required: true }),
      ),
    h('label', {}, 'Limit', limitInput({ placeholder: limit || undefined })),
    h('label', {}, 'Rate, such as 100/1m', h('input', { name: 'rate', placeholder: rate })),
    h(
      'p',
      {},
      'An empty field stays as it is. What you set overrides the config until you reset it.',
    ),
  ];
  const title = `Change ${known ? known.key : `one ${nounOf(pool)}`} in ${name}`;
  ask({ title, content, verb: 'Set' }, async (fields) => {
    const key = known?.key ?? fields.key.trim();
    const change = { limit: Number(fields.limit), rate: fields.rate.trim() };
    // An empty key would change the whole pool.
    if (!key) throw new Error(`name a ${nounOf(pool)}`);
    if (!change.limit && !change.rate) throw new Error('give a limit, a rate or both');
    await call('Admin/SetPool', { name, key, ...change });
    return `${name}:${key} is changed.`;
  });
}

/**
 * @param {PoolStats} pool
 * @param {PoolKey} key
 */
function resetKey({ name }, { key }) {
  const content = h('p', {}, 'It loses the limit and the rate that were set for it by hand.');
  ask({ title: `Reset ${key} in ${name}?`, content, verb: 'Reset' }, async () => {
    await call('Admin/ResetPool', { name, key });
    return `${name}:${key} is reset.`;
  });
}

/** @param {PoolKey} key */
function limitOf({ limit, working_limit, open_until }) {
  if (open_until) return badge('bad', 'Breaker open');
  if (limit === 0) return 'Only its rate';
  return working_limit < limit
    ? badge('warn', `${number(working_limit)}, lowered from ${number(limit)}`)
    : number(limit);
}

/** @param {PoolKey} key */
const nextProbe = ({ open_until }) =>
  open_until &&
  (Date.parse(open_until) > Date.now()
    ? `${clock(Date.parse(open_until))}, ${relative(open_until)}`
    : 'Due');

/**
 * @param {PoolStats} pool
 * @param {PoolKey[]} keys
 * @param {string} text
 */
export function keySection(pool, keys, text) {
  const { name, keys: all } = pool;
  return section(
    'Keys',
    h(
      'div.filters',
      {},
      form(
        'form.search',
        (fields) => go(href('pool', { name, key: fields.key.trim() })),
        h('label.wide', {}, 'Find a key', h('input', { name: 'key', value: text })),
        h('button', {}, 'Search'),
      ),
      button(`Change one ${nounOf(pool)}`, () => setKey(pool)),
    ),
    keys.length === 0
      ? nothing(text ? 'No key matches.' : 'No key is in use.')
      : table(keys, (key) => key.key, {
          'Key.text': (key) => [key.key, key.overridden && h('small', {}, ' set by hand')],
          'Recent failures.number': ({ recent_failures, recent_attempts }) =>
            recent_failures > 0 && badge('bad', `${recent_failures} of ${recent_attempts}`),
          'Next probe.number.extra': nextProbe,
          'Queued.number.extra': (key) => number(key.queued),
          'In use.number.extra': (key) => [
            key.limit > 0 && meter(+key.used, key.limit),
            number(key.used),
          ],
          'Limit.number.extra': limitOf,
          ...(keys.some((key) => key.rate) && { 'Rate.number.extra': (key) => key.rate }),
          'Action.action': (key) => [
            key.overridden && [button('Reset', () => resetKey(pool, key), key.key), ' '],
            button('Change', () => setKey(pool, key), key.key),
          ],
        }),
    keys.length < +all &&
      h(
        'p.more',
        {},
        h(
          'small',
          {},
          `${number(keys.length)} of ${count(all, 'key')}: those in trouble, and then the busiest.`,
        ),
      ),
  );
}
