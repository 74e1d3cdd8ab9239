// Keeps the lease for a runner. No code of the app's runs in this process.
import { setTimeout as sleep } from 'node:timers/promises';

import { declare } from '../app.js';
import { parse } from '../claims.js';
import type { Connection } from '../connection.js';
import { Engine, type Listener, TICK } from '../engine.js';
import { checkForResources } from '../features.js';
import type { Change } from '../loaded.js';
import type { Ending } from '../sendable.js';
import type { Finished, Session } from '../session.js';
import { now } from '../wire.js';
import { Child } from './child.js';
import { SHARED } from './leftovers.js';
import { type FromRunner, log, type Ready } from './messages.js';
import { Stops } from './stops.js';
import type { Worker } from './worker.js';

// A grant must begin within a tenth of its timeout, but within these bounds.
const LEAST_PATIENCE = 50;
const MOST_PATIENCE = 1000;

export async function keepOneRunning(worker: Worker) {
  for (let hasServed = false; !worker.isDraining;) {
    const served = await new Supervisor(worker).run();
    hasServed ||= served;
    if (worker.isDraining || served) continue;
    if (hasServed) await sleep(1000);
    else worker.fail(`${worker.settings.app} did not start`);
  }
}

/** To the coordinator, each runner is a worker of its own. */
class Supervisor implements Listener {
  readonly log = log;
  private readonly child;
  private readonly stops;
  private engine?: Engine;
  private ready?: Ready;
  /** As the runner has it. */
  private publicUrl = '';
  /** The load or unload that the runner is in the middle of. */
  private change?: Change & { since: number };
  /** Why the runner must be replaced once its jobs have ended. */
  private broken = '';
  private toBegin: { beginBy: number; tokens: number[] }[] = [];
  /** Until it answers. */
  private pingedAt = Infinity;
  private isArmed = false;
  private isPaused = false;
  private isEnding = false;
  private mayBeBroken = false;

  constructor(private readonly worker: Worker) {
    this.child = new Child(
      worker.settings,
      (message) => this.take(message),
      (frames) => this.engine?.emit(frames, (stored) => this.child.tell({ stored })),
    );
    this.stops = new Stops(this.child.leftovers, worker.settings.grace);
  }

  /** Returns once the runner has ended, and says whether it got as far as taking jobs. */
  async run() {
    const { worker, child } = this;
    let reason;
    while (!(reason = this.tick())) await sleep(TICK);
    this.isEnding = true;
    const { engine } = this;
    engine?.drain();
    if (engine?.session.running.size === 0 && !worker.killNow)
      await child.letExit(worker.settings.grace);
    const { hasDied } = child;
    const isAnyonesFault = (hasDied || this.hangs()) && !this.isInLoader();
    await child.kill();
    if (engine) await this.part(engine, reason, hasDied, isAnyonesFault);
    child.close();
    return engine !== undefined;
  }

  onLease(killAt: number) {
    this.isArmed = killAt < Infinity;
    this.child.guard({ killAt });
  }

  onGrants(grants: { token: number }[], response: Buffer) {
    const [tokens, { running, publicUrl }] = [
      grants.map(({ token }) => token),
      this.engine!.session,
    ];
    const patience = Math.min(MOST_PATIENCE, ...tokens.map((x) => running.get(x)!.timeout / 10));
    const beginBy = now() + Math.max(patience, LEAST_PATIENCE);
    this.toBegin.push({ beginBy, tokens });
    if (publicUrl !== this.publicUrl) this.child.tell({ publicUrl: (this.publicUrl = publicUrl) });
    this.child.tell({ grants: { beginBy, response } });
  }

  onStop(token: number, reason: Ending) {
    this.stops.add(token, this.engine!.session.running.get(token)!.grantedAt);
    this.child.tell({ stop: { token, reason } });
  }

  async onConnect(connection: Connection) {
    if (this.ready!.needsResources) await checkForResources(connection);
    // Later, a newer release of the app may have declared. But the coordinator may be a new one.
    const onlyIfNew = this.worker.declared;
    const overruled = await declare(connection, { ...this.ready!.declaration, onlyIfNew });
    if (overruled.length > 0 && !onlyIfNew)
      log(
        'warn',
        `the coordinator's config overrules ${overruled.join(', ')}; see \`weir config show\``,
      );
    this.worker.declared = true;
  }

  private take(message: FromRunner) {
    const { ready, finished, reports, spawned, returned, failing, pong } = message;
    const { change, loaded, started, broken } = message;
    const { engine, stops } = this;
    if (ready && !this.isEnding) this.serve(ready);
    if (change !== undefined) this.change = change ? { ...change, since: now() } : undefined;
    if (loaded) engine?.setLoaded(loaded.resources, loaded.load);
    if (started) engine?.session.startTimeout(started, now());
    if (broken) {
      this.broken = `is replaced, because ${broken}`;
      engine?.drain();
    }
    if (finished)
      this.finish(stops.all.size > 0 ? finished.filter((x) => !stops.hold(x)) : finished);
    if (reports) engine?.finish([], reports);
    if (spawned) this.child.leftovers.add(spawned.pid, spawned.token);
    if (returned) stops.onReturn(returned);
    const work = failing && engine?.session.running.get(failing.token);
    if (work) stops.add(failing.token, work.grantedAt, failing);
    if (pong) this.pingedAt = Infinity;
  }

  private serve(ready: Ready) {
    const { endpoint, types, batchTypes, revisions } = (this.ready = ready);
    const { worker, child } = this;
    const [{ name, slots, capacity }, { instance }] = [worker.settings, child];
    log('info', `serving ${types.join(', ')} with ${slots} slots`);
    child.leftovers.look(SHARED);
    child.guard({ leave: { endpoint, instance } });
    const hello = {
      instance,
      name,
      slots,
      types,
      waitingTypes: types,
      batchTypes,
      revisions,
      readsBlobs: true,
      capacity,
      loaded: {},
    };
    worker.engines.add((this.engine = new Engine(endpoint, hello, this)));
  }

  private finish(acks: Finished[]) {
    const { attempts } = this.worker;
    for (const ending of this.engine!.finish(acks)) {
      attempts.set(ending, (attempts.get(ending) ?? 0) + 1);
      // What a stopped job had started, such as a browser in a global, may have served others.
      this.mayBeBroken ||= this.stops.hasCleanedUp && ending === 'FAILED';
    }
  }

  /** Returns why the runner must end, if it must. */
  private tick() {
    const { worker, engine, child, stops } = this;
    if (child.trouble) return child.trouble;
    if (!engine) return worker.isDraining ? 'is shutting down' : '';
    if (engine.error) worker.fail(engine.error.message);
    const { running, lapsed } = engine.session;
    this.handBackLate(engine);
    this.finish(stops.advance());
    const { spawners } = child.leftovers;
    for (const token of spawners) if (!running.has(token)) spawners.delete(token);
    if (worker.isDraining) {
      engine.drain();
      if (worker.killNow || running.size === 0) return 'is shutting down';
      if (now() >= worker.drainUntil!) engine.stopAll('HANDED_BACK');
    } else if (this.broken) {
      if (running.size === 0) return this.broken;
    } else if (this.mayBeBroken && running.size === 0) {
      return "is replaced, because a job has failed since another's leftovers were ended";
    } else if (this.isPaused && this.pingedAt === Infinity) {
      this.isPaused = false;
      engine.resume();
    }
    if (stops.all.size > 0) this.ping();
    if (this.isArmed && running.size === 0 && lapsed) this.onLease(Infinity); // It has nothing to kill.
    const { change } = this;
    if (change && this.isInLoader()) {
      if (change.isUnload && now() - change.since > worker.settings.grace)
        return `is killed, because unloading ${change.name} hangs`;
      // No job can stop meanwhile. The load is ended only once no job wants it any more.
      if (change.isUnload || [...running.values()].some((x) => !x.stopped && this.awaitsLoad(x)))
        stops.postpone();
    }
    if (stops.overdue().length === 0) return '';
    return `is killed, because a job has not stopped within ${worker.settings.grace / 1000}s`;
  }

  /** A runner that is too busy to begin a grant gets no more until it answers. */
  private handBackLate(engine: Engine) {
    const [time, { running }] = [now(), engine.session];
    const open = this.toBegin.filter(({ tokens }) => tokens.some((token) => running.has(token)));
    this.toBegin = open.filter(({ beginBy }) => beginBy >= time);
    const due = open.flatMap(({ beginBy, tokens }) => (beginBy < time ? tokens : []));
    const late = due.length > 0 ? this.unbegun(due.filter((token) => running.has(token))) : [];
    if (late.length === 0) return;
    this.isPaused = true;
    this.ping();
    engine.drain();
    this.finish(late.filter((ack) => !this.stops.hold(ack)));
  }

  /** Returns acks for those that the runner has not begun. */
  private unbegun(tokens: number[]): Finished[] {
    const begun = this.child.begun.tokens();
    return tokens
      .filter((token) => !begun.has(token) && !this.stops.all.get(token)?.ack)
      .map((token) => ({ token, ending: 'HANDED_BACK' }));
  }

  private isInLoader() {
    return this.change !== undefined && this.child.begun.isInLoader();
  }

  private awaitsLoad({ awaits = [] }: { awaits?: string[] }) {
    const { change } = this;
    return change?.isUnload === false && awaits.some((each) => parse(each)[0] === change.name);
  }

  /** Acks for the jobs that still waited for resources when the runner ended in a load or an unload. */
  private unloaded(
    { running }: Session,
    error: string,
    hasDied: boolean,
    isAnyonesFault: boolean,
  ): Finished[] {
    const waiting = [...running].filter(([, { awaits }]) => awaits);
    const runAlone = isAnyonesFault && running.size > waiting.length;
    return waiting.map(([token, work]) =>
      hasDied && this.awaitsLoad(work)
        ? { token, ending: 'LOST', error, loadFailed: this.change!.name, runAlone }
        : { token, ending: 'HANDED_BACK' },
    );
  }

  private ping() {
    if (this.pingedAt < Infinity) return;
    this.pingedAt = now();
    this.child.tell({ ping: true });
  }

  /** Whether a job has timed out in a runner that doesn't answer. Any job may be the cause. */
  private hangs() {
    const { engine, stops, worker } = this;
    return (
      now() - this.pingedAt >= worker.settings.grace / 2 &&
      stops.overdue().some((token) => engine?.session.running.get(token)?.stopped === 'TIMED_OUT')
    );
  }

  private async part(engine: Engine, reason: string, hasDied: boolean, isAnyonesFault: boolean) {
    const [{ worker, stops }, { running }] = [this, engine.session];
    const error = `the handlers' process ${reason}`;
    if (running.size > 0 || !worker.isDraining) log('warn', error);
    this.finish(this.unbegun([...running.keys()]));
    if (this.change) this.finish(this.unloaded(engine.session, error, hasDied, isAnyonesFault));
    const suspects = new Set(isAnyonesFault ? running.keys() : stops.overdue());
    const acks = [...running.keys()].map((token): Finished => {
      const { ack, failure } = stops.all.get(token) ?? {};
      const runAlone = running.size > 1 && suspects.has(token);
      return { ...(ack ?? failure ?? { token, ending: 'LOST', error }), runAlone };
    });
    this.finish(acks.filter(({ token }) => stops.all.has(token)));
    if (!isAnyonesFault) engine.stopAll('HANDED_BACK');
    this.finish(acks);
    worker.engines.delete(engine);
    // While it goes on, there is time to hand in results after an outage.
    await engine.close(() => !worker.isDraining);
  }
}
