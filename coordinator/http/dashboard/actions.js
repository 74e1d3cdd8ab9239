// The buttons that change a pool, a type, a job, a schedule or the cluster.
import { call } from './api.js';
import { ask, perform } from './dialog.js';
import { h } from './dom.js';
import { duration, number, words } from './format.js';
import { button } from './parts.js';

const MAX_LIMIT = 1_000_000_000;

/** @param {{required?: boolean, value?: number, placeholder?: number}} attributes */
export const limitInput = (attributes) =>
  h('input', { name: 'limit', type: 'number', min: 1, max: MAX_LIMIT, ...attributes });

/** @param {PoolStats} pool */
export function changeLimit({ name, limit, per_key, per_tenant }) {
  const content = [
    h(
      'label',
      {},
      per_key ? `Limit for each ${per_tenant ? 'tenant' : 'key'}` : 'Limit',
      limitInput({ required: true, value: limit || undefined }),
    ),
    h(
      'p',
      {},
      'Raising it grants at once, and lowering it stops no job. It overrides the config until you reset it on the pool’s page.',
    ),
  ];
  ask({ title: `Change the limit of ${name}`, content, verb: 'Set limit' }, async (fields) => {
    const { pool } = await call('Admin/SetPool', { name, limit: Number(fields.limit) });
    return `Pool ${name} has a limit of ${number(pool.limit)}.`;
  });
}

/** @param {PoolStats} pool */
export function resetButton({ name, rate, configured }) {
  const losesRate = rate !== '' && !configured.split(', ').includes(`rate ${rate}`);
  const what = losesRate ? 'limit and rate' : 'limit';
  const content = h(
    'p',
    {},
    losesRate && `Its rate of ${rate} was set by hand, and is removed. `,
    configured
      ? `It goes back to what the config has: ${configured}.`
      : 'The config has no such pool, so it is removed.',
  );
  const reset = async () => {
    const { pool } = await call('Admin/ResetPool', { name });
    if (pool) return `Pool ${name} has what the config has again: ${pool.configured}.`;
    location.hash = '#/';
    return `Pool ${name} was removed.`;
  };
  return button(`Reset ${what}`, () =>
    ask({ title: `Reset the ${what} of ${name}?`, content, verb: `Reset ${what}` }, reset),
  );
}

/**
 * @param {'pool' | 'type'} kind
 * @param {PoolStats | TypeStats} target
 */
export function pauseButton(kind, { name, paused }) {
  const toggle = async () => {
    await call('Admin/SetPaused', { [kind]: name, paused: !paused });
    return `${words(kind)} ${name} is ${paused ? 'resumed' : 'paused. Its running jobs go on'}.`;
  };
  return button(paused ? 'Resume' : 'Pause', () => perform(toggle), `${kind} ${name}`);
}

export function stepDownButton() {
  const content = h('p', {}, 'A standby takes over, and running jobs go on.');
  const stepDown = async () => {
    await call('Admin/StepDown');
    return 'The leader is handing over.';
  };
  return button('Step down', () =>
    ask({ title: 'Have the leader step down?', content, verb: 'Hand over' }, stepDown),
  );
}

/** @param {Job} job */
function cancel({ id, blocks_sequence }) {
  const content = h(
    'p',
    {},
    blocks_sequence
      ? 'The rest of its sequence then goes on without it.'
      : 'If it is running, its worker is told to stop. Children that nobody else wants are cancelled too. You can retry it later.',
  );
  ask({ title: `Cancel job ${id}?`, content, verb: 'Cancel job', danger: true }, async () => {
    const { job } = await call('Jobs/Cancel', { id });
    if (job.state === 'CANCELLED') return `Job ${id} is cancelled.`;
    throw new Error(`too late to cancel: job ${id} has already ended (${job.state.toLowerCase()})`);
  });
}

/** @param {{job_id: Uint64, token: Uint64}} grant */
const ownerOf = ({ job_id, token }) => (job_id === '0' ? `token ${token}` : `job ${job_id}`);

/** @param {{job_id: Uint64, token: Uint64}} grant */
export function forceButton(grant) {
  const content = h(
    'p',
    {},
    `If the work of token ${grant.token} is in fact still running, its pools go over their limits. The job is left alone.`,
  );
  const question = {
    title: `Take back the permits of ${ownerOf(grant)}?`,
    content,
    verb: 'Take them back',
    danger: true,
  };
  const force = async () => {
    await call('Admin/Release', { token: grant.token, force: true });
    return `The permits of ${ownerOf(grant)} are back.`;
  };
  return button('Take permits back', () => ask(question, force), ownerOf(grant));
}

/** @param {Holding} held */
export function releaseButton(held) {
  const content = h(
    'p',
    {},
    `${held.worker} is told to stop${held.job_id === '0' ? '' : ', and the job is cancelled'}. The permits come back when its work has ended.`,
  );
  const question = { title: `Release ${ownerOf(held)}?`, content, verb: 'Stop it', danger: true };
  const release = async () => {
    await call('Admin/Release', { token: held.token });
    return `${held.worker} was told to stop.`;
  };
  return button('Release', () => ask(question, release), ownerOf(held));
}

/** @param {Uint64} id */
async function retry(id, from_start = false) {
  const [answer] = (await call('Jobs/Retry', { id, from_start })).answers;
  const done =
    answer.id === id
      ? `Job ${id} is queued again.`
      : `Job ${answer.id} has the same key, and runs in its place.`;
  const parent = answer.parent_to_retry;
  return parent === '0'
    ? done
    : `${done} Its parent, job ${parent}, has ended and needs a retry too.`;
}

/** @param {Job} job */
const mayRetry = ({ state, replaced_by }) =>
  ['FAILED', 'CANCELLED'].includes(state) && !replaced_by;

/**
 * The other ways to retry, for a job's own page.
 * @param {Job} job
 */
export function otherRetryButton(job) {
  const { id, state, attempts, waits } = job;
  if (state === 'SCHEDULED' && attempts > 0)
    return button('Run now', () => perform(() => retry(id)), `job ${id}`);
  // Only a job that has waited keeps anything for a plain retry to go on from.
  if (!mayRetry(job) || waits === 0) return false;
  const question = {
    title: `Retry job ${id} from the start?`,
    content: h('p', {}, 'Its checkpoint and outcomes are dropped, so all its steps run again.'),
    verb: 'Start again',
  };
  return button('Retry from the start', () => ask(question, () => retry(id, true)), `job ${id}`);
}

/** @param {Job} job */
function askToRetry({ id, spec }) {
  if (!spec.delay || parseFloat(spec.delay) === 0) return perform(() => retry(id));
  const content = h(
    'p',
    {},
    `It was submitted with a delay of ${duration(spec.delay)}, which a retry skips.`,
  );
  ask({ title: `Run job ${id} now?`, content, verb: 'Run it now' }, () => retry(id));
}

/**
 * Cancelling and retrying, as the job's state allows.
 * @param {Job} job
 */
export function jobButton(job) {
  const { id, finished_at, blocks_sequence } = job;
  return [
    mayRetry(job) && button('Retry', () => askToRetry(job), `job ${id}`),
    blocks_sequence && ' ',
    (!finished_at || blocks_sequence) && button('Cancel', () => cancel(job), `job ${id}`),
  ];
}

/** @param {Job} job */
export function signalButton({ id, finished_at, awaited_signal }) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    try {
      JSON.parse(target.value || 'null');
      target.setCustomValidity('');
    } catch {
      target.setCustomValidity('This is not JSON. Text goes in double quotes.');
    }
  };
  const askForSignal = () => {
    const name = { name: 'name', required: true, pattern: '[\\w.\\-]+', value: awaited_signal };
    const value = { name: 'json', placeholder: 'Such as true, "yes" or {"by": "ann"}', oninput };
    const content = [
      h('label', {}, 'Name', h('input', name)),
      h('label', {}, 'Value, as JSON', h('input', { ...value, autofocus: awaited_signal !== '' })),
    ];
    ask({ title: `Send a signal to job ${id}`, content, verb: 'Send' }, async (fields) => {
      await call('Jobs/SendSignal', { id, name: fields.name, json: fields.json || undefined });
      return `Job ${id} has been sent ${fields.name}.`;
    });
  };
  return !finished_at && button('Send a signal', askForSignal, `job ${id}`);
}

/** @param {Schedule} schedule */
export function scheduleButtons({ name, paused }) {
  const control = async (/** @type {string} */ action) =>
    (await call('Admin/ControlSchedule', { name, action })).schedule;
  const run = async () => {
    const { last } = await control('RUN');
    return last?.outcome === 'CREATED'
      ? `Job ${last.id} is queued.`
      : `No new job: job ${last?.id} stands for it (${words(last?.outcome ?? '').toLowerCase()}).`;
  };
  const toggle = async () => {
    await control(paused ? 'RESUME' : 'PAUSE');
    return `Schedule ${name} is ${paused ? 'resumed' : 'paused'}.`;
  };
  return [
    button('Run now', () => perform(run), `schedule ${name}`),
    ' ',
    button(paused ? 'Resume' : 'Pause', () => perform(toggle), `schedule ${name}`),
  ];
}
