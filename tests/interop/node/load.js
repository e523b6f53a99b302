// For bench/clients.py: each line of input asks for so many BullMQ jobs to be added and worked off.
import { createInterface } from "node:readline";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const LANES = 10;

async function runJobs(address, count) {
  const connection = new Redis(`redis://${address}`, { maxRetriesPerRequest: null });
  const queue = new Queue("mail", { connection, defaultJobOptions: { removeOnComplete: 100 } });
  const worker = new Worker("mail", async () => "sent", { connection, concurrency: LANES });
  let completed = 0;
  const done = new Promise((resolve) => {
    worker.on("completed", () => ++completed === count && resolve());
  });
  let added = 0;
  const addJobs = async () => {
    while (added++ < count) await queue.add("welcome", { to: "a@example.com", items: [1, 2, 3] });
  };
  await Promise.all([done, ...Array.from({ length: LANES }, addJobs)]);
  await worker.close();
  await queue.close();
  connection.disconnect();
}

for await (const line of createInterface({ input: process.stdin })) {
  const [, , address, count] = line.split(" ");
  await runJobs(address, Number(count));
  console.log("{}");
}
