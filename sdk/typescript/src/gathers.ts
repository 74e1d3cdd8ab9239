// What a gather returns, or which children it must first wait for. After a deploy, that may be some of
// those that it has waited for already.
import { createHash } from 'node:crypto';

import type { BaseJob } from './base-job.js';
import { resultIn } from './blobs.js';
import { Call, resultOf } from './call.js';
import type { Entry } from './checkpoint.js';
import { JobFailed, Reject } from './errors.js';
import type { Journal } from './journal.js';
import { isFileHandle, piecesOf } from './open-file.js';
import { groupOf, MIXED, Revisions } from './revisions.js';
import type { JobSpec, OutcomeRead } from './wire.js';

const MAX_CHILDREN = 100_000;
const MAX_CHILD_BYTES = (1 << 20) + 100_000;
const MAX_MIXES = 5;
const DIGEST_LENGTH = 9; // Those of the widest gather still fit in a checkpoint.

/** A wait to make. */
export interface Plan {
  /** For each child, what to lay over its spec. */
  changes: JobSpec[];
  entry: Partial<Entry>;
}

function addTo(
  hash: ReturnType<typeof createHash>,
  { spec: { type, key, sequence, json, raw }, file }: Call,
) {
  if (sequence) hash.update(`\0${sequence}\0`);
  hash.update(`${type}\0${key}\0`).update(json ?? raw ?? '');
  if (file) for (const piece of piecesOf(file)) hash.update(piece);
  return hash;
}

export function digestOf(calls: Call[]) {
  if (calls.length > MAX_CHILDREN)
    throw new Reject(`job.gather() takes up to ${MAX_CHILDREN} jobs, not ${calls.length}`);
  const hash = createHash('sha256');
  for (const [position, call] of calls.entries()) {
    if (!(call instanceof Call)) throw new Reject('job.gather() takes task.call(...)');
    if (call.size > MAX_CHILD_BYTES)
      throw new Reject(`job.gather(): the options at ${position} are over the limit of 1 MiB`);
    addTo(hash, call);
  }
  return hash.digest('hex').slice(0, 32);
}

const shortDigestOf = (call: Call) =>
  addTo(createHash('sha256'), call).digest('base64').slice(0, DIGEST_LENGTH);

/** The gathers of one run of a handler. */
export class Gathers {
  private readonly revisions = new Revisions();
  private readonly answered: Call[][] = [];
  /** The waits that those have taken outcomes from. */
  private readonly taken = new Set<number>();

  constructor(
    private readonly job: BaseJob,
    private readonly journal: Journal,
  ) {}

  /** For a gather that no run has waited for, or whose `own` wait has lost outcomes to another. */
  async plan(calls: Call[], own: Entry[] = []): Promise<Plan> {
    const digests = calls.map(shortDigestOf);
    const earlier = await this.earlierPositions([...own, ...this.journal.replaced]);
    const changes = calls.map(({ spec }, position) => ({
      revision: this.revisions.toAsk(spec),
      keeps: earlier.get(digests[position]!)?.pop(),
    }));
    const took = [...new Set(changes.flatMap(({ keeps }) => keeps?.wait ?? []))];
    return { changes, entry: { value: digests.join(''), ...(took.length > 0 && { took }) } };
  }

  /** For one that has been waited for. */
  async read(entry: Entry, calls: Call[]): Promise<unknown[] | Plan> {
    if (this.taken.has(entry.wait!)) return this.plan(calls, [entry]);
    const { job } = this;
    const outcomes = await this.outcomes(entry.wait!, calls.length);
    if (outcomes.some(({ resend }) => resend)) {
      const asAsked = (position: number) =>
        outcomes[position]!.resend && { revision: this.revisions.toAsk(calls[position]!.spec) };
      return this.planAgain(entry, calls, outcomes, [], asAsked);
    }
    const specs = calls.map(({ spec }) => spec);
    const outdated = this.revisions.judge(entry, specs, outcomes);
    if (outdated.size > 0) return this.planNewest(entry, calls, outcomes, outdated);
    const results: unknown[] = [];
    const unfit = new Set<number>();
    const why = `unfit ${job.host.source}`;
    for (const [position, outcome] of outcomes.entries()) {
      const [{ jobId, state, error }, call] = [outcome, calls[position]!];
      if (state !== 'SUCCEEDED') {
        results.push(new JobFailed(jobId, state.toLowerCase(), error));
        continue;
      }
      const data = await resultIn(outcome, job.id, job, call.result);
      try {
        const result = await resultOf(jobId, data, call.result);
        if (isFileHandle(result)) job.files.push(result);
        results.push(result);
      } catch (error) {
        const mayBeOld = call.isCached || jobId < job.id || entry.source !== job.host.source;
        if (!mayBeOld || entry.tries?.includes(why)) throw error;
        unfit.add(position);
      }
    }
    if (unfit.size > 0) {
      const afresh = (position: number) =>
        unfit.has(position) && { keeps: null, fresh: true, revision: specs[position]!.revision };
      return this.planAgain(entry, calls, outcomes, [why], afresh);
    }
    this.answered.push(calls);
    this.journal.give(specs, outcomes);
    for (const wait of entry.took ?? []) this.taken.add(wait);
    return results;
  }

  private planNewest(
    entry: Entry,
    calls: Call[],
    outcomes: OutcomeRead[],
    outdated: Map<string, string>,
  ) {
    const mixed = `${MIXED} ${this.job.host.source}`;
    const whys = [...new Set(outdated.values())].map((why) => (why === MIXED ? mixed : why));
    const mixes = whys.includes(mixed) ? (entry.tries ?? []).filter((x) => x === mixed).length : 0;
    const isOutdated = (position: number) => outdated.has(groupOf(calls[position]!.spec));
    if (mixes === MAX_MIXES) {
      const { type } = calls.find((_, position) => isOutdated(position))!.spec;
      throw new Reject(
        `its children of type "${type}" have come back ${mixes + 1} times with mixed revisions; once one ` +
          `revision is left, run \`weir retry --from-start ${this.job.id}\``,
      );
    }
    // A `version` answers with an old job whatever its revision, unless the child is fresh.
    const newest = (position: number) =>
      isOutdated(position) && { revision: undefined, ...(mixes > 0 && { fresh: true }) };
    return this.planAgain(entry, calls, outcomes, whys, newest);
  }

  /** Each child keeps its outcome, but for what `change` says. */
  private planAgain(
    { wait, tries = [], took, value, part }: Entry,
    calls: Call[],
    outcomes: OutcomeRead[],
    whys: string[],
    change: (position: number) => JobSpec | false,
  ): Plan {
    const changes = outcomes.map(({ revision }, position) => ({
      keeps: { wait, position },
      ...(revision && { revision }),
      ...change(position),
    }));
    if (!part) value ??= calls.map(shortDigestOf).join('');
    return { changes, entry: { value, part, took, tries: [...tries, ...whys] } };
  }

  /** By digest, with the first to take at the end. */
  private async earlierPositions(waits: Entry[]) {
    const positions = new Map<string, { wait: number; position: number }[]>();
    for (const entry of waits.reverse()) {
      const digests = await this.journal.checkpoint.valueOf(entry);
      for (let position = digests.length / DIGEST_LENGTH; position-- > 0;) {
        const digest = digests.slice(position * DIGEST_LENGTH, (position + 1) * DIGEST_LENGTH);
        if (!positions.has(digest)) positions.set(digest, []);
        positions.get(digest)!.push({ wait: entry.wait!, position });
      }
    }
    // A handler that asks for a job a second time, as when it polls, wants another answer.
    if (positions.size > 0)
      for (const call of this.answered.flat()) positions.delete(shortDigestOf(call));
    return positions;
  }

  private async outcomes(wait: number, size: number) {
    const { job } = this;
    const all = job.grant.outcomes?.wait === wait ? [...job.grant.outcomes.page] : [];
    while (all.length < size)
      for (const each of (await job.host.outcomes(job, wait, all.length)).page) all.push(each);
    return all;
  }
}
