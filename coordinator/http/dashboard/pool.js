// One pool, with its holders and its keys.
import { forceButton, releaseButton, resetButton } from './actions.js';
import { call } from './api.js';
import { h } from './dom.js';
import { duration, number } from './format.js';
import { charts } from './history.js';
import { badge, heading, jobLink, nothing, section, stateBadge, table } from './parts.js';
import { keySection } from './pool-keys.js';
import { poolRow } from './pool-row.js';
import { staleNotices } from './suggestions.js';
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

/** @type {View} */
export async function* pool(query) {
  const name = query.get('name') ?? '';
  const key_text = query.get('key') ?? '';
  const [{ holdings, keys }, stats, history] = await Promise.all([
    call('Admin/GetPool', { name, key_text }),
    call('Admin/Stats'),
    isTenantsKey().then((hidden) =>
      hidden ? undefined : call('Admin/GetHistory', { pool: name }),
    ),
  ]);
  const body = stats.pools
    .filter((each) => each.name === name)
    .map((shown) => [
      heading(`Pool ${name}`, shown.overridden && resetButton(shown)),
      h('div.pools.card', {}, poolRow(shown, stats)),
      staleNotices(stats),
      history && charts(history, shown.limit > 0 ? { name, ...history } : undefined),
      history && shown.per_key && keySection(shown, keys, key_text),
      section('Holders, oldest first', holders(holdings, shown, stats)),
    ]);
  yield { title: `Pool ${name}`, body, live: true };
}
