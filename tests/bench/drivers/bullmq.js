import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

import { drive, load } from "./driver.js";

const [host, port] = load.address.split(":");
const connection = { host, port: Number(port) };

await drive(
  async () => {
    const queue = new Queue("bench", { connection });
    await queue.setGlobalConcurrency(load.limit);
    const flows = new FlowProducer({ connection });
    const events = load.awaits ? new QueueEvents("bench", { connection }) : undefined;
    await events?.waitUntilReady();
    return {
      submit(payloads) {
        const jobs = payloads.map((data) => ({ name: "job", data, opts: { jobId: `k${data.n}` } }));
        if (load.children > 0) {
          const children = jobs.map((job) => ({ ...job, queueName: "bench" }));
          const parents = Array.from({ length: jobs.length / load.children }, (_, i) => ({
            name: "parent",
            queueName: "bench",
            children: children.slice(i * load.children, (i + 1) * load.children),
          }));
          return flows.addBulk(parents);
        }
        const [{ name, data, opts }] = jobs;
        if (events) return queue.add(name, data, opts).then((job) => job.waitUntilFinished(events));
        return jobs.length === 1 ? queue.add(name, data, opts) : queue.addBulk(jobs);
      },
      drained: async () => (await queue.getJobCountByTypes("waiting", "active", "waiting-children")) === 0,
    };
  },
  (run) => {
    // More at once is slower.
    const options = { connection, concurrency: Math.min(load.limit, 100) };
    /** @param {import("bullmq").Job} job */
    const handle = (job) => (job.name === "parent" ? job.getChildrenValues() : run(job.data));
    return new Worker("bench", handle, options).waitUntilReady();
  },
);
