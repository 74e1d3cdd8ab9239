// A job's output, as it comes.
import { apiKey } from './api.js';
import { h, patch } from './dom.js';
import { bytes } from './format.js';
import { section } from './parts.js';

const MOST_LETTERS = 50_000;
const DRAW_EVERY_MS = 100;
const RECONNECT_MS = 1000;

class Reader {
  text = '';
  cut = false;
  restarted = false;
  cursor = '';
  ended = false;
  /** The job's retries by hand, each of which may add to output that had ended. */
  retries = 0;
  #stop = new AbortController();
  #timer = 0;

  /** @param {Uint64} id */
  constructor(id) {
    this.id = id;
  }

  stop() {
    this.#stop.abort();
  }

  /** Goes on from its cursor, while the tab is in view. */
  async follow() {
    this.stop();
    const { signal } = (this.#stop = new AbortController());
    while (!signal.aborted && !this.ended && !document.hidden) {
      await this.#read(signal).catch(() => {});
      if (!this.ended) await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }

  /**
   * An EventSource can't send the API key.
   * @param {AbortSignal} signal
   */
  async #read(signal) {
    const headers = { 'X-API-Key': apiKey.get(), 'Last-Event-ID': this.cursor };
    const { status, body } = await fetch(`jobs/${this.id}/output`, { headers, signal });
    this.ended = status >= 400 && status < 500;
    if (status !== 200 || !body) return;
    const pieces = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ''; ;) {
      const { value } = await pieces.read();
      if (value === undefined || signal.aborted) return;
      const events = (rest + value).split('\n\n');
      rest = events.pop() ?? '';
      events.forEach((event) => this.#take(event));
      if (this.text.length > MOST_LETTERS) {
        // From a space on, since the end of a URL could escape its mask.
        this.text = this.text.slice(-MOST_LETTERS).replace(/^\S{1,4000}(?=\s)/, '');
        this.cut = true;
      }
      if (!this.#timer) this.#timer = setTimeout(() => this.#draw(), DRAW_EVERY_MS);
    }
  }

  /** @param {string} lines */
  #take(lines) {
    const { event, id, data } = Object.fromEntries(
      lines.split('\n').map((line) => line.split(/: (.*)/s, 2)),
    );
    if (data === undefined) return;
    if (event === 'end') return void (this.ended = true);
    this.cursor = id;
    if (event === 'restart') [this.text, this.cut, this.restarted] = ['', false, true];
    else if (event === 'bytes') this.#addLine(`[${bytes(atob(JSON.parse(data)).length)}]`);
    else if (data.startsWith('"')) this.text += JSON.parse(data);
    else this.#addLine(data);
  }

  /** @param {string} line */
  #addLine(line) {
    this.text += `${this.text === '' || this.text.endsWith('\n') ? '' : '\n'}${line}\n`;
  }

  #draw() {
    this.#timer = 0;
    const place = document.querySelector('.output');
    if (!place || reader !== this) return;
    patch(place, this.content());
    // A finished job's page is not loaded again by itself, and it says if anything is masked.
    if (this.ended && this.text !== '') dispatchEvent(new Event('changed'));
  }

  content() {
    return (
      (this.text !== '' || this.restarted) &&
      section(
        this.cut ? 'The end of its output' : 'Output',
        h('div.log.card', { tabindex: 0 }, h('pre', {}, this.text)),
        this.restarted && h('p.more', {}, h('small', {}, 'A retry has started it again.')),
      )
    );
  }
}

/** @type {Reader | undefined} */
let reader;

addEventListener('hashchange', () => {
  reader?.stop();
  reader = undefined;
});

// A browser opens only six connections to a host, for all of its tabs.
addEventListener('visibilitychange', () => reader?.follow());

/**
 * @param {Job} job
 * @returns {Child}
 */
export function outputOf({ id, retries }) {
  // A slow load may end after its page has been left.
  const shown = new URLSearchParams(location.hash.split('?')[1]).get('id');
  if (Number(shown) !== Number(id)) return false;
  if (!reader || retries !== reader.retries) {
    reader ??= new Reader(id);
    [reader.ended, reader.retries] = [false, retries];
    reader.follow();
  }
  return h('div.output', {}, reader.content());
}
