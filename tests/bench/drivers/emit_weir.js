import { App } from "../../../sdk/typescript/dist/index.mjs";
import { becomeWorker, emitAll, load, readAll } from "./driver.js";

export const app = new App({ address: load.address });
const bench = app.task("bench", (_, job) => emitAll((text) => job.emit(text)));

await becomeWorker(app, import.meta.url);
if (process.argv[2] === "submit") await readAll((await bench.submit()).stream());
