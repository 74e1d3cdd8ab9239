// What is saturated, why, and what to do.
import { pauseButton } from './actions.js';
import { Refusal, call, sum, total } from './api.js';
import { clusterNotices, clusterSection } from './cluster.js';
import { h } from './dom.js';
import { bytes, count, duration, number, relative, rough } from './format.js';
import { charts } from './history.js';
import { badge, heading, href, section, table } from './parts.js';
import { poolRow } from './pool-row.js';
import { notice, noticeOf, suggestionsFor, verdictOn } from './suggestions.js';
import { hasTenants, isConfined, tenantSection } from './tenants.js';

const MOST_POOLS = 12;
const DEDUPLICATED = ['DUPLICATE', 'REPLACED', 'UNCHANGED', 'CACHED', 'COOLDOWN'];

const firstSteps = () =>
  h(
    'div.welcome.card',
    {},
    h('h2', {}, 'No jobs yet'),
    h(
      'p',
      {},
      'Start a worker and submit a job, and they will show up here. If the coordinator is not at 127.0.0.1:7430, set ',
      h('code', {}, 'WEIR_ADDRESS'),
      ' first.',
    ),
    h('pre', {}, 'weir worker --type shout -- tr a-z A-Z &\nweir submit shout --raw hello --wait'),
  );

/**
 * @param {Stats} stats
 * @param {Steps | undefined} history Undefined for a tenant's key, which sees no workers either.
 */
function totals({ types, workers }, history) {
  const { steps = [], step_length = '' } = history ?? {};
  const all = (/** @type {(type: TypeStats) => number | Uint64} */ of) => sum(types, of);
  const recent = steps.slice(-7, -1);
  const pace = sum(recent, (step) => step.succeeded) / (recent.length * parseFloat(step_length));
  const saved = all((type) => total(type.submissions, DEDUPLICATED));
  const submitted = all((type) => total(type.submissions));
  const serving = workers.filter((worker) => worker.connected && worker.types.length > 0);
  const tiles = [
    [
      'Running',
      number(all((type) => type.running)),
      history &&
        `${count(serving.length, 'worker')}, ${count(
          sum(serving, (worker) => worker.slots),
          'slot',
        )}`,
    ],
    [
      'Queued',
      number(all((type) => type.queued)),
      `and ${number(all((type) => type.scheduled))} scheduled`,
    ],
    [
      'Succeeded',
      number(all((type) => type.finished.SUCCEEDED ?? 0)),
      history && `${rough(pace || 0)} a second lately`,
    ],
    [
      'Failed',
      number(all((type) => type.finished.FAILED ?? 0)),
      h('a', { href: href('jobs', { state: 'FAILED' }) }, 'See failed jobs'),
    ],
    [
      'Saved by dedup',
      number(saved),
      `${Math.round((100 * saved) / submitted || 0)}% of ${count(submitted, 'submission')}`,
    ],
  ];
  return h(
    'dl.totals.card',
    {},
    tiles.map(([name, value, note]) =>
      h('div', {}, h('dt', {}, name), h('dd', {}, h('b', {}, value), h('small', {}, note))),
    ),
  );
}

/** @param {TypeStats[]} types */
function revisionSection(types) {
  const rows = types
    .filter((type) => type.revision || Object.keys(type.revision_workers).length > 0)
    .flatMap((type) =>
      Object.entries({ [type.revision]: 0, ...type.revision_workers })
        .sort()
        .map(([revision, workers]) => ({ type, revision, workers })),
    );
  return (
    rows.length > 0 &&
    section(
      'Revisions',
      table(rows, (row) => `${row.type.name} ${row.revision}`, {
        Type: (row) => row.type.name,
        'Revision.text': (row) => [
          row.revision || 'None',
          ' ',
          row.revision === row.type.revision && badge('good', 'Newest'),
        ],
        'Workers.number': (row) => number(row.workers),
      }),
    )
  );
}

/** @param {TypeStats[]} types */
function typeTable(types) {
  /** @type {(state: string, of: (type: TypeStats) => Uint64 | undefined) => (type: TypeStats) => Child} */
  const jobs = (state, of) => (type) =>
    Number(of(type)) > 0
      ? h('a', { href: href('jobs', { type: type.name, state }) }, number(of(type) ?? 0))
      : '0';
  return table(types, (type) => type.name, {
    Type: (type) => [
      h('a', { href: href('jobs', { type: type.name }) }, type.name),
      type.paused && badge('quiet', 'Paused'),
    ],
    'Running.number': jobs('RUNNING', (type) => type.running),
    'Queued.number': jobs('QUEUED', (type) => type.queued),
    'Oldest.number.extra': (type) =>
      Number(type.queued) > 0 && type.oldest_wait ? duration(type.oldest_wait) : '–',
    'Waiting.number.extra': jobs('WAITING', (type) => type.waiting),
    'Scheduled.number.extra': jobs('SCHEDULED', (type) => type.scheduled),
    'Succeeded.number.extra': jobs('SUCCEEDED', (type) => type.finished.SUCCEEDED),
    'Failed.number.extra': jobs('FAILED', (type) => type.finished.FAILED),
    'Saved by dedup.number.extra': (type) => number(total(type.submissions, DEDUPLICATED)),
    'Workers.number.extra': (type) => number(type.workers),
    'Action.action': (type) => pauseButton('type', type),
  });
}

/**
 * Unused pools go last. Troubled ones go first only if not all are shown, so that rows seldom move.
 * @param {Stats} stats
 */
function byUrgency(stats) {
  const rank = (/** @type {PoolStats} */ pool) =>
    Number(+pool.used > 0 || +pool.queued > 0 || total(pool.attempts) > 0) +
    Number(
      stats.pools.length > MOST_POOLS && (pool.paused || suggestionsFor(pool, stats).length > 0),
    );
  return stats.pools.toSorted((a, b) => rank(b) - rank(a));
}

/** @type {View} */
export async function* overview(query) {
  const coordinator = await call('Admin/GetCoordinator');
  const { store, version, started_at, key, cluster } = coordinator;
  const etcd = cluster?.problems.find(({ kind }) => kind === 'ETCD');
  if (etcd) throw new Refusal('UNAVAILABLE', etcd.message);
  if (store.stalled) throw new Refusal('UNAVAILABLE', 'the coordinator’s disk is not answering');
  const [stats, history] = await Promise.all([
    call('Admin/Stats'),
    hasTenants(coordinator) ? undefined : call('Admin/GetHistory'),
  ]);
  const pools = byUrgency(stats).slice(0, query.has('all') ? undefined : MOST_POOLS);
  const limited =
    pools.find((pool) => pool.working_limit && total(pool.attempts) > 0) ??
    pools.find((pool) => pool.limit > 0);
  const limits = history &&
    limited && {
      name: limited.name,
      ...(await call('Admin/GetHistory', { pool: limited.name })),
    };
  const unused =
    stats.types.every((type) => total(type.submissions) === 0) &&
    (await call('Jobs/List', { page_size: 1 })).jobs.length === 0;

  const deleted = sum(stats.types, (type) => type.deleted);
  const onRows = new Set(pools.flatMap((pool) => suggestionsFor(pool, stats)));
  const verdict = store.low_on_disk
    ? 'The disk is nearly full'
    : history
      ? verdictOn(stats.suggestions)
      : 'Your jobs';
  const body = [
    heading(
      verdict,
      h(
        'small',
        {},
        `Weir ${version}, started ${relative(started_at)}. `,
        isConfined(coordinator)
          ? `This is only what the key ${key?.name} may see.`
          : `The store takes ${bytes(store.size_bytes)}, with ${bytes(store.free_bytes)} free.`,
        stats.memory &&
          ` Memory: ${bytes(stats.memory.used_bytes)} of ${bytes(stats.memory.limit_bytes)}.`,
        stats.blobs &&
          +stats.blobs.count > 0 &&
          ` ${count(stats.blobs.count, 'large value')}, of ${bytes(stats.blobs.bytes)} in all${+stats.blobs.to_delete > 0 ? `; ${number(stats.blobs.to_delete)} still to be deleted` : ''}.`,
        +stats.deleting > 0 && ` Being deleted: ${count(stats.deleting, 'job')}.`,
      ),
    ),
    store.low_on_disk &&
      notice(
        'bad',
        'Low disk',
        `The disk has ${isConfined(coordinator) ? 'little' : `only ${bytes(store.free_bytes)}`} free, so submissions are refused${store.grants_held ? ' and grants are held' : ''}. Free some space, or shorten retention.`,
      ),
    ...(cluster ? clusterNotices(cluster) : []),
    +stats.schedules.failing > 0 &&
      notice(
        'bad',
        'Schedules',
        `The job of ${count(stats.schedules.failing, 'schedule')} is being refused. The Schedules page says why.`,
      ),
    stats.suggestions.map((each) => !onRows.has(each) && noticeOf(each)),
    unused ? firstSteps() : totals(stats, history),
    section(
      'Pools',
      h(
        'div.pools.card',
        {},
        pools.map((pool) => poolRow(pool, stats)),
      ),
      pools.length < stats.pools.length &&
        h(
          'p.more',
          {},
          h(
            'a',
            { href: href('', { all: 'pools' }) },
            `Show all ${count(stats.pools.length, 'pool')}`,
          ),
        ),
    ),
    history && charts(history, limits),
    section(
      'Types',
      typeTable(stats.types),
      h(
        'p.more',
        {},
        h(
          'small',
          {},
          'Succeeded, failed and saved count from when the coordinator started.',
          deleted > 0 && ` Deleted since then: ${count(deleted, 'job')}.`,
        ),
      ),
    ),
    revisionSection(stats.types),
    tenantSection(stats),
    cluster && clusterSection(cluster),
  ];
  yield { title: verdict, body, live: true };
}
