// What workers have loaded, and how long loading takes.
import { h } from './dom.js';
import { duration, number } from './format.js';
import { badge, meter, section, table } from './parts.js';

const MOST_LOADED = 8;
const MOST_FAILED = 3;

/** @type {Record<WorkerResource['state'], [Tone, string]>} */
const STATES = {
  LOADING: ['busy', ', loading'],
  IN_USE: ['good', ''],
  IDLE: ['quiet', ''],
  FAILED: ['bad', ', failed'],
};

/** @param {WorkerStats} worker */
function badges({ resources }) {
  const shown = [
    ...resources.filter(({ state }) => state !== 'FAILED').slice(0, MOST_LOADED),
    ...resources.filter(({ state }) => state === 'FAILED').slice(0, MOST_FAILED),
  ];
  return h(
    'div.resources',
    {},
    shown.map(({ name, state }) => badge(STATES[state][0], name + STATES[state][1])),
    resources.length > shown.length && h('small', {}, 'and more'),
  );
}

/**
 * @param {WorkerStats[]} workers
 * @param {ResourceStats[]} resources
 */
export function resourceSections(workers, resources) {
  const loading = workers.filter((each) => each.resources.length > 0 || each.capacity > 0);
  return [
    loading.length > 0 &&
      section(
        'What each worker has loaded',
        table(loading, (worker) => worker.name, {
          'Worker.text': (worker) => worker.name,
          'Resources.text': badges,
          'Capacity.number.extra': ({ capacity, capacity_used }) =>
            capacity > 0
              ? [meter(+capacity_used, capacity), `${number(capacity_used)} of ${number(capacity)}`]
              : 'One job’s',
          'Loads.number.extra': (worker) => number(worker.loads),
          'Time loading.number.extra': (worker) => duration(worker.load_time ?? 0),
        }),
      ),
    resources.length > 0 &&
      section(
        'Resources',
        table(resources, (resource) => resource.name, {
          'Resource.text': (resource) => resource.name,
          'Loaded now.number': (resource) => number(resource.loaded),
          'Loads.number.extra': (resource) => number(resource.loads),
          'Failed loads.number.extra': ({ failed_loads, failing_workers }) =>
            failing_workers > 0 ? badge('bad', number(failed_loads)) : number(failed_loads),
          'Time loading.number.extra': (resource) => duration(resource.load_time ?? 0),
        }),
      ),
  ];
}
