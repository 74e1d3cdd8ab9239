// Shows the coordinator's suggestions.
import { h } from './dom.js';
import { capital } from './format.js';
import { jobLink } from './parts.js';

/** @type {Record<string, {tone: Tone, label: string, clause: string}>} */
const CAUSES = {
  LOW_DISK: { tone: 'bad', label: 'Grants held', clause: 'the disk is nearly full' },
  MEMORY_FULL: { tone: 'bad', label: 'Memory full', clause: 'memory is full' },
  STUCK_GRANT: { tone: 'bad', label: 'Stuck grant', clause: 'a grant is stuck' },
  SEQUENCE_BLOCKED: { tone: 'bad', label: 'Sequence blocked', clause: 'a sequence is blocked' },
  NO_WORKER: { tone: 'bad', label: 'No worker', clause: 'a type has no worker' },
  NO_ROOM: { tone: 'bad', label: 'No room', clause: 'jobs fit no worker' },
  LOAD_FAILING: { tone: 'bad', label: 'Load failing', clause: 'a load is failing' },
  STALE_WORK: { tone: 'bad', label: 'Slot taken', clause: 'a worker may have hung' },
  WORKER_FAILING: { tone: 'bad', label: 'Worker failing', clause: 'a worker is failing' },
  SLOW_UPSTREAM: { tone: 'bad', label: 'Slow upstream', clause: 'an upstream is slow' },
  SWAPPING: { tone: 'warn', label: 'Swapping', clause: 'workers are swapping' },
  POOL_FULL: { tone: 'warn', label: 'Pool full', clause: 'a pool is full' },
  WORKERS_BUSY: { tone: 'warn', label: 'Workers busy', clause: 'workers are busy' },
  SEQUENCE_BUSY: { tone: 'warn', label: 'Sequence busy', clause: 'jobs wait for their turn' },
  RATE_LIMITED: { tone: 'warn', label: 'Rate limited', clause: 'a rate holds jobs back' },
  PAUSED: { tone: 'quiet', label: 'Paused', clause: 'jobs are paused' },
};

/**
 * @param {Suggestion} suggestion
 * @returns {[Tone, string]}
 */
export const labelOf = ({ cause }) => [CAUSES[cause].tone, CAUSES[cause].label];

/**
 * The two most pressing causes, in a sentence.
 * @param {Suggestion[]} suggestions
 */
export function verdictOn(suggestions) {
  const clauses = [...new Set(suggestions.map(({ cause }) => CAUSES[cause].clause))];
  return capital(clauses.slice(0, 2).join(', and ')) || 'Nothing is held up';
}

/**
 * Those that are about this pool, and then the first that blames another for holding its jobs up.
 * @param {PoolStats} pool
 * @param {Stats} stats
 */
export function suggestionsFor(pool, stats) {
  const naming = stats.suggestions.filter(({ pools }) => pools.includes(pool.name));
  const others = naming.filter((each) => blamesAnother(each, pool));
  return [...naming.filter((each) => !others.includes(each)), ...others.slice(0, 1)];
}

/**
 * @param {Suggestion} suggestion
 * @param {PoolStats} pool
 */
export const blamesAnother = ({ cause, pools }, pool) =>
  ['POOL_FULL', 'RATE_LIMITED'].includes(cause) && pools[0] !== pool.name;

/**
 * Its first sentence is the problem, and commands are in backticks.
 * @param {string} text
 */
export function prose(text) {
  const end = text.indexOf('. ') + 1;
  const rest = text.slice(end).split('`');
  return [
    h('strong', {}, text.slice(0, end)),
    rest.map((part, i) => (i % 2 ? h('code', {}, part) : part)),
  ];
}

/**
 * @param {Tone} tone
 * @param {string} label
 * @param {string} text
 * @param {Child} [more]
 */
export const notice = (tone, label, text, more) =>
  h(`div.notice.${tone}`, {}, h(`span.badge.${tone}`, {}, label), h('p', {}, prose(text), more));

/** @param {Suggestion} suggestion */
export const noticeOf = (suggestion) =>
  notice(
    ...labelOf(suggestion),
    suggestion.text,
    suggestion.job_id !== '0' && [' Open job ', jobLink(suggestion.job_id), '.'],
  );

/** @param {Stats} stats */
export const staleNotices = ({ suggestions }) =>
  suggestions.map((each) => each.cause === 'STALE_WORK' && noticeOf(each));
