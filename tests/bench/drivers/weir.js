import { App } from "../../../sdk/typescript/dist/index.mjs";
import { becomeWorker, drive, load, run } from "./driver.js";

export const app = new App({ address: load.address });
const bench = app.task("bench", run);

await becomeWorker(app, import.meta.url);
if (process.argv[2] === "submit") {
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
