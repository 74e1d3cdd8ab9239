// Kills a runner before its lease ends, even if the supervisor is frozen or dead. It loads little.
import { setTimeout as sleep } from 'node:timers/promises';

import { kill, outlastSignals } from './kill.js';
import type { ToGuardian } from './messages.js';

const guarded: ToGuardian = {};
let timer: NodeJS.Timeout | undefined;

const isDue = () => Number(process.hrtime.bigint()) / 1e6 >= (guarded.killAt ?? Infinity);

function arm() {
  clearTimeout(timer);
  if (isDue()) {
    kill(guarded.pid!);
    process.exit();
  }
  const left = (guarded.killAt ?? Infinity) - Number(process.hrtime.bigint()) / 1e6;
  // After the messages that have arrived meanwhile.
  timer = setTimeout(() => setImmediate(arm), Math.min(left, 3_600_000));
}

outlastSignals();
process.on('message', (message: ToGuardian) => {
  Object.assign(guarded, message);
  clearTimeout(timer);
  timer = setTimeout(() => setImmediate(arm));
});
process.on('disconnect', async () => {
  clearTimeout(timer);
  for (let tries = 0; guarded.pid && kill(guarded.pid); await sleep(10)) {
    if (++tries === 300) process.exit();
  }
  // Then the permits need not wait for the lease.
  if (guarded.leave) {
    const { Connection } = await import('../connection.js');
    const { endpoint, instance } = guarded.leave;
    await new Connection(endpoint)
      .once('Workers/Leave', { instance, crashed: true }, 2000)
      .catch(() => {});
  }
  process.exit();
});
