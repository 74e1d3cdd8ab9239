import type { Engine } from '../engine.js';
import type { Ending } from '../sendable.js';
import { log } from './messages.js';

export interface Settings {
  app: string;
  name: string;
  slots: number;
  capacity: number;
  roots: Record<string, string>;
  grace: number;
  imports: string[];
  hidesKey: boolean;
}

/** What all of a command's supervisors share. */
export class Worker {
  drainUntil?: number;
  killNow = false;
  failed = false;
  declared = false;
  readonly engines = new Set<Engine>();
  readonly attempts = new Map<Ending, number>();

  constructor(readonly settings: Settings) {}

  get isDraining() {
    return this.drainUntil !== undefined;
  }

  fail(reason: string) {
    if (!this.failed) log('error', reason);
    this.failed = true;
    this.drainUntil = 0;
  }
}
