import type { Connection, Stream } from './connection.js';
import { isPassing, NotFound } from './errors.js';
import { type JobRead, now } from './wire.js';

const IDS_IN_STREAM = 100_000;
const IDS_IN_MESSAGE = 10_000;

type Wish = (outcome: JobRead | Error) => void;

/** Waits for any number of jobs on one stream, through restarts of the coordinator. */
export class Waiter {
  /** With when each was made. */
  private readonly wishes = new Map<number, Map<Wish, number>>();
  private unsent = new Set<number>();
  private stream?: Stream;
  private willSend = false;

  constructor(private readonly connection: Connection) {}

  /** Returns a function that ends the wait. */
  wait(id: number, wish: Wish): () => void {
    if (!this.wishes.has(id)) {
      this.wishes.set(id, new Map());
      this.unsent.add(id);
    }
    this.wishes.get(id)!.set(wish, now());
    this.sendAfter();
    return () => this.remove(id, wish);
  }

  private remove(id: number, wish: Wish) {
    const wishes = this.wishes.get(id);
    if (!wishes?.delete(wish) || wishes.size > 0) return;
    this.wishes.delete(id);
    if (!this.unsent.delete(id)) this.stream?.send({ forget: [id] });
    this.sendAfter();
  }

  /** Even with no pause it waits a moment, so that many ids share a message. */
  private sendAfter(pause = Promise.resolve()) {
    if (this.willSend) return;
    this.willSend = true;
    void pause.then(() => {
      this.willSend = false;
      try {
        for (let ids; (ids = this.takeUnsent()).length > 0;) this.watch(ids);
        this.stream?.keepAlive(this.wishes.size > 0);
      } catch (error) {
        this.fail(error as Error);
      }
    });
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

  private watch(ids: number[]) {
    if (this.stream) return this.stream.send({ ids });
    this.stream = this.connection.stream<{ events: { id: number; job: JobRead; error: string }[] }>(
      'Jobs/Watch',
      ({ events }) => {
        for (const { id, job, error } of events) {
          const wishes = this.wishes.get(id)?.keys() ?? [];
          this.wishes.delete(id);
          this.unsent.delete(id);
          for (const wish of wishes) wish(error ? new NotFound(error) : job);
        }
        this.sendAfter();
      },
      (error) => this.fail(error),
    );
    this.stream.send({ ids, onlyEndings: true, readsBlobs: true });
  }

  /** Once the coordinator has been reached, a wait goes on however long it is away. */
  private fail(error: Error) {
    const { connection } = this;
    this.stream = undefined;
    this.unsent = new Set(this.wishes.keys());
    if (this.wishes.size > 0 && isPassing(error)) this.sendAfter(connection.pause(2));
    if (isPassing(error) && connection.reached) return;
    for (const [id, wishes] of this.wishes) {
      for (const [wish, began] of wishes) {
        if (isPassing(error) && connection.hasPatience(began, error)) continue;
        this.remove(id, wish);
        wish(error);
      }
    }
  }
}
