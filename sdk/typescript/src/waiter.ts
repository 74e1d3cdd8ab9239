import { type Connection, IDLE, pause, type Stream } from './connection.js';
import { isPassing, NotFound } from './errors.js';
import type { JobRead } from './wire.js';

const IDS_IN_STREAM = 100_000;
const IDS_IN_MESSAGE = 10_000;

type Wish = (outcome: JobRead | Error) => void;

/** Waits for any number of jobs on one stream, through restarts of the coordinator. */
export class Waiter {
  private readonly wishes = new Map<number, Set<Wish>>();
  private unsent = new Set<number>();
  private readonly calls = new Map<number, AbortController>();
  private stream?: Stream;
  private idle?: NodeJS.Timeout;
  private busy = false;

  constructor(private readonly connection: Connection) {}

  /** Returns a function that ends the wait. */
  wait(id: number, wish: Wish): () => void {
    if (!this.wishes.has(id)) {
      this.wishes.set(id, new Set());
      this.unsent.add(id);
    }
    const wishes = this.wishes.get(id)!.add(wish);
    void this.send();
    return () => {
      if (!wishes.delete(wish) || wishes.size > 0) return;
      if (!this.unsent.has(id)) this.stream?.send({ forget: [id] });
      this.calls.get(id)?.abort();
      this.remove(id);
    };
  }

  private remove(id: number) {
    this.wishes.delete(id);
    this.unsent.delete(id);
    if (this.wishes.size > 0) return;
    this.idle ??= setTimeout(() => this.wishes.size === 0 && this.stream?.cancel(), IDLE).unref();
    this.idle.refresh();
  }

  private settle(id: number, outcome: JobRead | Error) {
    const wishes = this.wishes.get(id);
    this.remove(id);
    for (const wish of wishes ?? []) wish(outcome);
    wishes?.clear();
  }

  private takeUnsent() {
    const room = Math.min(IDS_IN_MESSAGE, IDS_IN_STREAM - this.wishes.size + this.unsent.size);
    const ids: number[] = [];
    for (const id of this.unsent) {
      if (ids.length >= room) break;
      ids.push(id);
      this.unsent.delete(id);
    }
    return ids;
  }

  private async send() {
    if (this.busy || this.unsent.size === 0) return;
    this.busy = true;
    try {
      const canWatch = await this.connection.has('TEAMS');
      for (let ids; (ids = this.takeUnsent()).length > 0;) {
        if (canWatch) this.watch(ids);
        else ids.forEach((id) => void this.callFor(id));
      }
    } catch (error) {
      this.onEnd(error as Error);
    }
    this.busy = false;
  }

  private watch(ids: number[]) {
    if (this.stream) return this.stream.send({ ids });
    this.stream = this.connection.stream<{ events: { id: number; job: JobRead; error: string }[] }>(
      'Jobs/Watch',
      ({ events }) => {
        for (const { id, job, error } of events) this.settle(id, error ? new NotFound(error) : job);
        void this.send();
      },
      (error) => this.onEnd(error),
    );
    this.stream.send({ ids, onlyEndings: true });
  }

  private onEnd(error: Error) {
    this.stream = undefined;
    this.unsent = new Set(this.wishes.keys());
    if (!isPassing(error) || !this.connection.reached) {
      for (const id of [...this.unsent]) this.settle(id, error);
    }
    if (this.unsent.size > 0) void pause(2).then(() => this.send());
  }

  /** For a coordinator that has no Watch. */
  private async callFor(id: number) {
    const call = new AbortController();
    this.calls.set(id, call);
    try {
      this.settle(
        id,
        (await this.connection.once<{ job: JobRead }>('Jobs/Wait', { id }, Infinity, call.signal))
          .job,
      );
    } catch (error) {
      if (!isPassing(error)) this.settle(id, error as Error);
      else if (!call.signal.aborted) this.unsent.add(id);
    }
    if (this.calls.get(id) === call) this.calls.delete(id);
    if (this.unsent.size > 0) void pause(2).then(() => this.send());
  }
}
