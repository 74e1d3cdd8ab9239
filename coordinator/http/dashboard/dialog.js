// Asks before an action, and says how it went.
import { Refusal } from './api.js';
import { find, form, h, patch } from './dom.js';
import { capital } from './format.js';
import { button } from './parts.js';

const TOAST_MS = 8000;
let toastTimer = 0;

// A question is about the page that it was asked on.
addEventListener('hashchange', () => {
  document.querySelector('dialog')?.close();
  if (find('#toast').className === 'warn') toast('');
});

// By the second click of two, something else may be under the pointer.
addEventListener(
  'click',
  (event) => {
    if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function toast(text, tone = 'good') {
  const element = find('#toast');
  element.className = tone;
  patch(element, text);
  clearTimeout(toastTimer);
  if (tone !== 'busy' && tone !== 'warn')
    toastTimer = setTimeout(() => patch(element, ''), TOAST_MS);
}

/**
 * Reports what `action` returns or throws, and has the page loaded again.
 * @param {() => Promise<string>} action
 */
export async function perform(action) {
  toast('Working…', 'busy');
  try {
    toast(await action());
  } catch (error) {
    const text = capital(/** @type {Error} */ (error).message);
    const unknown =
      error instanceof Refusal && ['UNAVAILABLE', 'DEADLINE_EXCEEDED'].includes(error.code);
    if (unknown) toast(`${text}. It may still take effect, so look before you try again.`, 'warn');
    else toast(`${text}.`, 'bad');
  }
  dispatchEvent(new Event('changed'));
}

/** @param {string} title */
function newDialog(title) {
  const dialog = /** @type {HTMLDialogElement} */ (
    h('dialog.card', { 'aria-label': title, onclose: () => dialog.remove() })
  );
  document.body.append(dialog);
  return dialog;
}

/**
 * For what is too long for a toast.
 * @param {string} title
 * @param {Child} content
 */
export function tell(title, content) {
  const dialog = newDialog(title);
  const close = h('div.buttons', {}, h('button.primary', {}, 'Close'));
  dialog.append(form('form', () => dialog.close(), h('h2', {}, title), content, close));
  dialog.showModal();
}

/**
 * Performs `action` with the fields of `content`, if the user agrees.
 * @param {{title: string, content: Child, verb: string, danger?: boolean}} question
 * @param {(fields: Record<string, string>) => Promise<string>} action
 */
export function ask({ title, content, verb, danger = false }, action) {
  const dialog = newDialog(title);
  /** @param {Record<string, string>} fields */
  const agree = (fields) => {
    dialog.close();
    perform(() => action(fields));
  };
  dialog.append(
    form(
      'form',
      agree,
      h('h2', {}, title),
      content,
      h(
        'div.buttons',
        {},
        button('Back', () => dialog.close()),
        h(danger ? 'button.primary.bad' : 'button.primary', {}, verb),
      ),
    ),
  );
  dialog.showModal();
  if (!dialog.querySelector('[autofocus]')) dialog.querySelector('input')?.select();
}
