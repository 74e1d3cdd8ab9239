// Carries chunks from a runner to its supervisor. Unlike the IPC channel it is written synchronously,
// so a chunk leaves even if its handler then blocks the event loop.
import { writeSync } from 'node:fs';

import type { Chunk } from '../chunks.js';

/** Where a runner has its end. */
const DESCRIPTOR = 5;
const [KIND_AT, SIZE_AT, HEADER_BYTES] = [8, 9, 13];

/** With no chunk, it asks for a flush. */
export interface Frame {
  token: number;
  chunk?: Chunk;
}

export function writeFrame({ token, chunk }: Frame) {
  const size = chunk?.data.length ?? 0;
  const frame = Buffer.allocUnsafe(HEADER_BYTES + size);
  frame.writeDoubleLE(token);
  frame[KIND_AT] = chunk?.kind ?? 0;
  frame.writeUInt32LE(size, SIZE_AT);
  chunk?.data.copy(frame, HEADER_BYTES);
  for (let written = 0; written < frame.length;) written += writeSync(DESCRIPTOR, frame, written);
}

/** Returns a listener for the pipe's data. */
export function frameReader(onFrames: (frames: Frame[]) => void) {
  let rest: Buffer = Buffer.alloc(0);
  return (more: Buffer) => {
    const data = rest.length > 0 ? Buffer.concat([rest, more]) : more;
    const frames: Frame[] = [];
    let start = 0;
    while (start + HEADER_BYTES <= data.length) {
      const end = start + HEADER_BYTES + data.readUInt32LE(start + SIZE_AT);
      if (end > data.length) break;
      const [token, kind] = [data.readDoubleLE(start), data[start + KIND_AT]!];
      frames.push(
        kind
          ? { token, chunk: { kind, data: data.subarray(start + HEADER_BYTES, end) } }
          : { token },
      );
      start = end;
    }
    rest = data.subarray(start);
    onFrames(frames);
  };
}
