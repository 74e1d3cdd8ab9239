// Payloads and results that are open files, and so are never in memory whole.
import { randomUUID } from 'node:crypto';
import { fstatSync, readSync, writeSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const PIECE_BYTES = 1 << 20;

export const isFileHandle = (value: unknown): value is FileHandle =>
  value?.constructor?.name === 'FileHandle' && typeof (value as FileHandle).fd === 'number';

/** All of a file's bytes, from its start. It leaves the file's position alone. */
export class OpenFile {
  readonly length: number;

  constructor(readonly handle: FileHandle) {
    const stats = isFileHandle(handle) && handle.fd >= 0 && fstatSync(handle.fd);
    if (!stats || !stats.isFile())
      throw new TypeError('must be a regular file that is open, from `open` of node:fs/promises');
    this.length = stats.size;
  }

  subarray(start = 0, end = this.length) {
    const data = Buffer.allocUnsafeSlow(Math.min(end, this.length) - start);
    for (let filled = 0, size; filled < data.length; filled += size) {
      size = readSync(this.handle.fd, data, filled, data.length - filled, start + filled);
      if (!size) throw new Error(`a file of ${this.length} bytes was cut short while it was sent`);
    }
    return data;
  }
}

/** `data.subarray()` is all of either, with no copy of a Buffer. */
export type Data = Buffer | OpenFile;

export function* piecesOf(data: Data) {
  for (let start = 0; start < data.length; start += PIECE_BYTES)
    yield data.subarray(start, start + PIECE_BYTES);
}

/** It has no name, and goes when it is closed. */
export async function temporaryFile(fill: (file: FileHandle) => unknown) {
  const path = join(tmpdir(), `weir-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  try {
    await unlink(path);
    await fill(file);
    return new OpenFile(file);
  } catch (error) {
    await file.close();
    throw error;
  }
}

export function writeAt(file: FileHandle, data: Buffer, position: number) {
  for (let done = 0; done < data.length;)
    done += writeSync(file.fd, data, done, data.length - done, position + done);
}

export const handleOf = async (data: Data) =>
  (data instanceof OpenFile ? data : await temporaryFile((file) => writeAt(file, data, 0))).handle;
