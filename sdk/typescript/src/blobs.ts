// Values that are too large for a message.
import { fileHandle, type Schema } from './codec.js';
import { Connection, type Endpoint } from './connection.js';
import { Unavailable } from './errors.js';
import { type Data, piecesOf, temporaryFile, writeAt } from './open-file.js';
import { type BlobRead, type JobSpecRead, methodOf, typeOf } from './wire.js';

const PART = typeOf('DownloadResponse');

/** `jobId` is a job that has it. */
export type Download = (jobId: number, blob: BlobRead, toFile: boolean) => Promise<Data>;

/** It has a connection of its own, so that no small call waits behind a transfer. */
export class Blobs {
  private readonly connection;

  constructor(endpoint: Required<Endpoint>, patience?: number) {
    this.connection = new Connection(endpoint, patience);
  }

  async upload(data: Data, signal?: AbortSignal): Promise<BlobRead> {
    const { write, read } = methodOf('Blobs/Upload');
    function* requests() {
      let size = data.length;
      for (const piece of piecesOf(data)) {
        yield write({ size, data: piece });
        size = 0;
      }
    }
    const response = await this.patiently(() =>
      this.connection.transfer('Blobs/Upload', requests(), signal),
    );
    return read<{ blob: BlobRead }>(response).blob;
  }

  async download(
    jobId: number,
    { id, size }: BlobRead,
    toFile: boolean,
    signal?: AbortSignal,
  ): Promise<Data> {
    const request = methodOf('Blobs/Download').write({ jobId, id });
    const fill = (write: (data: Buffer, position: number) => void) =>
      this.patiently(async () => {
        let filled = 0;
        await this.connection.transfer('Blobs/Download', [request].values(), signal, (part) => {
          const { data } = PART.decode(part) as { data?: Buffer };
          if (!data?.length) return;
          write(data, filled);
          filled += data.length;
        });
        if (filled < size) throw new Unavailable(`a value ended after ${filled} of ${size} bytes`);
      });
    if (toFile) return temporaryFile((file) => fill((data, at) => writeAt(file, data, at)));
    const whole: Buffer = Buffer.allocUnsafeSlow(size);
    await fill((data, at) => data.copy(whole, at));
    return whole;
  }

  close() {
    this.connection.close();
  }

  /** Patience counts from the first failure, as a transfer may take longer than it. */
  private patiently<T>(transfer: () => Promise<T>) {
    return transfer().catch((error) => {
      if (error instanceof Unavailable) return this.connection.patiently(transfer);
      throw error;
    });
  }
}

/** The bytes of a job's or an outcome's result. */
export const resultIn = (
  { result, resultBlob }: { result: Buffer; resultBlob?: BlobRead | null },
  jobId: number,
  from: { download: Download },
  schema?: Schema,
) => (resultBlob ? from.download(jobId, resultBlob, schema === fileHandle) : result);

/** The payload of a job, for `decodePayload`. */
export async function payloadIn(
  spec: JobSpecRead,
  jobId: number,
  from: { download: Download },
  schema?: Schema,
) {
  if (!spec.blob) return spec;
  const data = await from.download(jobId, spec.blob, schema === fileHandle);
  return spec.blob.json ? { json: data } : { raw: data };
}
