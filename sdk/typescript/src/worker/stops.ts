// Jobs that were told to stop, until all their work has ended.
import type { Finished } from '../session.js';
import { now } from '../wire.js';
import type { Leftovers } from './leftovers.js';
import { send } from './processes.js';

interface Stop {
  grantedAt: number;
  since: number;
  terminateAt: number;
  terminated: Set<number>;
  /** The handler's. */
  ack?: Finished;
  /** If a stray error has stopped it, the ack for when the runner has to be killed. */
  failure?: Finished;
}

/**
 * A job's processes get SIGTERM when its handler has ended, or after half of the grace, and SIGKILL a
 * quarter of it later. What is left after all of it takes the runner along.
 */
export class Stops {
  readonly all = new Map<number, Stop>();
  hasCleanedUp = false;
  private lookedAt = -Infinity;

  constructor(
    private readonly leftovers: Leftovers,
    private readonly grace: number,
  ) {}

  /** Call it before the handler is told, which may then orphan some of its processes. */
  add(token: number, grantedAt: number, failure?: Finished) {
    if (this.all.has(token)) return;
    const since = now();
    const terminateAt = since + this.grace / 2;
    this.all.set(token, { grantedAt, since, terminateAt, terminated: new Set(), failure });
    if (!this.leftovers.spawners.has(token) || since < this.lookedAt + 50) return;
    this.leftovers.look();
    this.lookedAt = now();
  }

  /** The handlers have had no chance to stop so far, so their time starts anew. */
  postpone() {
    for (const stop of this.all.values())
      if (!stop.ack) [stop.since, stop.terminateAt] = [now(), now() + this.grace / 2];
  }

  onReturn(token: number) {
    const stop = this.all.get(token);
    if (stop) stop.terminateAt = Math.min(stop.terminateAt, now());
  }

  /** Keeps the ack, if it is a stopped job's. */
  hold(ack: Finished) {
    const stop = this.all.get(ack.token);
    if (stop) stop.ack = ack;
    this.onReturn(ack.token);
    return stop !== undefined;
  }

  /** Returns the acks of those whose work has all ended. */
  advance() {
    const [time, acks]: [number, Finished[]] = [now(), []];
    const due = [...this.all].filter(([, { terminateAt }]) => time >= terminateAt);
    if (due.length > 0) this.leftovers.look();
    for (const [token, { ack, grantedAt, terminateAt, terminated }] of due) {
      if (ack && !this.leftovers.mayHaveMore(token, grantedAt)) {
        acks.push(ack);
        this.all.delete(token);
      }
      for (const pid of this.leftovers.own(token)) {
        if (time >= terminateAt + this.grace / 4) send([pid], 'SIGKILL');
        else if (!terminated.has(pid)) send([pid], 'SIGTERM');
        terminated.add(pid);
        this.hasCleanedUp = true;
      }
    }
    return acks;
  }

  overdue() {
    return [...this.all].flatMap(([token, { since }]) => (now() - since > this.grace ? token : []));
  }
}
