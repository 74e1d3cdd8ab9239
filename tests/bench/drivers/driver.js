// The counterpart of driver.h, for loads with one caller.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/**
 * @typedef {object} Load As in load.h.
 * @property {number} first
 * @property {number} warmup
 * @property {number} jobs
 * @property {number} bytes
 * @property {number} batch
 * @property {number} pause_ms
 * @property {number} limit
 * @property {number} workers
 * @property {number} work_ms
 * @property {number} children
 * @property {boolean} awaits
 * @property {number} customers
 * @property {string} address
 * @property {string} ledger
 *
 * @typedef {{n: number, customer: number, text: string}} Payload
 *
 * @typedef {object} Producer
 * @property {(payloads: Payload[]) => Promise<unknown>} submit
 * @property {() => Promise<boolean>} drained
 */

/** @type {Load} */
export const load = JSON.parse(process.env.BENCH_LOAD ?? process.argv[3]);

const NOISE_BYTES = 1 << 20;
const noise = randomBytes(NOISE_BYTES).toString("hex");

/** @type {number[]} */
const spans = [];

const now = () => Number(process.hrtime.bigint()) / 1e9;

/** @param {number} n */
function payloadOf(n) {
  const customer = n % load.customers;
  const length = load.bytes - `{"n":${n},"customer":${customer},"text":""}`.length;
  const at = (n * load.bytes) % NOISE_BYTES;
  return { n, customer, text: noise.slice(at, at + length) };
}

/** @param {Payload} payload */
export async function run(payload) {
  const start = now();
  if (load.work_ms > 0) await sleep(load.work_ms);
  spans.push(payload.n, start, now());
}

/**
 * @param {Producer} producer
 * @param {number} first
 * @param {number} end
 */
async function produce(producer, first, end) {
  for (let n = first; n < end; n += load.batch) {
    const start = now();
    const length = Math.min(load.batch, end - n);
    await producer.submit(Array.from({ length }, (_, i) => payloadOf(n + i)));
    spans.push(n, start, now());
    if (load.pause_ms > 0) await sleep(load.pause_ms);
  }
  while (load.workers > 0 && !(await producer.drained())) await sleep(5);
}

const saveLedger = () => writeFileSync(load.ledger, Float64Array.from(spans));

export function finish() {
  saveLedger();
  process.exit(0);
}

/**
 * @param {() => Promise<Producer>} connect
 * @param {(handler: typeof run) => Promise<unknown>} [work] Resolves once the worker is ready.
 */
export async function drive(connect, work) {
  if (process.argv[2] === "work") {
    await work?.(run);
    process.on("SIGTERM", finish);
    console.error("ready");
    return;
  }
  const producer = await connect();
  const timed = load.first + load.warmup;
  await produce(producer, load.first, timed);
  await produce(producer, timed, timed + load.jobs);
  spans.push(timed + load.jobs, now(), now());
  finish();
}

/**
 * In the role "work", this process becomes `weir-worker`, whose runner imports the app's module.
 * @param {{resource(load: () => void): unknown}} app
 * @param {string} url Of that module.
 */
export async function becomeWorker(app, url) {
  app.resource(() => {
    process.on("exit", saveLedger);
    console.error("ready");
  });
  if (process.argv[2] !== "work") return;
  process.env.BENCH_LOAD = process.argv[3];
  process.argv.splice(2, 2, fileURLToPath(url), "--slots", String(load.limit));
  await import("../../../sdk/typescript/dist/worker/cli.js");
}

/**
 * A chunk has its number and the time at which it was sent.
 * @param {(text: string) => unknown} send
 */
export async function emitAll(send) {
  for (let n = 0; n < load.warmup + load.jobs; n++) {
    await sleep(load.pause_ms);
    spans.push(n, now(), now());
    await send(`${n} ${now()} `.padEnd(load.bytes, "x"));
  }
}

/** @param {AsyncIterable<unknown>} chunks */
export async function readAll(chunks) {
  for await (const chunk of chunks) {
    const [n, sentAt] = String(chunk).split(" ", 2).map(Number);
    spans.push(n, sentAt, now());
    if (n + 1 === load.warmup + load.jobs) finish();
  }
}
