// The pieces of a job's output.
import { decode, encode } from './codec.js';
import { messageOf, Reject } from './errors.js';
import { isBytes } from './tags.js';

const MAX_CHUNK_BYTES = 1 << 20;
const OVERHEAD_BYTES = 16;

export const [TEXT, JSON_VALUE, BYTES] = [1, 2, 3];

/** As in the message Chunk. */
export interface Chunk {
  kind: number;
  data: Buffer;
}

/** What it counts for, in a job's output and in a stream's window. */
export const weightOf = ({ data }: Chunk) => data.length + OVERHEAD_BYTES;

/** Makes chunks of the values that one part of a handler emits. */
export class ChunkEncoder {
  /** The first half of a surrogate pair, which UTF-8 can't carry without the second. */
  private half = '';

  /** Returns nothing for just that half. */
  encode(value: unknown): Chunk | undefined {
    const chunk = typeof value === 'string' ? this.ofText(value) : ofValue(value);
    const size = chunk?.data.length ?? 0;
    if (size > MAX_CHUNK_BYTES)
      throw new Reject(`job.emit(): ${size} bytes is over a chunk's limit of ${MAX_CHUNK_BYTES}`);
    return chunk;
  }

  private ofText(more: string) {
    const text = this.half + more;
    const isCut = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    this.half = isCut ? text.slice(-1) : '';
    if (isCut && text.length === 1) return;
    return { kind: TEXT, data: Buffer.from(isCut ? text.slice(0, -1) : text) };
  }
}

function ofValue(value: unknown) {
  // A copy, as the handler may fill its buffer again.
  if (isBytes(value)) return { kind: BYTES, data: Buffer.from(value) };
  if (value === undefined) throw new Reject('job.emit() takes text, bytes or JSON, not undefined');
  try {
    return { kind: JSON_VALUE, data: Buffer.from(encode(value)) };
  } catch (error) {
    throw new Reject(`job.emit(): the chunk can't be sent as JSON: ${messageOf(error)}`);
  }
}

export function valueOf({ kind, data }: Chunk): unknown {
  if (kind === JSON_VALUE) return decode(data);
  // An empty field of a message is an array.
  return kind === BYTES ? Buffer.from(data) : data.toString();
}
