import { Redis } from "ioredis";

import { emitAll, finish, load, readAll } from "./driver.js";

const redis = new Redis(`redis://${load.address}`);

async function* chunks() {
  for (let last = "0"; ; ) {
    for (const [id, [, text]] of (await redis.xread("BLOCK", 0, "STREAMS", "output", last))?.[0][1] ?? []) {
      last = id;
      yield text;
    }
  }
}

if (process.argv[2] === "work") {
  process.on("SIGTERM", finish);
  console.error("ready");
  while (await redis.blpop("go", 0)) await emitAll((text) => redis.xadd("output", "*", "text", text));
} else {
  await redis.rpush("go", "");
  await readAll(chunks());
}
