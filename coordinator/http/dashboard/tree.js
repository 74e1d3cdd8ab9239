// A job among its parents and children. Each list of children is one page, however many there are.
import { Refusal, call } from './api.js';
import { h } from './dom.js';
import { number, words } from './format.js';
import { button, jobLink, progressOf, section, stateBadge, subjectOf } from './parts.js';

const PAGE_SIZE = 50;
const STATES = ['FAILED', 'RUNNING', 'WAITING', 'QUEUED', 'SCHEDULED', 'SUCCEEDED', 'CANCELLED'];

/**
 * For each job that has been opened, which of its children are shown.
 * @typedef {{state?: string, position: number}} Window
 * @type {Map<Uint64, Window>}
 */
const opened = new Map();

/**
 * @param {Uint64} id
 * @param {Window} [window] None closes it.
 */
function show(id, window) {
  if (window) opened.set(id, window);
  else opened.delete(id);
  dispatchEvent(new Event('changed'));
}

/** @param {Job} job */
const hasWaited = (job) => job.waits > 0 || job.spec.after.length > 0;

/** @param {Job} job */
const line = (job, state = job.state) => [
  jobLink(job.id),
  stateBadge(state),
  h('span', {}, job.spec.type),
  subjectOf(job),
  !job.finished_at && progressOf(job),
];

/**
 * @param {Uint64} id
 * @param {Window} window
 */
async function pageOf(id, { state, position }) {
  /** @type {Outcome[]} */
  const page = [];
  for (;;) {
    const { outcomes } = await call('Jobs/ListOutcomes', { id, summary: true, state, position });
    page.push(...outcomes.page);
    position = outcomes.next_position;
    const all = page.length === Number(outcomes.counts[state ?? ''] ?? 0) && state !== undefined;
    if (all || position >= outcomes.size)
      return { ...outcomes, page, next_position: outcomes.size };
    if (page.length >= PAGE_SIZE) return { ...outcomes, page };
  }
}

/**
 * @param {Outcome} outcome
 * @param {Uint64[]} above
 * @returns {Promise<Child>}
 */
async function child({ job, job_id, state, error, position }, above) {
  const opens = job !== undefined && hasWaited(job) && !above.includes(job_id);
  const open = opens && opened.has(job_id);
  return h(
    'li',
    { 'data-key': position },
    h(
      'div.node',
      {},
      job ? line(job, state) : [job_id === '0' ? 'No job' : job_id, stateBadge(state)],
      error && h('small', {}, error),
      opens &&
        button(
          open ? 'Close' : 'Open',
          () => show(job_id, open ? undefined : { position: 0 }),
          `job ${job_id}`,
        ),
    ),
    open && (await below(job_id, above)),
  );
}

/**
 * @param {Uint64} id
 * @param {Uint64[]} above
 * @returns {Promise<Child>}
 */
async function below(id, above) {
  const window = opened.get(id) ?? { position: 0 };
  const { wait, size, counts, page, next_position, signal } = await pageOf(id, window);
  if (signal)
    return h(
      'p',
      {},
      h('small', {}, `Signal ${signal}: ${counts.SUCCEEDED ? '' : 'not '}received`),
    );
  /** @type {(text: string, state?: string) => Child} */
  const choice = (text, state) =>
    h(
      'button',
      {
        type: 'button',
        'aria-pressed': String(state === window.state),
        onclick: () => show(id, { state, position: 0 }),
      },
      text,
    );
  return [
    h(
      'div.buttons',
      {},
      choice(
        wait === 0
          ? `Runs after ${number(size)}`
          : `${number(size)} ${size === 1 ? 'child' : 'children'}`,
      ),
      STATES.map(
        (state) =>
          counts[state] && choice(`${number(counts[state])} ${words(state).toLowerCase()}`, state),
      ),
      next_position < size &&
        button('Next', () => show(id, { ...window, position: next_position })),
    ),
    h('ul', {}, await Promise.all(page.map((outcome) => child(outcome, [...above, id])))),
  ];
}

/**
 * Nothing if it has passed its retention.
 * @param {Uint64} id
 */
export async function jobOf(id) {
  try {
    return (await call('Jobs/Get', { id, reads_blobs: true })).job;
  } catch (error) {
    if (error instanceof Refusal && error.code === 'NOT_FOUND') return undefined;
    throw error;
  }
}

/** @param {Job} job */
export async function tree(job) {
  const others = job.awaited_by.filter((id) => id !== job.spec.parent);
  if (!hasWaited(job) && job.spec.parent === '0' && others.length === 0) return undefined;
  let list = h(
    'ul',
    {},
    h(
      'li',
      {},
      h('div.node', { 'aria-current': 'true' }, line(job)),
      others.length > 0 &&
        h(
          'p',
          {},
          h(
            'small',
            {},
            'Awaited by ',
            others.map((id) => [jobLink(id), ' ']),
          ),
        ),
      hasWaited(job) && (await below(job.id, [])),
    ),
  );
  for (let id = job.spec.parent; id !== '0';) {
    const parent = await jobOf(id);
    list = h(
      'ul',
      {},
      h('li', {}, h('div.node', {}, parent ? line(parent) : `${id}, which has gone`), list),
    );
    id = parent?.spec.parent ?? '0';
  }
  return section('Pipeline', h('div.tree.card', {}, list));
}
