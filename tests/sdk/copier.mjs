// An app, and a client that sends a file through it and prints by how many MB each has grown.
import { createWriteStream, readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

import { App, bytes, fileHandle } from '../../sdk/typescript/dist/index.mjs';

export const app = new App();

const peakHere = () =>
  Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] / 1000);
const asBytes = app.task('as_bytes', { payload: bytes, result: bytes }, (data) => data);
const asFile = app.task('as_file', { payload: fileHandle, result: fileHandle }, (file) => file);
const peak = app.task('peak', { onDuplicate: 'allow' }, peakHere);
const peaks = async () => [await (await peak.submit()).result(), peakHere()];

if (process.argv[1].endsWith('copier.mjs')) {
  const [how, source, target] = process.argv.slice(2);
  const before = await peaks();
  if (how === 'bytes') {
    const handle = await asBytes.submit(readFileSync(source));
    writeFileSync(target, await handle.result());
  } else {
    const given = await open(source);
    const handle = await asFile.submit(given);
    await given.close();
    await pipeline((await handle.result()).createReadStream(), createWriteStream(target));
  }
  console.log((await peaks()).map((each, n) => each - before[n]).join(' '));
}
