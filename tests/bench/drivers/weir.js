import { fileURLToPath } from "node:url";

import { App } from "../../../sdk/typescript/dist/index.mjs";
import { drive, load, run, saveLedger } from "./driver.js";

export const app = new App({ address: load.address });
const bench = app.task("bench", run);
app.resource(() => {
  process.on("exit", saveLedger);
  console.error("ready");
});

if (process.argv[2] === "work") {
  // This process becomes `weir-worker`, whose runner imports this file.
  process.env.BENCH_LOAD = process.argv[3];
  process.argv.splice(2, 2, fileURLToPath(import.meta.url), "--slots", String(load.limit));
  await import("../../../sdk/typescript/dist/worker/cli.js");
} else if (process.argv[2] === "submit") {
  /** @type {{result(): Promise<unknown>} | undefined} */
  let last;
  await drive(async () => ({
    async submit(payloads) {
      last = (await app.client.submitMany(payloads.map((each) => bench.call(each, { key: String(each.n) })))).at(-1);
      if (load.awaits) await last?.result();
    },
    async drained() {
      await last?.result(); // That keeps polls out of the measurement.
      return (await app.client.count({ unfinished: true })) === 0;
    },
  }));
}
