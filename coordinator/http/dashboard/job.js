// One job, with its explanation, progress, log, pipeline, payload, result and errors.
import { forceButton, jobButton } from './actions.js';
import { call } from './api.js';
import { h } from './dom.js';
import { bytes, capital, count, date, duration, number } from './format.js';
import { maskedJson, readable } from './mask.js';
import {
  facts,
  heading,
  href,
  jobLink,
  nothing,
  progressOf,
  section,
  stateBadge,
  table,
  tenantLink,
  when,
} from './parts.js';
import { tree } from './tree.js';

const MOST_LETTERS = 50_000;
const MOST_BINARY_BYTES = 1024;

/** @param {string} base64 */
const decode = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/**
 * @param {Uint8Array} data
 * @param {Uint64} id
 */
function content(data, id) {
  if (data.length === 0) return nothing('Empty.');
  const start = (/** @type {string} */ what) =>
    h(
      'p.more',
      {},
      h(
        'small',
        {},
        `The start of ${what}. `,
        h('code', {}, `weir get ${id} --json`),
        ' has it all.',
      ),
    );
  let text;
  try {
    text = maskedJson(new TextDecoder('utf-8', { fatal: true }).decode(data));
  } catch {
    const hex = Array.from(data.subarray(0, MOST_BINARY_BYTES), (byte) =>
      byte.toString(16).padStart(2, '0'),
    );
    return [
      h('pre.card', { tabindex: 0 }, hex.join(' ')),
      start(`${bytes(data.length)} that are not text, in hex`),
    ];
  }
  // A URL that is cut first could escape its mask.
  const shown = readable(text);
  return [
    h('pre.card', { tabindex: 0 }, shown.slice(0, MOST_LETTERS)),
    shown.length > MOST_LETTERS && start(bytes(data.length)),
  ];
}

/** @param {Job} job */
function details({ spec, ...job }) {
  const { type, key } = spec;
  return facts([
    ['Type', h('a', { href: href('jobs', { type }) }, type)],
    [
      'Key',
      key &&
        h(
          'code',
          {},
          readable(key) === key ? h('a', { href: href('jobs', { type, key }) }, key) : key,
        ),
    ],
    ['Progress', progressOf({ spec, ...job })],
    ['Version', spec.version],
    ['Tenant', tenantLink(spec.tenant)],
    ['About the failure of', spec.failure_of !== '0' && jobLink(spec.failure_of)],
    ['Trace', spec.traceparent && h('code', {}, spec.traceparent)],
    ['Priority', spec.priority !== 0 && number(spec.priority)],
    ['Extra claims', spec.pools.join(', ')],
    ['Timeout', spec.timeout && duration(spec.timeout)],
    ['Deadline', spec.deadline && duration(spec.deadline)],
    ['Scheduled for', spec.at && date(spec.at)],
    [
      'Attempts',
      number(job.attempts) + (spec.max_attempts > 0 ? ` of ${number(spec.max_attempts)}` : ''),
    ],
    ['Worker', job.worker],
    ['Submitted', date(job.submitted_at)],
    ['Starts', job.start_at && date(job.start_at)],
    ['Finished', job.finished_at && date(job.finished_at)],
    ['Superseded by', job.superseded_by !== '0' && jobLink(job.superseded_by)],
  ]);
}

/** @param {Attempt[]} attempts */
const errors = (attempts) =>
  table(attempts.toReversed(), (attempt) => attempt.ended_at, {
    Attempt: (attempt) => (attempt.number > 0 ? number(attempt.number) : '–'),
    Ending: (attempt) => stateBadge(attempt.ending),
    'Error.whole': (attempt) => h('code', {}, attempt.error),
    'Worker.extra': (attempt) => attempt.worker,
    'Ended.number.extra': (attempt) => when(attempt.ended_at),
  });

/** @type {View} */
export async function* job(query) {
  const id = query.get('id');
  const [{ job: shown }, { reasons }, { stuck_grants }, { log }] = await Promise.all([
    call('Jobs/Get', { id }),
    call('Jobs/Explain', { id }),
    call('Admin/Stats'),
    // A job that is shared with another tenant has no log for this key.
    call('Jobs/GetLog', { id }).catch(() => ({ log: undefined })),
  ]);
  const { json, raw = '' } = shown.spec;
  const title = `Job ${shown.id}`;
  const body = [
    heading(
      [title, stateBadge(shown.state)],
      h(
        'div.buttons',
        {},
        stuck_grants.filter((grant) => grant.job_id === shown.id).map(forceButton),
        jobButton(shown),
      ),
    ),
    h(
      'div.summary.card',
      {},
      h(
        'ul.reasons',
        {},
        reasons.map((reason) => h('li', {}, capital(reason))),
      ),
      details(shown),
    ),
    await tree(shown),
    log?.text &&
      section(
        log.offset === '0' ? 'Log' : 'The end of its log',
        h('div.log.card', { tabindex: 0 }, h('pre', {}, log.text)),
      ),
    shown.errors.length > 0 &&
      section(
        shown.errors.length > 1 ? `The last ${count(shown.errors.length, 'error')}` : 'Error',
        errors(shown.errors),
      ),
    h(
      'div.halves',
      {},
      section(
        'Payload',
        content(json === undefined ? decode(raw) : new TextEncoder().encode(json), shown.id),
      ),
      shown.state === 'SUCCEEDED' && section('Result', content(decode(shown.result), shown.id)),
    ),
  ];
  yield { title, body, live: shown.state !== 'SUCCEEDED' };
}
