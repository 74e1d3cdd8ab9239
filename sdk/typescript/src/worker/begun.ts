// Which grants a runner has begun, in a file that the supervisor can read after a hang or a crash.
//
// Each grant has a time to begin by. The runner writes its token and then looks at the clock, and the
// supervisor looks at the clock and then reads. So a grant that is late and not there never starts.
import { randomUUID } from 'node:crypto';
import { openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { now } from '../wire.js';

/** Returns a descriptor for the runner to inherit. */
export function newFile(folder = '/dev/shm'): number {
  try {
    const path = join(folder, `weir-begun-${randomUUID()}`);
    const descriptor = openSync(path, 'wx+', 0o600);
    unlinkSync(path);
    return descriptor;
  } catch (error) {
    if (folder === tmpdir()) throw error;
    return newFile(tmpdir());
  }
}

export class Begun {
  private readonly size: number;
  private readonly token = new Float64Array(1);
  private readonly bytes = new Uint8Array(this.token.buffer);
  // The cell that has been free for longest is used next. With more cells than grants, its ack has
  // then reached the supervisor.
  private readonly free: number[];

  constructor(
    private readonly descriptor: number,
    slots: number,
  ) {
    this.size = 2 * slots + 64;
    this.free = Array.from({ length: this.size }, (_, cell) => cell);
  }

  /** Returns a cell to give to `end`, or nothing if the grant must be handed back. */
  begin(token: number, by: number) {
    const cell = this.free.shift();
    if (cell === undefined) return;
    this.token[0] = token;
    writeSync(this.descriptor, this.bytes, 0, 8, 8 * cell);
    return now() > by ? void this.free.unshift(cell) : cell;
  }

  end(cell: number) {
    this.free.push(cell);
  }

  /** Whether the event loop is in the code of a load or an unload. It follows the last cell. */
  setInLoader(isIn: boolean) {
    writeSync(this.descriptor, Uint8Array.of(Number(isIn)), 0, 1, 8 * this.size);
  }

  isInLoader() {
    const flag = new Uint8Array(1);
    readSync(this.descriptor, flag, 0, 1, 8 * this.size);
    return flag[0] === 1;
  }

  /** Also some whose acks have arrived. */
  tokens() {
    const cells = new Float64Array(this.size);
    readSync(this.descriptor, cells, 0, cells.byteLength, 0);
    return new Set(cells);
  }
}
