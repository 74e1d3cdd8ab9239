// Keeps acks and logs within the protocol's limits. One oversized or badly encoded field would fail
// the whole stream, again after each reconnect.
import type { Progress } from './info.js';
import type { Ack } from './wire.js';

/** A larger payload, result or checkpoint is a blob. */
export const MAX_INLINE_BYTES = 1 << 20;
export const MAX_ERROR_BYTES = 4 << 10;
const MAX_MEMO_BYTES = 4 << 10;
export const MAX_BATCH_BYTES = 32 << 20;
const MAX_NAME_BYTES = 128;
const MAX_LOG_BYTES = 16 << 10;
const MAX_PROGRESS_BYTES = 256;

export type Ending = Extract<Ack['ending'], string>;

/** The end of a job's log. `offset` counts the bytes that were dropped before it. */
export interface Log {
  offset: number;
  text: string;
  progress?: Progress;
}

/** The start of the nearest character, forwards or backwards. */
function boundary(data: Buffer, position: number, step: 1 | -1) {
  while ((data[position]! & 0xc0) === 0x80) position += step;
  return position;
}

function shorten(text: string, most: number) {
  const data = Buffer.from(text.slice(0, most + 1));
  if (data.length <= most) return data.toString();
  return `${data.toString('utf8', 0, boundary(data, most - 3, -1))}...`;
}

/** An error may have its cause at either end. */
export function shortenMiddle(text: string, most: number) {
  const data = Buffer.from(text);
  if (data.length <= most) return data.toString();
  const tail = boundary(data, data.length - Math.floor((most * 2) / 3), 1);
  return shorten(text, Math.floor(most / 3)) + data.toString('utf8', tail);
}

/** About how many bytes it takes. A wait is taken to be large. */
export function sizeOf(ack: Ack): number {
  let size = 20 + (ack.result?.length ?? 0) + (ack.memo?.length ?? 0);
  for (const text of [ack.error, ack.log?.text, ack.claims?.join(), ack.resources?.join()])
    if (text) size += Buffer.byteLength(text);
  for (const each of ack.batch ?? []) size += sizeOf(each);
  return ack.wait ? size + MAX_INLINE_BYTES : size;
}

function rejectOver(ack: Ack, field: string, size: number | undefined, most: number) {
  if (!size || size <= most) return;
  ack.ending = 'REJECTED';
  ack.error = `${field}: ${size} bytes is over the limit of ${most}`;
}

export function makeSendable(ack: Ack) {
  if (ack.ending === 'SUCCEEDED') {
    rejectOver(ack, 'memo', ack.memo?.length, MAX_MEMO_BYTES);
    rejectOver(ack, 'result', ack.result?.length, MAX_INLINE_BYTES);
  } else if (ack.ending === 'WAITING') {
    rejectOver(ack, 'wait.checkpoint', ack.wait?.checkpoint?.length, MAX_INLINE_BYTES);
  }
  if (ack.ending !== 'SUCCEEDED') ack.result = ack.resultBlob = ack.memo = ack.batch = undefined;
  if (ack.wait && ack.ending !== 'WAITING') ack.wait = undefined;
  ack.used?.forEach((use) => (use.pool = shorten(use.pool!, MAX_NAME_BYTES)));
  ack.batch?.forEach(makeSendable);
  if (ack.batch && sizeOf(ack) > MAX_BATCH_BYTES) {
    ack.batch = undefined;
    ack.ending = 'FAILED';
    ack.error = `a batch's results are over the limit of ${MAX_BATCH_BYTES} bytes`;
  }
  if (ack.error) ack.error = shortenMiddle(ack.error, MAX_ERROR_BYTES);
  if (ack.pool) ack.pool = shorten(ack.pool, MAX_NAME_BYTES);
}

export function appendLog(log: Log, { offset, text, progress }: Log) {
  if (progress)
    log.progress = { ...progress, message: shorten(progress.message, MAX_PROGRESS_BYTES) };
  let cut = offset > 0 ? Buffer.byteLength(log.text) : 0;
  const data = Buffer.from(log.text + text);
  if (data.length - cut > MAX_LOG_BYTES) {
    // From the start of a line, or if the last is too long for that, of a character.
    cut = data.length - MAX_LOG_BYTES;
    cut = boundary(data, data.subarray(0, -1).indexOf('\n', cut - 1) + 1 || cut, 1);
  }
  log.text = data.toString('utf8', cut);
  log.offset += offset + cut;
}
