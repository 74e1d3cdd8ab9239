// One pool, with its holders and its busiest keys.
import { forceButton, releaseButton, resetLimit } from './actions.js';
import { call } from './api.js';
import { h } from './dom.js';
import { clock, duration, number } from './format.js';
import { charts } from './history.js';
import {
  badge,
  button,
  heading,
  jobLink,
  meter,
  nothing,
  section,
  stateBadge,
  table,
} from './parts.js';
import { poolRow } from './pool-row.js';
import { isTenantsKey } from './tenants.js';

/**
 * @param {Holding[]} holdings
 * @param {PoolStats} pool
 * @param {Stats} stats
 */
function holders(holdings, pool, stats) {
  if (holdings.length === 0) return nothing('Nothing holds its permits.');
  const stuck = (/** @type {Holding} */ held) =>
    stats.stuck_grants.some((grant) => grant.token === held.token);
  return table(holdings, (held) => `${held.token} ${held.key}`, {
    Job: (held) => (held.job_id === '0' ? 'A holder' : jobLink(held.job_id)),
    State: (held) => (stuck(held) ? badge('bad', 'Stuck') : stateBadge(held.state)),
    'Worker.text': (held) => held.worker,
    ...(pool.per_key && { 'Key.text': (held) => held.key }),
    'Weight.number.extra': (held) => number(held.weight),
    'Token.number.extra': (held) => held.token,
    'Held for.number': (held) => duration(held.held_for),
    'Action.action': (held) =>
      stuck(held) ? forceButton(held) : held.state === 'RUNNING' && releaseButton(held),
  });
}

/** @param {PoolKey} key */
function limitOf({ limit, working_limit, open_until }) {
  if (open_until) return badge('bad', `Breaker open; probes from ${clock(Date.parse(open_until))}`);
  if (limit === 0) return 'Only its rate';
  return working_limit < limit
    ? badge('warn', `${number(working_limit)}, lowered from ${number(limit)}`)
    : number(limit);
}

/** @param {PoolKey[]} keys */
function busiest(keys) {
  if (keys.length === 0) return nothing('No key is in use.');
  return table(keys, (key) => key.key, {
    'Key.text': (key) => key.key,
    'Queued.number': (key) => number(key.queued),
    'In use.number': (key) => [key.limit > 0 && meter(+key.used, key.limit), number(key.used)],
    'Limit.number': limitOf,
  });
}

/** @type {View} */
export async function* pool(query) {
  const name = query.get('name') ?? '';
  const [{ holdings, keys }, stats, history] = await Promise.all([
    call('Admin/GetPool', { name }),
    call('Admin/Stats'),
    isTenantsKey().then((hidden) =>
      hidden ? undefined : call('Admin/GetHistory', { pool: name }),
    ),
  ]);
  const body = stats.pools
    .filter((each) => each.name === name)
    .map((shown) => [
      heading(`Pool ${name}`, shown.overridden && button('Reset limit', () => resetLimit(shown))),
      h('div.pools.card', {}, poolRow(shown, stats)),
      history && charts(history, shown.limit > 0 ? { name, ...history } : undefined),
      history && shown.per_key && section('Busiest keys', busiest(keys)),
      section('Holders, oldest first', holders(holdings, shown, stats)),
    ]);
  yield { title: `Pool ${name}`, body, live: true };
}
