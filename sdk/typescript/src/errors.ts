// What the client throws, and what a handler throws to choose how its attempt ends.
import type { Duration } from './options.js';

export { messageOf } from './failure.js';

class Named extends Error {
  override name = this.constructor.name;
}

/** Anything that goes wrong in a call to Weir. */
export class WeirError extends Named {}
/** The request is wrong, and sending it again won't help. */
export class Invalid extends WeirError {}
/** A value is over the coordinator's `max_value`. */
export class TooLarge extends Invalid {
  override name = 'Invalid';
}
/** There is no such job, pool or schedule. A finished job is gone after its retention. */
export class NotFound extends WeirError {}
/** The API key is missing or unknown, or may not do this. */
export class NotAllowed extends WeirError {}
/** A queue or the coordinator's disk is full. It is worth trying again later. */
export class NoRoom extends WeirError {}
/** The coordinator can't be reached, so the outcome is unknown. */
export class Unavailable extends WeirError {}
/** A wait has passed its `timeout`. */
export class TimedOut extends WeirError {}
/** The permit was taken back, or its lease ended, while the work was running. */
export class PermitLost extends WeirError {}

/** No signal came within the `timeout` of `job.waitForSignal`. */
export class SignalTimeout extends TimedOut {
  /** @param signal Its name. */
  constructor(readonly signal: string) {
    super(`the signal "${signal}" did not come in time`);
  }
}

/** A signal's value doesn't fit its schema. The next wait for that name takes the next signal. */
export class InvalidSignal extends WeirError {
  constructor(
    /** Its name. */
    readonly signal: string,
    /** The value as it was sent. */
    readonly data: Buffer,
    why: string,
  ) {
    super(`the signal "${signal}": ${why}. If this fails the job, a retry waits for a new signal`);
  }
}

/** A job has ended without a result. */
export class JobFailed extends WeirError {
  constructor(
    readonly id: number,
    /** "failed" or "cancelled". */
    readonly state: string,
    /** That of its last attempt, such as a stack trace. */
    readonly error: string,
  ) {
    const ending = state === 'cancelled' ? 'was cancelled' : state;
    super(`${id ? `job ${id}` : 'a refused job'} ${ending}${error && `: ${error}`}`);
  }
}

/** Some of many jobs were refused, and the others are in. */
export class SomeRefused extends WeirError {
  /** @param answers A handle or an error for each job, in order. */
  constructor(readonly answers: unknown[]) {
    const errors = answers.filter((each) => each instanceof Error);
    const first = `at ${answers.indexOf(errors[0])}: ${errors[0]?.message}`;
    super(`${errors.length} of ${answers.length} jobs were refused; ${first}`);
  }
}

/** Throw it if the job itself is wrong. It then fails with no retry. */
export class Reject extends Named {}

/** Throw it if the upstream is too busy. The job is retried later, and its pool is told. */
export class Overloaded extends Named {
  constructor(
    readonly options: {
      message?: string;
      /** How long the upstream asked callers to stay away. Text may be a Retry-After header. */
      retryAfter?: Duration | null;
      /** The one to blame, if not the task's last. */
      pool?: string;
    } = {},
  ) {
    super(options.message ?? 'the upstream is overloaded');
  }
}

const BY_CODE: Record<number, typeof WeirError> = {
  1: Unavailable, // A coordinator that is stopping cancels calls.
  3: Invalid,
  4: Unavailable,
  5: NotFound,
  7: NotAllowed,
  8: NoRoom,
  9: Invalid,
  11: TooLarge,
  14: Unavailable,
  16: NotAllowed,
};

/** `code` is a gRPC status code. */
export const errorFor = (code: number, message: string) =>
  new (BY_CODE[code] ?? WeirError)(message);

export const isPassing = (error: unknown) =>
  error instanceof Unavailable || error instanceof NoRoom;
