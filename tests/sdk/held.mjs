// The conformance suite's handler, for the TypeScript SDK.
import { once } from 'node:events';
import { readSync } from 'node:fs';
import { connect } from 'node:net';

import { App } from '../../sdk/typescript/dist/index.mjs';

export const app = new App();

function spinUntilSent(socket) {
  const line = Buffer.alloc(100);
  for (;;) {
    try {
      return line.subarray(0, readSync(socket._handle.fd, line));
    } catch {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
}

app.task('held', async (payload, job) => {
  const [port, mode] = payload.split(' ');
  if (mode === 'big') return Buffer.alloc(70_000_000);
  const socket = connect({ port: Number(port), host: '127.0.0.1', signal: job.signal });
  try {
    await once(socket, 'connect');
    if (mode === 'block') return spinUntilSent(socket);
    for await (const line of socket) return line;
    throw new Error('nothing was sent');
  } finally {
    socket.destroy();
  }
});
