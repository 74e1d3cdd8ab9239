// The workers, how many slots each type has and could use, and how full its batches are.
import { call } from './api.js';
import { h } from './dom.js';
import { count, number } from './format.js';
import { badge, heading, meter, nothing, section, table } from './parts.js';
import { resourceSections } from './resources.js';
import { staleNotices } from './suggestions.js';
import { isTenantsKey } from './tenants.js';

const MOST_WORKERS = 500;

/**
 * @param {WorkerStats} worker
 * @param {Stats} stats
 * @returns {[Tone, string]}
 */
function stateOf(worker, { stuck_grants }) {
  if (stuck_grants.some((grant) => grant.worker === worker.name)) return ['bad', 'Stuck grant'];
  if (!worker.connected) return ['warn', 'Not connected'];
  if (worker.stale > 0) return ['bad', 'Slot taken'];
  if (worker.benched_types.length > 0)
    return ['bad', `Benched for ${worker.benched_types.join(', ')}`];
  const states = worker.resources.map(({ state }) => state);
  if (states.includes('FAILED')) return ['bad', 'Load failed'];
  if (worker.draining) return ['warn', 'Draining'];
  if (states.includes('LOADING')) return ['busy', 'Loading'];
  if (worker.swapping_to.length > 0) return ['busy', 'Making room'];
  return worker.running > 0
    ? ['good', 'Working']
    : ['quiet', worker.types.length > 0 ? 'Idle' : 'Waiting'];
}

/** @param {Stats} stats */
function troubledFirst(stats) {
  const troubled = (/** @type {WorkerStats} */ worker) =>
    Number(['bad', 'warn'].includes(stateOf(worker, stats)[0]));
  return stats.workers.toSorted((a, b) => troubled(b) - troubled(a));
}

/**
 * @param {WorkerStats[]} shown
 * @param {Stats} stats
 */
function workerTable(shown, stats) {
  return [
    table(shown, (worker) => worker.name, {
      'Worker.text': (worker) => worker.name,
      State: (worker) => badge(...stateOf(worker, stats)),
      'Types.text.extra': (worker) =>
        worker.types
          .map((type) =>
            Object.hasOwn(worker.revisions, type) ? `${type} (${worker.revisions[type]})` : type,
          )
          .join(', ') ||
        (worker.connected && 'None; it holds permits'),
      'Busy slots.number': (worker) => [
        meter(worker.running + worker.stale, worker.slots),
        `${number(worker.running + worker.stale)} of ${number(worker.slots)}`,
      ],
    }),
    shown.length < stats.workers.length &&
      h(
        'p.more',
        {},
        `The first ${MOST_WORKERS}. `,
        h('code', {}, 'weir stats'),
        ' lists them all.',
      ),
  ];
}

/** @param {TypeStats} type */
const fullness = ({ batch_fill, batchable_grants }) =>
  +batchable_grants > 0 && [
    meter(batch_fill, +batchable_grants),
    `${Math.round((100 * batch_fill) / +batchable_grants)}% full`,
  ];

/** @type {View} */
export async function* workers() {
  if (await isTenantsKey()) {
    const body = [
      heading('Workers'),
      nothing('A key that is confined to tenants is not shown them.'),
    ];
    yield { title: 'Workers', body, live: false };
    return;
  }
  const stats = await call('Admin/Stats');
  const shown = troubledFirst(stats).slice(0, MOST_WORKERS);
  const active = stats.types.filter((type) => type.workers > 0 || +type.usable_slots > 0);
  const body = [
    heading(count(stats.workers.length, 'worker')),
    staleNotices(stats),
    stats.workers.length > 0
      ? workerTable(shown, stats)
      : nothing(
          'No worker is connected. Start one with ',
          h('code', {}, 'weir worker --type TYPE -- CMD'),
          '.',
        ),
    resourceSections(shown, stats.resources),
    active.length > 0 &&
      section(
        'Slots for each type',
        table(active, (type) => type.name, {
          Type: (type) => type.name,
          'Workers.number': (type) => number(type.workers),
          'Slots.number': (type) => number(type.slots),
          'Could use.number': (type) =>
            +type.usable_slots > +type.slots
              ? badge('warn', number(type.usable_slots))
              : number(type.usable_slots),
          ...(active.some((type) => +type.batchable_grants > 0) && {
            'Batches.number.extra': fullness,
          }),
        }),
        h(
          'p.more',
          {},
          h('small', {}, 'More workers help only where a type could use more slots than it has.'),
        ),
      ),
  ];
  yield { title: 'Workers', body, live: true };
}
