// Counts, cancels and retries every job that a filter selects.
import { call } from './api.js';
import { ask, toast } from './dialog.js';
import { h } from './dom.js';
import { capital, count, number } from './format.js';

/**
 * Says so itself if it fails.
 * @param {Filter} filter
 */
async function countAll(filter) {
  let [jobs, page_token] = [0, ''];
  let start;
  try {
    do {
      if (page_token) toast(`Counting: ${count(jobs, 'job')} so far…`, 'busy');
      const page = await call('Jobs/Count', { filter, page_token });
      [jobs, page_token, start] = [jobs + +page.count, page.next_page_token, page.start_token];
    } while (page_token);
  } catch (error) {
    toast(`${capital(/** @type {Error} */ (error).message)}.`, 'bad');
    return undefined;
  }
  toast('');
  return { jobs, start };
}

/** @param {Filter} filter */
export async function showCount(filter) {
  const found = await countAll(filter);
  if (found) toast(`${count(found.jobs, 'job')} in all.`);
}

/**
 * Counts the jobs, and asks before `act` is given where to start.
 * @param {{filter: Filter, noun: string, verb: string, effect: string, danger?: boolean}} question
 * @param {(start: string) => Promise<string>} act
 */
async function countAndAsk({ filter, noun, verb, effect, danger }, act) {
  const found = await countAll(filter);
  if (!found) return;
  if (found.jobs === 0) return toast(`No ${noun} matches.`, 'quiet');
  const title = `${verb} ${count(found.jobs, noun)}?`;
  const content = h('p', {}, `${effect} Jobs that come after this count are left alone.`);
  ask({ title, content, verb: `${verb} them`, danger }, () => act(found.start));
}

/** @param {Filter} filter */
export function cancelAll(filter) {
  const effect =
    'Those that are running are stopped, and children that nobody else wants are cancelled too.';
  const counted = { ...filter, unfinished: true };
  const question = {
    filter: counted,
    noun: 'unfinished job',
    verb: 'Cancel',
    effect,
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

/** @param {Filter} filter Its state is FAILED or CANCELLED. */
export function retryAll(filter) {
  const noun = `${filter.state?.toLowerCase()} job`;
  const effect = 'Each is queued again, with fresh attempts.';
  return countAndAsk({ filter, noun, verb: 'Retry', effect }, async (page_token) => {
    let [queued, skipped] = [0, 0];
    do {
      const page = await call('Jobs/Retry', { filter, page_token });
      for (const { outcome } of page.answers)
        ['CREATED', 'REPLACED'].includes(outcome) ? queued++ : skipped++;
      page_token = page.next_page_token;
      toast(`Retrying: ${count(queued, 'job')} so far…`, 'busy');
    } while (page_token);
    const rest = skipped > 0 ? ` Skipped ${number(skipped)}; retry one by itself to see why.` : '';
    return `Queued ${count(queued, 'job')} again.${rest}`;
  });
}
