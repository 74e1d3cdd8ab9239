// The thread that keeps permits' leases, so that code which blocks its event loop loses none.
import { parentPort } from 'node:worker_threads';

import type { Endpoint } from './connection.js';
import { Session, TICK } from './session.js';
import { now, type PermitSpec } from './wire.js';

/** With no `ask`, it releases the permit or stops waiting for it. */
export interface Order {
  id: number;
  ask?: { endpoint: Required<Endpoint>; spec: PermitSpec };
}

export interface News {
  id: number;
  fence?: number;
  lost?: true;
  error?: { name: string; message: string };
  released?: true;
}

const FIRST_PATIENCE = 3000;

const port = parentPort!;
const tell = (news: News) => port.postMessage(news);
const releases = new Map<number, () => Promise<void>>();

function hold(id: number, { endpoint, spec }: NonNullable<Order['ask']>) {
  let reached = false;
  const session = new Session(
    endpoint,
    {},
    {
      onLease: () => (reached = true),
      onGrants: ([fence]) => tell({ id, fence }),
      onStop: () => tell({ id, lost: true }),
    },
    spec,
  );
  const giveUpAt = now() + FIRST_PATIENCE;
  const watch = setInterval(() => {
    const error = session.error ?? (!reached && now() > giveUpAt && session.outage);
    if (error) tell({ id, error: { name: error.name, message: error.message } });
  }, TICK);
  releases.set(id, async () => {
    clearInterval(watch);
    session.drain();
    session.finish(
      [...session.running].map((token) => ({ ack: { token, ending: 'SUCCEEDED' }, size: 20 })),
    );
    await session.close();
    releases.delete(id);
    tell({ id, released: true });
  });
}

port.on('message', ({ id, ask }: Order) => (ask ? hold(id, ask) : void releases.get(id)?.()));
