// Numbers, times and names, for people.

const WHOLE = new Intl.NumberFormat('en');
const ROUGH = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const DATE = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'long' });

/** @param {number | Uint64} value */
export const number = (value) => WHOLE.format(Number(value));

/** @param {number | Uint64} value */
export const rough = (value) => ROUGH.format(Number(value));

/**
 * @param {number | Uint64} value
 * @param {string} noun
 */
export const count = (value, noun) => `${number(value)} ${noun}${Number(value) === 1 ? '' : 's'}`;

/** @param {number | string} time Seconds, or a Duration. */
export function duration(time) {
  const seconds = parseFloat(String(time));
  if (seconds <= 0) return '0s';
  if (seconds < 1) return `${rough(seconds * 1000)}ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const parts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = parts.findIndex(Boolean);
  return parts.map((part, i) => (part > 0 && i <= first + 1 ? part + 'dhms'[i] : '')).join('');
}

/** @param {string} time */
export function relative(time) {
  const seconds = Math.round((Date.now() - Date.parse(time)) / 1000);
  if (seconds === 0) return 'now';
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/** @param {number} milliseconds */
export const clock = (milliseconds) => CLOCK.format(milliseconds);

/** @param {string} time */
export const date = (time) => DATE.format(Date.parse(time));

/** @param {number | Uint64} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(value))) / 10));
  return `${Number((Number(value) / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name Such as TIMED_OUT. */
export const words = (name) => capital(name.toLowerCase().replaceAll('_', ' '));

/** @param {string} text The coordinator words its times in UTC, and the pages show local ones. */
export const withLocalTimes = (text) =>
  text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, date)
    .replace(/(\d{4}-\d\d-\d\d) ([\d:]{8}) UTC/g, (_, day, time) => date(`${day}T${time}Z`))
    .replace(/\b(\d\d:\d\d:\d\d) UTC(?= \(in )/g, (_, time) =>
      clock(Date.parse(`${new Date().toISOString().slice(0, 10)}T${time}Z`)),
    );

/** @param {number} milliseconds As a datetime-local field has it. */
export const localField = (milliseconds) =>
  new Date(milliseconds - 60_000 * new Date(milliseconds).getTimezoneOffset())
    .toISOString()
    .slice(0, 19);
