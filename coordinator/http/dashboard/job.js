// One job, with its explanation, progress, log, pipeline, payload, result and errors.
import { forceButton, jobButton, otherRetryButton, signalButton } from './actions.js';
import { call, readBlob } from './api.js';
import { deleteButton } from './deleting.js';
import { toast } from './dialog.js';
import { h } from './dom.js';
import { bytes, capital, count, date, duration, number, withLocalTimes } from './format.js';
import { laidOut, learnSecrets, readable } from './mask.js';
import { outputOf } from './output.js';
import {
  badge,
  button,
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
 * @param {BlobPart} data
 * @param {string} name Of its file.
 */
function download(data, name) {
  const url = URL.createObjectURL(new Blob([data], { type: 'application/octet-stream' }));
  /** @type {HTMLElement} */ (h('a', { href: url, download: name })).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * @param {Uint8Array<ArrayBuffer>} data
 * @param {string} what
 * @param {Uint64} id
 */
function content(data, what, id) {
  if (data.length === 0) return nothing('Empty.');
  let shown, note;
  try {
    // A URL that is cut first could escape its mask.
    const text = readable(
      laidOut(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(data)),
    );
    shown = text.slice(0, MOST_LETTERS);
    note = shown.length < text.length ? `The start of ${bytes(data.length)}.` : '';
  } catch {
    shown = Array.from(data.subarray(0, MOST_BINARY_BYTES), (byte) =>
      byte.toString(16).padStart(2, '0'),
    ).join(' ');
    note = `${data.length > MOST_BINARY_BYTES ? 'The start of ' : ''}${bytes(data.length)} that are not text, in hex.`;
  }
  return [
    h('pre.card', { tabindex: 0 }, shown),
    h(
      'p.buttons.more',
      {},
      button('Download', () => download(data, `job-${id}-${what}`), what),
      h('small', {}, note),
    ),
  ];
}

/**
 * @param {LargeValue} value
 * @param {string} what
 * @param {Uint64} id
 */
function largeContent(value, what, id) {
  const save = async () => {
    toast(`Downloading ${bytes(value.size)}…`, 'busy');
    try {
      download(await readBlob(id, value), `job-${id}-${what}`);
      toast('');
    } catch (error) {
      toast(`${capital(/** @type {Error} */ (error).message)}.`, 'bad');
    }
  };
  return [
    nothing(`${bytes(value.size)}, which is too large to show.`),
    h('p.buttons.more', {}, button('Download', save, what)),
  ];
}

/**
 * It is no link if its address would show a secret.
 * @param {string} text
 * @param {Record<string, string>} filter
 */
const searchLink = (text, filter) =>
  text &&
  h('code', {}, readable(text) === text ? h('a', { href: href('jobs', filter) }, text) : text);

/** @param {Job} job */
function details({ spec, ...job }) {
  const { type, key, sequence, tenant } = spec;
  return facts([
    ['Type', h('a', { href: href('jobs', { type }) }, type)],
    ['Key', searchLink(key, { type, key })],
    ['Waits for the signal', job.awaited_signal],
    ['Sequence', searchLink(sequence, { sequence, tenant })],
    ['Behind', job.behind !== '0' && jobLink(job.behind)],
    ['Skips failed jobs', spec.skip_failed && 'They don’t hold it up'],
    ['Progress', progressOf({ spec, ...job })],
    ['Version', spec.version],
    ['Asks for revision', spec.revision !== job.revision && spec.revision],
    ['Revision', job.revision],
    ['Fresh', spec.fresh && 'It ignores what was cached before it'],
    ['Tenant', tenantLink(spec.tenant)],
    ['About the failure of', spec.failure_of !== '0' && jobLink(spec.failure_of)],
    ['Trace', spec.traceparent && h('code', {}, spec.traceparent)],
    ['Priority', spec.priority !== 0 && number(spec.priority)],
    ['Extra claims', spec.pools.join(', ')],
    ['Extra resources', spec.resources.join(', ')],
    ['Timeout', spec.timeout && duration(spec.timeout)],
    ['Deadline', spec.deadline && duration(spec.deadline)],
    ['Scheduled for', spec.at && date(spec.at)],
    [
      'Attempts',
      number(job.attempts) + (spec.max_attempts > 0 ? ` of ${number(spec.max_attempts)}` : ''),
    ],
    ['Worker', job.worker],
    ['Runs alone', job.run_alone && 'It shared a process that died'],
    ['Submitted', date(job.submitted_at)],
    [
      'Retried',
      job.retried_at &&
        date(job.retried_at) + (job.retries > 1 ? `, ${job.retries} times in all` : ''),
    ],
    ['Starts', job.start_at && date(job.start_at)],
    ['Finished', job.finished_at && date(job.finished_at)],
    ['Replaced by', job.replaced_by && job.replaced_by !== '0' && jobLink(job.replaced_by)],
    ['Cancelled by', job.cancelled_by],
    ['Superseded by', job.superseded_by !== '0' && jobLink(job.superseded_by)],
  ]);
}

/** @param {Attempt[]} attempts */
const errors = (attempts) =>
  table(attempts.toReversed(), (attempt) => attempt.ended_at, {
    Attempt: (attempt) =>
      (attempt.number > 0 ? number(attempt.number) : '–') +
      (attempt.retries > 0 ? ` of retry ${attempt.retries}` : ''),
    Ending: (attempt) => stateBadge(attempt.ending),
    'Error.whole': (attempt) => h('code', {}, attempt.error),
    'Worker.extra': (attempt) => attempt.worker,
    'Ended.number.extra': (attempt) => when(attempt.ended_at),
  });

/** @type {View} */
export async function* job(query) {
  const id = query.get('id');
  const [{ job: shown }, { reasons }, { stuck_grants }, { log }] = await Promise.all([
    call('Jobs/Get', { id, reads_blobs: true }),
    call('Jobs/Explain', { id }),
    call('Admin/Stats'),
    // A job that is shared with another tenant has no log for this key.
    call('Jobs/GetLog', { id }).catch(() => ({ log: undefined })),
  ]);
  const { json, raw = '', blob } = shown.spec;
  const payload = json === undefined ? decode(raw) : new TextEncoder().encode(json);
  learnSecrets(new TextDecoder().decode(payload));
  const title = `Job ${shown.id}`;
  const body = [
    heading(
      [
        title,
        stateBadge(shown.state),
        shown.replaced_by && badge('quiet', 'Replaced'),
        shown.blocks_sequence && badge('bad', 'Blocks its sequence'),
      ],
      h(
        'div.buttons',
        {},
        stuck_grants.filter((grant) => grant.job_id === shown.id).map(forceButton),
        signalButton(shown),
        otherRetryButton(shown),
        jobButton(shown),
        deleteButton(shown.id),
      ),
    ),
    h(
      'div.summary.card',
      {},
      h(
        'ul.reasons',
        {},
        reasons.map((reason) => h('li', {}, capital(withLocalTimes(reason)))),
      ),
      details(shown),
    ),
    await tree(shown),
    outputOf(shown),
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
        blob ? largeContent(blob, 'payload', shown.id) : content(payload, 'payload', shown.id),
      ),
      shown.state === 'SUCCEEDED' &&
        section(
          'Result',
          shown.result_blob
            ? largeContent(shown.result_blob, 'result', shown.id)
            : content(decode(shown.result), 'result', shown.id),
        ),
    ),
  ];
  yield { title, body, live: shown.state !== 'SUCCEEDED' };
}
