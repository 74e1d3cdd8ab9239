// The form that selects jobs. Its fields are kept in the page's address.
import { Refusal } from './api.js';
import { find, form, h } from './dom.js';
import { words } from './format.js';
import { go, href } from './parts.js';

const UNFINISHED = ['WAITING', 'SCHEDULED', 'QUEUED', 'RUNNING'];
const STATES = ['UNFINISHED', ...UNFINISHED, 'SUCCEEDED', 'FAILED', 'CANCELLED', 'SUPERSEDED'];
const NAMES = 'type state tenant text key sequence parent min_id max_id since until'.split(' ');
const ID = { inputmode: 'numeric', pattern: '[0-9]{1,19}', size: 9 };
const TIME = { type: 'datetime-local', step: 1 };

/** @param {URLSearchParams} query */
export const fieldsIn = (query) =>
  Object.fromEntries(
    [...query]
      .map(([name, value]) => [name, ['key', 'sequence'].includes(name) ? value : value.trim()])
      .filter(([name, value]) => NAMES.includes(name) && value),
  );

/**
 * @param {Record<string, string>} fields
 * @returns {Filter}
 */
export function filterOf({ state, since, until, ...rest }) {
  const time = (/** @type {string | undefined} */ local) => {
    if (local === undefined) return undefined;
    if (Number.isNaN(Date.parse(local)))
      throw new Refusal('INVALID_ARGUMENT', `${local} is not a time`);
    return new Date(local).toISOString();
  };
  const states = state === 'UNFINISHED' ? { unfinished: true } : { state };
  return { ...rest, ...states, since: time(since), until: time(until) };
}

/** What the form holds now, which may not have been searched for. Nothing if it is not valid. */
export function fieldsOnScreen() {
  const search = /** @type {HTMLFormElement} */ (find('form.search'));
  const given = [...new FormData(search)].map(([name, value]) => [name, String(value)]);
  return search.reportValidity() ? fieldsIn(new URLSearchParams(given)) : undefined;
}

/** @param {Record<string, string>} fields The id that Find holds, if it does. */
export const idIn = ({ text = '' }) => /^(?:#|job )?(\d{1,19})$/i.exec(text)?.[1];

/** @param {Record<string, string>} fields Such as "of the type mail, that mention “ann”". */
export function inWords(fields) {
  const { type, state, tenant, text, key, sequence, parent, min_id, max_id, since, until } = fields;
  const time = (/** @type {string} */ local) => local.replace('T', ' ');
  const one = min_id && min_id === max_id;
  return [
    one && `with the id ${min_id}`,
    type && `of the type ${type}`,
    tenant && `of the tenant ${tenant}`,
    state && `in the state “${words(state)}”`,
    text && `with “${text}” in the key or the payload`,
    key && `with the key “${key}”`,
    sequence && `in the sequence “${sequence}”`,
    parent && `with the parent ${parent}`,
    !one && min_id && `from the id ${min_id}`,
    !one && max_id && `up to the id ${max_id}`,
    since && `submitted since ${time(since)}`,
    until && `submitted before ${time(until)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** @param {Filter} filter */
export const mayBeUnfinished = ({ state }) => !state || UNFINISHED.includes(state);

/**
 * @param {Record<string, string>} fields
 * @param {string[]} types
 */
export function filterForm(fields, types) {
  /** @type {(name: string, values: string[], label: (value: string) => string) => Child} */
  const choice = (name, values, label) => {
    const options = [...new Set(['', ...values, fields[name] ?? ''])].map((value) =>
      h('option', { value, selected: value === fields[name] }, value ? label(value) : 'Any'),
    );
    const onchange = (/** @type {{target: HTMLSelectElement}} */ event) =>
      event.target.form?.requestSubmit();
    return h('label', {}, words(name), h('select', { name, onchange }, options));
  };
  /** @type {(tag: string, label: string, name: string, more: object) => Child} */
  const input = (tag, label, name, more) =>
    h(tag, {}, label, h('input', { name, value: fields[name], spellcheck: 'false', ...more }));
  return h(
    'div.filters',
    {},
    form(
      'form.search',
      (given) => go(href('jobs', given)),
      input('label.find', 'Find', 'text', {
        placeholder: 'An id, or part of a path, a URL, a key or a payload',
      }),
      choice('type', types, String),
      choice('state', STATES, words),
      input('label', 'Tenant', 'tenant', {}),
      input('label.wide', 'Key', 'key', { placeholder: 'The whole key' }),
      input('label', 'Sequence', 'sequence', {}),
      input('label', 'Parent', 'parent', ID),
      input('label', 'From id', 'min_id', ID),
      input('label', 'To id', 'max_id', ID),
      input('label.time', 'Submitted since', 'since', TIME),
      input('label.time', 'Submitted before', 'until', TIME),
      h('button', {}, 'Search'),
    ),
  );
}
