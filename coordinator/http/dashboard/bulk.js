// Counts, cancels, retries and deletes every job that a filter selects, or that has been ticked.
import { Refusal, call } from './api.js';
import { DELETE_EFFECT, deleteMatching, purgeChoice } from './deleting.js';
import { ask, toast } from './dialog.js';
import { h } from './dom.js';
import { fieldsOnScreen, filterOf, idIn, inWords, mayBeUnfinished } from './filter.js';
import { capital, count, localField, number } from './format.js';
import { button, go, href } from './parts.js';
import { jobOf } from './tree.js';

/** @typedef {{fields: Record<string, string>, filter: Filter, note: string}} Chosen */

/**
 * Gives `act` the filter that is on the screen. A job's id in Find stands for that job alone.
 * @param {(chosen: Chosen) => Promise<void>} act
 */
async function withChosen(act) {
  const shown = fieldsOnScreen();
  if (!shown) return;
  try {
    const id = idIn(shown);
    const named = id && (await jobOf(id));
    const fields = named ? { min_id: named.id, max_id: named.id } : shown;
    const note = named ? ` Jobs that only mention “${shown.text}” are left alone.` : '';
    await act({ fields, filter: filterOf(fields), note });
  } catch (error) {
    toast(`${capital(/** @type {Error} */ (error).message)}.`, 'bad');
  }
}

/** @param {Filter} filter */
async function countAll(filter) {
  let [jobs, page_token] = [0, ''];
  let start;
  do {
    if (page_token) toast(`Counting: ${count(jobs, 'job')} so far…`, 'busy');
    const page = await call('Jobs/Count', { filter, page_token });
    [jobs, page_token, start] = [jobs + +page.count, page.next_page_token, page.start_token];
  } while (page_token);
  toast('');
  return { jobs, start };
}

/** @param {Chosen} chosen */
async function showCount({ filter }) {
  toast(`${count((await countAll(filter)).jobs, 'job')} in all.`);
}

/**
 * Counts the jobs, and asks before `act` is given where to start.
 * @param {Chosen & {noun: string, verb: string, effect: string, danger?: boolean, choices?: Child, ifNone?: string}} question
 * Without `ifNone`, which says why to go on, nothing is asked if no job matches.
 * @param {(start: string, choices: Record<string, string>) => Promise<string>} act
 */
async function countAndAsk(question, act) {
  const { fields, filter, note, noun, verb, effect, danger, choices, ifNone } = question;
  const page = location.hash;
  const found = await countAll(filter);
  if (location.hash !== page) return;
  if (found.jobs === 0 && !ifNone) return toast(`No ${noun} matches.`, 'quiet');
  const title = `${verb} ${count(found.jobs, noun)}?`;
  const content = [
    h('p', {}, h('b', {}, `Every ${noun} ${inWords(fields) || 'of any type'}.`), note),
    h('p', {}, `${effect} Jobs that come after this count are left alone.`),
    found.jobs === 0 && h('p', {}, ifNone),
    choices,
  ];
  ask({ title, content, verb: `${verb} them`, danger }, (chosen) => act(found.start, chosen));
}

/** @param {Chosen} chosen */
function cancelAll(chosen) {
  const { filter } = chosen;
  const question = {
    ...chosen,
    filter: { ...filter, unfinished: true },
    noun: 'unfinished job',
    verb: 'Cancel',
    effect:
      'Those that are running are stopped, and children that nobody else wants are cancelled too.',
    danger: true,
  };
  return countAndAsk(question, async (page_token) => {
    let cancelled = 0;
    do {
      const page = await call('Jobs/Cancel', { filter, page_token });
      cancelled += +page.count;
      page_token = page.next_page_token;
      toast(`Cancelling: ${count(cancelled, 'job')} so far…`, 'busy');
    } while (page_token);
    return `Cancelled ${count(cancelled, 'job')}.`;
  });
}

/** @param {Chosen} chosen */
async function deleteAll(chosen) {
  const question = {
    ...chosen,
    noun: 'job',
    verb: 'Delete',
    effect: DELETE_EFFECT,
    danger: true,
    choices: await purgeChoice(),
    ifNone: 'No job matches, but versions and memos may have outlived their jobs.',
  };
  return countAndAsk(question, (start, choices) => deleteMatching(chosen.filter, start, choices));
}

/**
 * Then it shows them, whatever state they come to.
 * @param {Chosen} chosen
 * @param {string} state FAILED or CANCELLED.
 */
async function retryAll(chosen, state) {
  const { fields } = chosen;
  const filter = { ...chosen.filter, state };
  const noun = `${state.toLowerCase()} job`;
  if ((fields.state ?? state) !== state) return toast(`No ${noun} matches.`, 'quiet');
  const effect = 'Each is queued at once, with fresh attempts and without any delay that it had.';
  return countAndAsk({ ...chosen, filter, noun, verb: 'Retry', effect }, async (page_token) => {
    const from = location.hash;
    let [queued, skipped, first] = [0, 0, ''];
    do {
      const page = await call('Jobs/Retry', { filter, page_token });
      for (const { outcome } of page.answers)
        ['CREATED', 'REPLACED'].includes(outcome) ? queued++ : skipped++;
      first ||= page.answers.find(({ outcome }) => outcome === 'CREATED')?.id ?? '';
      page_token = page.next_page_token;
      toast(`Retrying: ${count(queued, 'job')} so far…`, 'busy');
    } while (page_token);
    const at = first && (await call('Jobs/Get', { id: first, reads_blobs: true })).job.retried_at;
    if (at && location.hash === from)
      go(href('jobs', { ...fields, state: '', until: '', since: localField(Date.parse(at)) }));
    const rest =
      skipped > 0
        ? ` Skipped ${number(skipped)}, which have been replaced or don’t fit in the queue.`
        : '';
    return `Queued ${count(queued, 'job')} again.${rest}`;
  });
}

/** @param {Filter} filter The last that was searched for, which decides only what is offered. */
export function bulkButtons(filter) {
  const state = filter.unfinished ? '' : (filter.state ?? 'FAILED');
  return h(
    'div.buttons',
    {},
    button('Count', () => withChosen(showCount)),
    mayBeUnfinished(filter) && button('Cancel all', () => withChosen(cancelAll)),
    ['FAILED', 'CANCELLED'].includes(state) &&
      button(`Retry all ${state.toLowerCase()}`, () =>
        withChosen((chosen) => retryAll(chosen, state)),
      ),
    button('Delete all', () => withChosen(deleteAll)),
  );
}

/** @param {Set<Uint64>} selected */
export function selectionButtons(selected) {
  const ids = [...selected];
  /** @type {(verb: string, done: string, effect: string, act: (id: Uint64) => Promise<boolean>) => Child} */
  const each = (verb, done, effect, act) => {
    const run = async () => {
      let changed = 0;
      for (const id of ids) {
        try {
          changed += Number(await act(id));
        } catch (error) {
          const ofState =
            error instanceof Refusal && ['FAILED_PRECONDITION', 'NOT_FOUND'].includes(error.code);
          if (!ofState) throw error;
        }
        selected.delete(id);
      }
      const rest = changed < ids.length ? ` ${number(ids.length - changed)} could not be.` : '';
      return `${done} ${count(changed, 'job')}.${rest}`;
    };
    const question = {
      title: `${verb} ${count(ids.length, 'job')}?`,
      content: h('p', {}, effect),
      verb: `${verb} them`,
    };
    return button(`${verb} selected`, () => ask(question, run));
  };
  return (
    ids.length > 0 &&
    h(
      'div.buttons.selection.card',
      {},
      `${count(ids.length, 'job')} selected`,
      each(
        'Cancel',
        'Cancelled',
        'Those that are running are stopped.',
        async (id) => (await call('Jobs/Cancel', { id })).job.state === 'CANCELLED',
      ),
      each(
        'Retry',
        'Retried',
        'Each is queued at once, without any delay that it had.',
        async (id) => (await call('Jobs/Retry', { id })).answers[0].id === id,
      ),
    )
  );
}
