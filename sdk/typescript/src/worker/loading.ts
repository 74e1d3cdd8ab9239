// Tells the supervisor of a runner's loads and unloads, so that it blames no other job for them.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';

import { describe } from '../failure.js';
import { type Change, currentLoad, type Observer, type UnloadFailed } from '../loaded.js';
import type { Begun } from './begun.js';
import { type FromRunner, log } from './messages.js';

export class Loading implements Observer {
  constructor(
    readonly patience: number,
    private readonly begun: Begun,
    /** Returns once the message has left the process. */
    private readonly tell: (message: FromRunner) => Promise<void>,
  ) {}

  async during<T>(change: Change, work: () => Promise<T>) {
    await setImmediate(); // The work may block, so the grants that came with this one begin first.
    await this.tell({ change });
    const own = new WeakSet<object>();
    let depth = 0;
    const move = (by: number) => this.begun.setInLoader((depth += by) > 0);
    const hook = createHook({
      init: (_, __, ___, resource) => void (currentLoad.getStore() && own.add(resource)),
      before: () => own.has(executionAsyncResource()) && move(1),
      after: () => own.has(executionAsyncResource()) && move(-1),
    }).enable();
    try {
      move(1);
      const promise = work();
      move(-1);
      return await promise;
    } finally {
      hook.disable();
      move(-depth);
      void this.tell({ change: null });
    }
  }

  report(resources: string[], load?: { resource: string; took: number }) {
    void this.tell({ loaded: { resources, load } });
  }

  onBroken(error: UnloadFailed) {
    log('error', describe(error));
    void this.tell({ broken: error.message });
  }
}
